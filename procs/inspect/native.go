package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// unwinder is a tool that prints native stacks, and how to read what it prints.
type unwinder struct {
	program string
	args    []string // the pid follows
	thread  *regexp.Regexp
	frame   *regexp.Regexp // the function
	place   *regexp.Regexp // the file and line
}

var unwinders = sync.OnceValue(func() []unwinder {
	return []unwinder{{
		program: "eu-stack",
		args:    []string{"--source", "--inlines", "-n", "64", "-p"},
		thread:  regexp.MustCompile(`^TID (\d+):`),
		frame:   regexp.MustCompile(`^#\d+ +0x[0-9a-f]+ *([^(@]*)`),
		place:   regexp.MustCompile(`^ +(.+?):(\d+)(?::\d+)?$`),
	}, {
		program: "gdb",
		args: []string{"-nx", "-batch", "-iex", "set auto-load off", "-ex", "set filename-display absolute",
			"-ex", "set print frame-arguments none", "-ex", "thread apply all bt 64", "-p"},
		thread: regexp.MustCompile(`^Thread \d+ .*?\((?:LWP|process) (\d+)`),
		frame:  regexp.MustCompile(`^#\d+ +(?:0x[0-9a-f]+ in )?([^(]*)`),
		place:  regexp.MustCompile(`^#.*\) at (.+):(\d+)$`),
	}}
})

// WithNativeFrames returns the observation with stacks for the processes that
// have no Python or Go ones. It runs eu-stack or gdb, which stop a process while they
// read it, so it is only for when the user asks. With an error, the result still
// has all that could be read.
func WithNativeFrames(ctx context.Context, o Observation) (Observation, error) {
	var failures []error
	o.Processes = slices.Clone(o.Processes)
	for i := range o.Processes {
		process := &o.Processes[i]
		if process.Python || process.Go || process.Denied != "" {
			continue
		}
		at := slices.IndexFunc(unwinders(), func(u unwinder) bool {
			_, err := exec.LookPath(u.program)
			return err == nil
		})
		if at < 0 {
			return o, errors.New("native stacks need eu-stack (from elfutils) or gdb on the worker's host")
		}
		stacks, err := unwinders()[at].run(ctx, process.PID)
		failures = append(failures, err)
		process.Threads = slices.Clone(process.Threads)
		for j := range process.Threads {
			process.Threads[j].Frames = stacks[process.Threads[j].ID]
		}
	}
	return o, errors.Join(failures...)
}

func (u unwinder) run(ctx context.Context, pid int) (map[int][]Frame, error) {
	cmd := exec.CommandContext(ctx, u.program, append(slices.Clip(u.args), strconv.Itoa(pid))...)
	cmd.Env = append(os.Environ(), "DEBUGINFOD_URLS=", "LC_ALL=C")           // no downloads
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) } // lets it detach
	cmd.WaitDelay = time.Second
	var complaints strings.Builder
	cmd.Stderr = &complaints
	// Both tools fail over one odd frame, and a subreaper may take their exit
	// status, so only the output counts.
	output, _ := cmd.Output()
	stacks := u.parse(string(output))
	if len(stacks) == 0 {
		return nil, fmt.Errorf("%s read no stack of process %d: %q", u.program, pid, shorten(complaints.String()))
	}
	files := sources{}
	for _, frames := range stacks {
		for i := range frames {
			// A system library may have line numbers, but hardly its source.
			if f := &frames[i]; f.File != "" && !strings.HasPrefix(f.File, "/usr/") {
				files.quote(f, "/proc/"+strconv.Itoa(pid)+"/cwd")
				f.User = f.Source != ""
			}
		}
	}
	return stacks, nil
}

func (u unwinder) parse(output string) map[int][]Frame {
	stacks := map[int][]Frame{}
	tid := 0
	for line := range strings.SplitSeq(output, "\n") {
		if match := u.thread.FindStringSubmatch(line); match != nil {
			tid, _ = strconv.Atoi(match[1])
		}
		if match := u.frame.FindStringSubmatch(line); match != nil && tid != 0 {
			stacks[tid] = append(stacks[tid], Frame{Function: cmp.Or(shorten(match[1]), "??")})
		}
		if match := u.place.FindStringSubmatch(line); match != nil && len(stacks[tid]) > 0 {
			f := &stacks[tid][len(stacks[tid])-1]
			f.File = match[1]
			f.Line, _ = strconv.Atoi(match[2])
		}
	}
	return stacks
}
