// Record runs jobs of the hang corpus and stores what their ranks show, for the
// replay tests of supervisor/diagnose.
//
//	go run ./testdata/score/record [-own-store] FOLDER [JOB…]
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"ranktop/procs/inspect"
	"ranktop/supervisor/diagnose"
	"ranktop/testdata/score/corpus"
	"ranktop/tracker"
)

func main() {
	ownStore := flag.Bool("own-store", false, "let PyTorch's rank 0 host the store")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("usage: record [-own-store] FOLDER [JOB…]")
	}
	jobs, err := corpus.Load(flag.Args()[1:])
	if err != nil {
		log.Fatal(err)
	}
	for _, job := range jobs {
		if job.Kind == "crash" {
			continue
		}
		name := strings.TrimSuffix(job.Name, filepath.Ext(job.Name))
		if *ownStore {
			name += "_own_store"
		}
		if err := record(job, *ownStore, filepath.Join(flag.Arg(0), name+".json.gz")); err != nil {
			log.Fatalf("%s: %v", job.Name, err)
		}
		fmt.Println(name)
	}
}

// run is the ranks of one job.
type run struct {
	mu      sync.Mutex
	workers [corpus.World]diagnose.Worker
	trees   map[int][]int
}

func record(job corpus.Job, ownStore bool, file string) error {
	const afterFault, longest = 12 * time.Second, 2 * time.Minute
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	dir, err := os.MkdirTemp("", "record")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	command, variables, err := job.Install(dir)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	r := &run{trees: map[int][]int{}}
	defer r.kill()
	port := listener.Addr().(*net.TCPAddr).Port
	meeting := tracker.Serve(listener, tracker.Config{
		Addresses: slices.Repeat([]string{"127.0.0.1"}, corpus.World), Owner: r.owner, Report: func(tracker.Event) {},
	})
	closeMeeting := sync.OnceFunc(meeting.Close)
	defer closeMeeting()
	if ownStore || job.Runtime == "python" {
		closeMeeting()
	} else {
		variables = append(variables, "TORCHELASTIC_USE_AGENT_STORE=True")
	}
	for rank := range corpus.World {
		if err := r.start(rank, dir, command, append(rankVariables(rank, port), variables...)); err != nil {
			return err
		}
	}

	recording, sampler, began := corpus.Recording{Job: job}, inspect.NewSampler(), time.Now()
	for now := range time.Tick(time.Second) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		workers := r.sample(sampler, meeting.Waits())
		recording.Rounds = append(recording.Rounds, corpus.Round{At: now, Workers: workers})
		recording.Fault = corpus.Fault(dir)
		if at := slices.IndexFunc(workers, func(w diagnose.Worker) bool { return w.ExitCode != 0 }); at >= 0 {
			return fmt.Errorf("rank %d failed: %s", at, workers[at].LastLine)
		}
		if now.Sub(began) > longest {
			return fmt.Errorf("no end after %s", longest)
		}
		running := slices.ContainsFunc(workers, func(w diagnose.Worker) bool { return !w.Exited })
		if !running || !recording.Fault.IsZero() && now.Sub(recording.Fault) > afterFault {
			break
		}
	}
	return recording.Save(file, strings.NewReplacer(dir, "/job", job.Environment(), "/env"))
}

func rankVariables(rank, port int) []string {
	return strings.Fields(fmt.Sprintf(`RANK=%[1]d LOCAL_RANK=%[1]d DMLC_TASK_ID=%[1]d PMI_ID=%[1]d WORLD_SIZE=%[3]d
		MASTER_ADDR=127.0.0.1 MASTER_PORT=%[2]d DMLC_TRACKER_URI=127.0.0.1 DMLC_TRACKER_PORT=%[2]d PMI_PORT=127.0.0.1:%[2]d
		GLOO_SOCKET_IFNAME=lo PYTHONUNBUFFERED=1`, rank, port, corpus.World))
}

func (r *run) start(rank int, dir string, command, variables []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), variables...)
	if _, err := cmd.StdinPipe(); err != nil {
		return err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := cmd.Start(); err != nil {
		return err
	}
	r.workers[rank].ID, r.trees[rank] = rank, []int{cmd.Process.Pid}
	go func() {
		var trace diagnose.Exception
		for lines := bufio.NewScanner(output); lines.Scan(); {
			r.heard(rank, dir, lines.Text(), &trace)
		}
		_ = cmd.Wait()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.workers[rank].Exited, r.workers[rank].ExitCode = true, cmd.ProcessState.ExitCode()
		delete(r.trees, rank)
	}()
	return nil
}

// The corpus prints steps and tracebacks in one form each.
var (
	stepLine  = regexp.MustCompile(`^step (\d+)`)
	frameLine = regexp.MustCompile(`File "(.+)", line (\d+)`)
	errorLine = regexp.MustCompile(`\w+Error: .*`)
)

func (r *run) heard(rank int, dir, line string, trace *diagnose.Exception) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := &r.workers[rank]
	w.LastLine, w.Exception = line, nil
	if match := stepLine.FindStringSubmatch(line); match != nil {
		w.Step, _ = strconv.ParseInt(match[1], 10, 64)
	}
	if match := frameLine.FindStringSubmatch(line); match != nil && strings.HasPrefix(match[1], dir) {
		trace.File = match[1]
		trace.Line, _ = strconv.Atoi(match[2])
	}
	if text := errorLine.FindString(line); text != "" {
		w.Exception = &diagnose.Exception{Text: text, File: trace.File, Line: trace.Line, At: time.Now()}
	}
}

func (r *run) sample(sampler *inspect.Sampler, waits []tracker.Wait) []diagnose.Worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	workers := r.workers
	for rank, observation := range sampler.Observe(r.trees) {
		workers[rank].Observation = &observation
	}
	for _, wait := range waits {
		if wait.Rank != tracker.NoRank {
			workers[wait.Rank].WaitsFor, workers[wait.Rank].Missing = wait.What, wait.Missing
		}
	}
	return workers[:]
}

func (r *run) owner(conn net.Conn, _ tracker.Hint) int {
	socket, err := inspect.FindSocket(netip.MustParseAddrPort(conn.RemoteAddr().String()), netip.MustParseAddrPort(conn.LocalAddr().String()))
	r.mu.Lock()
	defer r.mu.Unlock()
	for rank, roots := range r.trees {
		if err == nil && inspect.Holds(roots[0], socket) {
			return rank
		}
	}
	return tracker.NoRank
}

func (r *run) kill() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, roots := range r.trees {
		for _, p := range inspect.Tree(roots...) {
			_ = p.Signal(syscall.SIGKILL)
		}
	}
}
