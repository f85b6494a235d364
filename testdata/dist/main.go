// Command dist builds a release: for each platform an archive and a bare
// binary, and the checksums of them all.
//
// An archive is laid out as a prefix such as ~/.local is. A bare binary has the
// name under which ranktop looks for it, to run on a host of another platform.
package main

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ranktop/testdata/need"
)

type release struct {
	version, folder string
	// date is the commit's, so that a commit always gives the same archives.
	date time.Time
}

func main() {
	var r release
	flag.StringVar(&r.version, "version", "", "the release's `name` (default: what git describe says)")
	flag.StringVar(&r.folder, "out", inCheckout("dist"), "the `folder` to write to")
	platforms := flag.String("platforms", "linux/amd64,linux/arm64,darwin/amd64,darwin/arm64", "a `list` of GOOS/GOARCH")
	flag.Parse()
	if err := r.make(strings.Split(*platforms, ",")); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func inCheckout(name string) string { return filepath.Join(filepath.Dir(need.Testdata()), name) }

// run runs a command in the checkout, and returns its output.
func run(env []string, words ...string) (string, error) {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = inCheckout("."), append(os.Environ(), env...), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}

func (r *release) prepare() error {
	described, err := run(nil, "git", "describe", "--always", "--dirty")
	if err != nil {
		return err
	}
	committed, err := run(nil, "git", "log", "-1", "--format=%ct")
	if err != nil {
		return err
	}
	seconds, err := strconv.ParseInt(committed, 10, 64)
	if err != nil {
		return err
	}
	r.version, r.date = cmp.Or(r.version, described), time.Unix(seconds, 0).UTC()
	if r.folder, err = filepath.Abs(r.folder); err != nil {
		return err
	}
	return os.MkdirAll(r.folder, 0o755)
}

func (r *release) make(platforms []string) error {
	if err := r.prepare(); err != nil {
		return err
	}
	shared, err := r.sharedFiles()
	if err != nil {
		return err
	}
	var sums []byte
	for _, platform := range platforms {
		goos, goarch, found := strings.Cut(platform, "/")
		if !found {
			return fmt.Errorf("%q is no platform; write one as linux/arm64", platform)
		}
		bare, stem := fmt.Sprintf("ranktop-%s-%s", goos, goarch), fmt.Sprintf("ranktop-%s-%s-%s", r.version, goos, goarch)
		program, err := r.build(goos, goarch, filepath.Join(r.folder, bare))
		if err != nil {
			return err
		}
		packed, err := pack(stem, r.date, slices.Concat([]file{{"bin/ranktop", 0o755, program}}, shared))
		if err != nil {
			return err
		}
		archive := stem + ".tar.gz"
		if err := os.WriteFile(filepath.Join(r.folder, archive), packed, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n%x  %s\n", sha256.Sum256(packed), archive, sha256.Sum256(program), bare)
		fmt.Println(filepath.Join(r.folder, archive))
	}
	return os.WriteFile(filepath.Join(r.folder, "SHA256SUMS"), sums, 0o644)
}

// build builds as `make build` does, and returns the program.
func (r *release) build(goos, goarch, path string) ([]byte, error) {
	_, err := run([]string{"CGO_ENABLED=0", "GOOS=" + goos, "GOARCH=" + goarch},
		"go", "build", "-trimpath", "-ldflags", "-s -w -X ranktop/tui/cli.release="+r.version, "-o", path, ".")
	if err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
