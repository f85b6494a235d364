// Score runs the hang corpus under ranktop, each job under a random file name
// and with a random culprit, and prints how right and how quick the verdicts are.
// It fails if a target is missed.
//
//	go run ./testdata/score bin/ranktop [JOB…]
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"ranktop/testdata/score/corpus"
)

const (
	pollEvery  = 100 * time.Millisecond
	afterFault = 20 * time.Second // how long a verdict is waited for
	longest    = 3 * time.Minute
	sideBySide = 2 // jobs mostly wait
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 2 {
		log.Fatal("usage: score RANKTOP [JOB…]")
	}
	if err := score(os.Args[1], os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

func score(ranktop string, names []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ranktop, err := filepath.Abs(ranktop)
	if err != nil {
		return err
	}
	jobs, err := corpus.Load(names)
	if err != nil {
		return err
	}
	var sum totals
	var mu sync.Mutex
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(sideBySide)
	for _, job := range jobs {
		running.Go(func() error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			result, err := try(ctx, ranktop, job)
			if err != nil {
				return fmt.Errorf("%s: %w", job.Name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			fmt.Printf("%-28s %s\n", job.Name, sum.add(job, result))
			return nil
		})
	}
	if err := running.Wait(); err != nil {
		return err
	}
	return sum.report()
}

// result is the verdict that counts: the first alarm, or the first of the right kind.
type result struct {
	verdict *corpus.Verdict
	early   bool // it came before the fault
	delay   time.Duration
	stalled bool
}

func try(ctx context.Context, ranktop string, job corpus.Job) (result, error) {
	var r result
	dir, err := os.MkdirTemp("", "score")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dir)
	command, variables, err := job.Install(dir)
	if err != nil {
		return r, err
	}
	environment := append(append(os.Environ(), variables...), "RANKTOP_HOME="+filepath.Join(dir, "home"))
	framework := map[string]string{"torch": "auto", "xgboost": "auto", "mpi": "mpi", "mpi4py": "mpi", "python": "none"}[job.Runtime]
	output, err := os.Create(filepath.Join(dir, "output"))
	if err != nil {
		return r, err
	}
	defer output.Close()
	run := exec.Command(ranktop, append([]string{"run", "--plain", "-n", strconv.Itoa(corpus.World), "--framework", framework, "--grace", "1s", "--"}, command...)...)
	run.Dir, run.Env, run.Stdout, run.Stderr = dir, environment, output, output
	if err := run.Start(); err != nil {
		return r, err
	}
	ended := make(chan struct{})
	go func() {
		_ = run.Wait()
		close(ended)
	}()
	defer func() {
		_ = run.Process.Signal(syscall.SIGTERM)
		<-ended
	}()

	for began, over := time.Now(), false; !over; {
		select {
		case <-ctx.Done():
			return r, ctx.Err()
		case <-ended:
			over = true
		case <-time.After(pollEvery):
		}
		verdict, fault := status(ranktop, environment), corpus.Fault(dir)
		switch {
		case verdict != nil && (verdict.Alarm() || job.RightKind(*verdict) && !fault.IsZero()):
			r.verdict, r.early, r.delay = verdict, fault.IsZero(), time.Since(fault)
			return r, nil
		case !fault.IsZero() && time.Since(fault) > afterFault:
			return r, nil
		case time.Since(began) > longest:
			return r, fmt.Errorf("no end after %s", longest)
		}
		r.stalled = r.stalled || verdict != nil
	}
	if !run.ProcessState.Success() {
		text, _ := os.ReadFile(output.Name())
		return r, fmt.Errorf("%s without a verdict:\n%s", run.ProcessState, text)
	}
	return r, nil
}

func status(ranktop string, environment []string) *corpus.Verdict {
	cmd := exec.Command(ranktop, "status", "--json")
	cmd.Env = environment
	text, _ := cmd.Output() // it fails until the run exists
	var answer struct{ Verdict *corpus.Verdict }
	_ = json.Unmarshal(text, &answer)
	return answer.Verdict
}

type totals struct {
	faults, rightKind, rightRank int
	lines, rightLine             int
	healthy, alarms, stalls      int
	delays                       []time.Duration
}

// add counts one job and returns its line of the report.
func (t *totals) add(job corpus.Job, r result) string {
	if job.Kind == corpus.Healthy {
		t.healthy++
		switch {
		case r.verdict != nil:
			t.alarms++
			return fmt.Sprintf("FALSE ALARM  %s: %s", r.verdict.Kind, r.verdict.Summary)
		case r.stalled:
			t.stalls++
			return "ok, with a stall note"
		}
		return "ok"
	}
	t.faults++
	if job.HasLine() {
		t.lines++
	}
	if r.verdict == nil {
		return "MISSED"
	}
	v := *r.verdict
	if r.early {
		return fmt.Sprintf("BEFORE THE FAULT  %s: %s", v.Kind, v.Summary)
	}
	t.delays = append(t.delays, r.delay)
	outcome := "ok"
	count := func(right bool, tally *int, otherwise string) {
		if right {
			*tally++
		} else {
			outcome = otherwise
		}
	}
	if job.HasLine() {
		count(job.RightLine(v), &t.rightLine, fmt.Sprintf("WRONG LINE, not %v", job.Lines))
	}
	count(job.RightRank(v), &t.rightRank, fmt.Sprintf("WRONG RANK, not %d", job.Culprit))
	count(job.RightKind(v), &t.rightKind, "WRONG KIND, not "+job.Kind)
	return fmt.Sprintf("%s  %4.1f s  %s: %s", outcome, r.delay.Seconds(), v.Kind, v.Summary)
}

func (t *totals) report() error {
	var median, most time.Duration
	if slices.Sort(t.delays); len(t.delays) > 0 {
		median, most = t.delays[len(t.delays)/2], t.delays[len(t.delays)-1]
	}
	fmt.Printf("\nright kind   %d of %d\nright rank   %d of %d\nright line   %d of %d\n", t.rightKind, t.faults, t.rightRank, t.faults, t.rightLine, t.lines)
	fmt.Printf("delay        median %.1f s, at most %.1f s\n", median.Seconds(), most.Seconds())
	fmt.Printf("healthy      %d jobs, %d with an alarm, %d with a stall note\n", t.healthy, t.alarms, t.stalls)
	if t.rightKind < t.faults || t.rightRank < t.faults || 100*t.rightLine < 95*t.lines ||
		median > 5*time.Second || most > 10*time.Second || t.alarms > 0 {
		return errors.New("the targets are: every kind and rank, 95% of lines, a median of 5 s, at most 10 s, and no false alarm")
	}
	return nil
}
