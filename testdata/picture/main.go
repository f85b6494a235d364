// Command picture remakes docs/images from a real PyTorch job that hangs, in tmux.
// It needs the environment "ml" of testdata/bin/install-peers.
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

	"ranktop/testdata/need"
	"ranktop/testdata/tmux"
)

const width, height = 124, 26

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
	job := filepath.Join(home, "spirals") // a copy, so that no picture has a path of this checkout
	if err := os.CopyFS(job, os.DirFS(need.Testdata("picture", "job"))); err != nil {
		return err
	}
	terminal, err := tmux.Start(width, height, "RANKTOP_HOME="+home, "BINARY="+binary, "JOB="+job, "PYTHONDONTWRITEBYTECODE=1",
		"PATH="+filepath.Join(need.Peers(), "ml", "bin")+":"+os.Getenv("PATH"))
	if err != nil {
		return err
	}
	defer terminal.Close()
	if err := terminal.Enter(`cd "$JOB" && "$BINARY" run --name spirals -n 4 train.py`); err != nil {
		return err
	}
	defer func() {
		stop := exec.Command(binary, "stop", "spirals")
		stop.Env = append(os.Environ(), "RANKTOP_HOME="+home)
		err = errors.Join(err, stop.Run())
	}()
	for _, step := range []string{`\b\d+/300`, `\b1\d\d/300`} { // each gets the whole patience, for a busy machine
		if _, err := terminal.Await(regexp.MustCompile(step).MatchString); err != nil {
			return err
		}
	}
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
