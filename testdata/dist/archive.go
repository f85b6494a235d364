package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path"
	"strings"
	"time"

	"ranktop/tui/cli"
)

type file struct {
	name    string
	mode    int64
	content []byte
}

// sharedFiles are those that all archives hold, where shells and man look for them.
func (r *release) sharedFiles() ([]file, error) {
	root := cli.Root()
	var bash, zsh, fish bytes.Buffer
	if err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true)); err != nil {
		return nil, err
	}
	files := []file{
		{"share/man/man1/ranktop.1", 0o644, []byte(manual(root, r.version, r.date))},
		{"share/bash-completion/completions/ranktop", 0o644, bash.Bytes()},
		{"share/zsh/site-functions/_ranktop", 0o644, zsh.Bytes()},
		{"share/fish/vendor_completions.d/ranktop.fish", 0o644, fish.Bytes()},
	}
	documents, err := run(nil, "git", "ls-files", "README.md", "CHANGELOG.md", "LICENSE*", "docs")
	if err != nil {
		return nil, err
	}
	for name := range strings.SplitSeq(documents, "\n") {
		content, err := os.ReadFile(inCheckout(name))
		if err != nil {
			return nil, err
		}
		files = append(files, file{path.Join("share/doc/ranktop", name), 0o644, content})
	}
	return files, nil
}

// pack returns a .tar.gz with the files in one folder.
func pack(folder string, date time.Time, files []file) ([]byte, error) {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: path.Join(folder, f.name), Mode: f.mode, Size: int64(len(f.content)), ModTime: date}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipped.Close())
	return packed.Bytes(), err
}
