package ssh

import (
	"cmp"
	"crypto/sha256"
	"debug/buildinfo"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
)

const (
	// verifyVariable makes the program print its own digest and exit.
	verifyVariable = "RANKTOP_VERIFY"
	// nameDigits is how much of a digest names a folder.
	nameDigits = 16
)

// runningBinary returns a path that, on Linux, still leads to this program after a rebuild.
func runningBinary() string {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe"
	}
	path, _ := os.Executable() // opening it reports the fault
	return path
}

// A binary is a file to upload.
type binary struct {
	path, digest string
	size         int64
}

func readBinary(path string) (binary, error) {
	file, err := os.Open(path)
	if err != nil {
		return binary{}, err
	}
	defer file.Close()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	return binary{path, hex.EncodeToString(hash.Sum(nil)), size}, err
}

func printOwnDigest() error {
	// The file is about to be published, and must be whole after a power cut too.
	if file, err := os.Open(runningBinary()); err == nil {
		_ = file.Sync() // not every file system can
		file.Close()
	}
	own, err := readBinary(runningBinary())
	if err == nil {
		_, err = fmt.Println(own.digest)
	}
	return err
}

// binaries are this program and its builds for other platforms.
type binaries struct {
	own string
	// version names this build's folder on the hosts.
	version func() (string, error)

	mu   sync.Mutex
	read map[string]binary
}

func newBinaries(own string) *binaries {
	b := &binaries{own: own, read: map[string]binary{}}
	b.version = sync.OnceValues(func() (string, error) {
		if id := buildID(own); id != nil {
			digest := sha256.Sum256(id)
			return hex.EncodeToString(digest[:])[:nameDigits], nil
		}
		whole, err := b.load(own)
		if err != nil {
			return "", err
		}
		return whole.digest[:nameDigits], nil
	})
	return b
}

// buildID returns the note in which the Go toolchain keeps a hash of the file's
// content, or nil. Reading it spares every launch the hashing of the whole file.
func buildID(path string) []byte {
	file, err := elf.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	section := file.Section(".note.go.buildid")
	if section == nil {
		return nil
	}
	// The toolchain's id has four hashes; a packager's own -buildid proves nothing.
	if note, err := section.Data(); err == nil && strings.Count(string(note), "/") == 3 {
		return note
	}
	return nil
}

func (b *binaries) load(path string) (binary, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if known, ok := b.read[path]; ok {
		return known, nil
	}
	loaded, err := readBinary(path)
	if err == nil {
		b.read[path] = loaded
	}
	return loaded, err
}

// A platform is a GOOS and a GOARCH.
type platform struct{ os, arch string }

// platformOf reads what `uname -sm` prints.
func platformOf(uname string) platform {
	system, machine, _ := strings.Cut(strings.ToLower(lastWords(uname)), " ")
	goarch := map[string]string{
		"x86_64": "amd64", "aarch64": "arm64", "i386": "386", "i686": "386",
		"armv6l": "arm", "armv7l": "arm", "armv8l": "arm", "loongarch64": "loong64",
	}
	// The words become part of a file's name and of a command that the user may paste.
	plain := func(word string) string {
		if strings.Trim(word, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" || word == "" {
			return "unknown"
		}
		return word
	}
	return platform{plain(system), plain(cmp.Or(goarch[machine], machine))}
}

func (p platform) releaseName() string { return "ranktop-" + p.os + "-" + p.arch }

// candidates returns the files that may run on a platform, best first, and why others were left out.
func (b *binaries) candidates(p platform) (paths, rejected []string) {
	if p == (platform{runtime.GOOS, runtime.GOARCH}) {
		paths = append(paths, b.own)
	}
	for _, folder := range releaseFolders() {
		path := filepath.Join(folder, p.releaseName())
		if _, err := os.Stat(path); err != nil {
			continue
		}
		// Both ends of a link must speak the same protocol.
		if theirs, ours := revision(path), revision(b.own); theirs != ours && theirs != "" && ours != "" {
			rejected = append(rejected, fmt.Sprintf("%s is of commit %.12s, not %.12s", path, theirs, ours))
			continue
		}
		paths = append(paths, path)
	}
	return paths, rejected
}

func releaseFolders() []string {
	folders := filepath.SplitList(os.Getenv("RANKTOP_BINARIES"))
	if own, err := os.Executable(); err == nil {
		folders = append(folders, filepath.Dir(own))
	}
	return folders
}

// revision returns the commit that a Go program was built from, if it says.
func revision(path string) string {
	if info, err := buildinfo.ReadFile(path); err == nil {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return ""
}

func noBinary(p platform, reasons []string) *Error {
	problem := fmt.Sprintf("no ranktop binary here runs on this %s/%s host", p.os, p.arch)
	if reasons != nil {
		problem += " (" + strings.Join(reasons, "; ") + ")"
	}
	return &Error{Kind: NoBinary, problem: problem, advice: fmt.Sprintf(
		"in ranktop's source run `CGO_ENABLED=0 GOOS=%s GOARCH=%s go build -o %s .`, and put the file beside ranktop or in the folder $RANKTOP_BINARIES",
		p.os, p.arch, p.releaseName())}
}

func (b *binaries) describe(file binary) string {
	if file.path == b.own {
		return "this one"
	}
	return file.path
}
