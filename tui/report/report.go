// Package report bundles what someone needs in order to look into a run.
package report

import (
	"archive/tar"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"ranktop/supervisor/job"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/secrets"
	"ranktop/supervisor/snapshot"
)

const (
	maxWorkers  = 32
	maxAttempts = 2
	tailBytes   = 16 << 10
)

// Bundle is a run with the views of it that the command line has made.
type Bundle struct {
	Run         *snapshot.Run
	Version     string
	Why, Events []string
}

// Write writes the bundle as a gzipped tar archive. All its text is masked.
func (b Bundle) Write(out io.Writer) error {
	folder := runs.Folder(b.Run.Folder)
	stored, _ := job.Load(folder) // a full disk may have kept it from being stored
	present := secrets.Find(os.Environ())
	zipped := gzip.NewWriter(out)
	archive := tar.NewWriter(zipped)
	var failures []error
	add := func(name, text string) {
		if text == "" {
			return
		}
		text = secrets.Text(present.Hide(stored.Secrets.Hide(text)))
		header := &tar.Header{Name: path.Join("ranktop-report-"+b.Run.Name, name), Mode: 0o644, Size: int64(len(text)), ModTime: time.Now()}
		err := archive.WriteHeader(header)
		if err == nil {
			_, err = io.WriteString(archive, text)
		}
		failures = append(failures, err)
	}

	add("verdict-and-stacks.txt", strings.Join(b.Why, "\n")+"\n")
	add("events.txt", strings.Join(b.Events, "\n")+"\n")
	add("versions.txt", b.versions(stored))
	add("job.json", indented(stored.Spec))
	status := *b.Run
	status.Workers, status.Events = b.chosen(), nil
	add("status.json", indented(status))
	add(runs.CrashFile, tail(folder.Path(runs.CrashFile)))
	store := logs.Store{Folder: folder, Roles: b.Run.Roles}
	for _, w := range status.Workers {
		for attempt := max(1, w.Attempt+1-maxAttempts); attempt <= w.Attempt; attempt++ {
			for _, stream := range []logs.Stream{logs.Stdout, logs.Stderr, logs.Tracker} {
				file := store.Path(logs.Source{Worker: w.ID, Attempt: attempt, Stream: stream})
				name, _ := filepath.Rel(string(folder), file) // the store's paths lie in its folder
				add(name, tail(file))
			}
		}
	}
	return errors.Join(append(failures, archive.Close(), zipped.Close())...)
}

// chosen returns the workers to include: of a large run, the culprits and the first few.
func (b Bundle) chosen() []snapshot.Worker {
	workers := slices.Clone(b.Run.Workers)
	blamed := map[int]int{}
	if b.Run.Verdict != nil {
		for _, culprit := range b.Run.Verdict.Culprits {
			blamed[culprit.ID] = 1
		}
	}
	slices.SortStableFunc(workers, func(a, b snapshot.Worker) int { return blamed[b.ID] - blamed[a.ID] })
	return workers[:min(len(workers), maxWorkers)]
}

func indented(value any) string {
	text, _ := json.MarshalIndent(value, "", "  ") // both were read from JSON
	return string(text) + "\n"
}

// tail returns a file's last whole lines, or nothing if it cannot be read.
func tail(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	_, err = file.Seek(-tailBytes, io.SeekEnd) // fails for a shorter file
	text, _ := io.ReadAll(io.LimitReader(file, tailBytes))
	if _, whole, found := strings.Cut(string(text), "\n"); err == nil && found {
		return whole
	}
	return string(text)
}

func (b Bundle) versions(stored job.Stored) string {
	var system unix.Utsname
	_ = unix.Uname(&system) // fails only on a bad pointer
	lines := []string{
		"ranktop " + b.Version + ", built with " + runtime.Version(),
		fmt.Sprintf("%s %s %s", unix.ByteSliceToString(system.Sysname[:]), unix.ByteSliceToString(system.Release[:]), unix.ByteSliceToString(system.Machine[:])),
	}
	if stored.Python != "" {
		lines = append(lines, "python: "+stored.Python)
		lines = append(lines, packages(stored.Python)...)
	}
	return strings.Join(lines, "\n") + "\n"
}

// packages lists the frameworks that are installed beside an interpreter, without running it.
func packages(python string) (found []string) {
	prefix := filepath.Dir(filepath.Dir(python))
	installed, _ := filepath.Glob(filepath.Join(prefix, "lib", "python3*", "*-packages", "*-info"))
	for _, folder := range installed {
		name := strings.TrimSuffix(filepath.Base(folder), filepath.Ext(folder))
		if slices.ContainsFunc([]string{"torch", "xgboost", "lightgbm", "catboost", "jax", "tensorflow", "mpi4py", "numpy", "nvidia_nccl", "deepspeed", "accelerate", "transformers", "lightning"},
			func(framework string) bool { return strings.HasPrefix(name, framework) }) {
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
