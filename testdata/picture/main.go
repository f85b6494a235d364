// Command picture remakes docs/images from real runs of the demo, in tmux:
//
//	go run ./testdata/picture bin/ranktop docs/images
package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"

	"ranktop/testdata/tmux"
)

const width, height = 124, 28

// shot is a picture: the keys that lead to it, and what the screen must show first.
type shot struct {
	file  string
	keys  []string
	shows string
}

func main() {
	if len(os.Args) != 3 {
		fmt.Fprintln(os.Stderr, "usage: picture BINARY FOLDER")
		os.Exit(2)
	}
	if err := takeAll(os.Args[1], os.Args[2]); err != nil {
		fmt.Fprintln(os.Stderr, "picture:", err)
		os.Exit(1)
	}
}

func takeAll(binary, folder string) (err error) {
	if binary, err = filepath.Abs(binary); err != nil {
		return err
	}
	home, err := os.MkdirTemp("", "picture")
	if err != nil {
		return err
	}
	defer os.RemoveAll(home)
	terminal, err := tmux.Start(width, height, "RANKTOP_HOME="+home, "BINARY="+binary)
	if err != nil {
		return err
	}
	defer terminal.Close()
	if err := terminal.Enter(`"$BINARY" demo --name demo -n 4 --hang`); err != nil {
		return err
	}
	defer func() {
		stop := exec.Command(binary, "stop", "demo")
		stop.Env = append(os.Environ(), "RANKTOP_HOME="+home)
		err = errors.Join(err, stop.Run())
	}()
	for _, s := range []shot{
		{"hang.svg", nil, `(?s) hang +rank \d.*▸ \d .* hang .*step 1`},
		{"why.svg", []string{"e"}, `(?s)to blame.*─ stacks`},
		{"plots.svg", []string{"4"}, `step time`},
		{"log.svg", []string{"L", "g"}, `log of all ranks.*held`},
	} {
		if err := s.take(terminal, folder); err != nil {
			return fmt.Errorf("%s: %w", s.file, err)
		}
	}
	return nil
}

func (s shot) take(terminal *tmux.Terminal, folder string) error {
	if err := terminal.Press(s.keys...); err != nil {
		return err
	}
	if _, err := terminal.Await(regexp.MustCompile(s.shows).MatchString); err != nil {
		return err
	}
	styled, err := terminal.Styled()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(folder, s.file), []byte(tmux.SVG(styled, width, tmux.Dark)), 0o644)
}
