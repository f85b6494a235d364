package policy

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"ranktop/procs/inspect"
	"ranktop/procs/progress"
	"ranktop/procs/wire"
	"ranktop/supervisor/job"
	"ranktop/supervisor/snapshot"
	"ranktop/tracker"
)

// TestTranscripts plays the stories in testdata. Each starts with a job's flags,
// and shows what the policy does after each line. `go test -rewrite` writes them anew.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, data *datadriven.TestData) string {
			lines := strings.Split(data.Input, "\n")
			s := &story{world: newWorld(t, strings.Fields(lines[0])...), t: t}
			s.heard = s.show
			for _, line := range lines[1:] {
				fmt.Fprintf(&s.text, "> %s\n", line)
				s.play(line)
				s.settle()
				s.showEvents()
			}
			s.showState()
			return s.text.String()
		})
	})
}

type story struct {
	*world
	t    *testing.T
	text strings.Builder
	told int
}

func (s *story) say(format string, args ...any) {
	fmt.Fprintf(&s.text, "%7s  %s\n", job.FormatDuration(s.now.Sub(epoch)), fmt.Sprintf(format, args...))
}

func (s *story) showEvents() {
	run := snapshot.Run{Events: s.run.events}
	now := s.now
	for _, event := range run.EventsAfter(s.told) {
		if s.now = event.At; event.Level != snapshot.Detail && !event.Closing {
			s.say("%q", event.Text)
		}
	}
	s.now, s.told = now, run.LastEvent()
}

func (s *story) show(command Command) {
	s.showEvents()
	host := func(i int) string { return s.run.hosts[i].Name }
	switch c := command.(type) {
	case Connect:
		if c.Patient {
			s.say("keep dialling %s", host(c.Host))
		}
	case Disconnect:
		s.say("hang up on %s", host(c.Host))
	case Start:
		var started []string
		for _, ref := range c.Workers {
			w := s.run.workers[ref.ID]
			started = append(started, fmt.Sprintf("%s@%s:%d", s.run.roles.Tag(w.ID), w.Host, w.Port))
		}
		if len(c.Empty) > 0 {
			started = append(started, fmt.Sprint("without ", c.Empty))
		}
		s.say("start attempt %d of %s", c.Workers[0].Attempt, strings.Join(started, " "))
	case Tell:
		switch m := c.Message.(type) {
		case wire.Stop:
			verb, whom := map[bool]string{false: "stop", true: "kill"}[m.Kill], "all"
			if !m.All {
				whom = s.run.roles.Label(m.IDs...)
			}
			s.say("%s %s on %s", verb, whom, host(c.Host))
		case wire.Signal:
			s.say("%s to %s", m.Name, s.run.roles.Label(m.IDs...))
		}
	case RunHooks:
		whose := ""
		if strings.Contains(string(c.Point), "worker") || c.Point == job.StopWorker {
			whose = " of " + s.run.roles.Label(c.Worker.ID)
		}
		s.say("%s", strings.TrimSpace(fmt.Sprintf("run %s hooks%s %s", c.Point, whose, c.Outcome)))
	case Finish:
		s.say("finish")
	}
}

func (s *story) showState() {
	run := s.run.Snapshot(s.now)
	line := fmt.Sprintf("= %s, attempt %d", run.State, run.Attempt)
	if run.ExitCode != nil {
		line += fmt.Sprintf(", exit %d", *run.ExitCode)
	}
	lines := []string{line}
	if v := run.Verdict; v != nil {
		lines = append(lines, fmt.Sprintf("%s: %s", v.Kind, v.Summary))
		lines = append(lines, v.Evidence...)
	}
	for _, h := range run.Hosts {
		if h.State != snapshot.HostUp || h.Unconfirmed {
			lines = append(lines, fmt.Sprintf("%s %s %s", h.Name, h.State, map[bool]string{true: "unconfirmed"}[h.Unconfirmed]))
		}
	}
	for _, w := range run.Workers {
		row := fmt.Sprintf("%s %s %s", run.Roles.Label(w.ID), w.State, w.Note)
		if w.Deadline != nil {
			row = fmt.Sprintf("%s [%s %s]", strings.TrimSpace(row), w.Deadline.Name, job.FormatDuration(w.Deadline.At.Sub(s.now)))
		}
		lines = append(lines, row)
	}
	for _, line := range lines {
		fmt.Fprintln(&s.text, strings.TrimSpace(line))
	}
}

// play carries out one line: a verb, then workers by ID or a host by name, then the rest.
func (s *story) play(line string) {
	verb, rest, _ := strings.Cut(line, " ")
	first, rest, _ := strings.Cut(rest, " ")
	if s.playOnRun(verb, first, rest) || s.playOnHost(verb, first) {
		return
	}
	for id := range strings.SplitSeq(first, ",") {
		s.playOnWorker(verb, s.number(id), rest)
	}
}

func (s *story) number(text string) int {
	n, err := strconv.Atoi(text)
	require.NoError(s.t, err)
	return n
}

func (s *story) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	require.NoError(s.t, err)
	return d
}

func (s *story) ask(request Event) {
	if err := s.run.Refusal(request); err != nil {
		s.say("refused: %v", err)
	}
	s.step(request)
}

func (s *story) playOnRun(verb, first, rest string) bool {
	switch verb {
	case "begin":
		s.step(Tick{})
	case "wait":
		s.wait(s.duration(first))
	case "suspend":
		s.now = s.now.Add(s.duration(first))
		s.step(Paused{For: s.duration(first)})
	case "state":
		s.showState()
	case "stop":
		s.ask(StopAsked{})
	case "sigterm":
		s.ask(StopAsked{Terminated: true})
	case "restart-job":
		s.ask(RestartAsked{Worker: AllWorkers})
	case "extend":
		s.ask(ExtendAsked{Worker: AllWorkers, By: s.duration(first)})
	case "hook-fails":
		s.failingHooks[job.HookPoint(first)] = s.number(rest)
	case "moves":
		s.step(Diagnosed{Attempt: s.run.attempt})
	default:
		return false
	}
	return true
}

func (s *story) playOnHost(verb, name string) bool {
	h := s.run.hostNamed(name)
	if h == nil {
		return false
	}
	switch verb {
	case "unreachable":
		s.unreachable[h.index] = true
	case "lacks-program":
		s.unfit[h.index] = wire.Failure{Code: 127, Text: "train: command not found"}
	case "cut":
		s.cutOff(h.index)
	case "heal":
		s.heal(h.index)
	case "kill-keeper":
		s.resign(h.index, false, false)
	case "terminate-agent":
		s.resign(h.index, true, false)
	case "shuts-down":
		s.resign(h.index, true, true)
	case "kill-agent":
		s.killAgent(h.index)
	case "blacklist":
		s.ask(BlacklistAsked{Host: name})
	case "readmit":
		s.ask(ReadmitAsked{Host: name})
	default:
		s.t.Fatalf("no verb %q for a host", verb)
	}
	return true
}

func (s *story) playOnWorker(verb string, id int, rest string) {
	w := s.run.workers[id]
	tracked := func(kind tracker.EventKind) {
		s.post(s.run.seated[0].host.index, wire.Tracked{Attempt: s.run.attempt, Event: tracker.Event{
			Kind: kind, Protocol: tracker.Protocol(rest), Rank: w.seat.TrackerRank, Text: rest, Code: 3,
		}})
	}
	read := func(reading wire.Reading) {
		reading.Ref = w.ref()
		s.post(w.host.index, HostRead{Host: w.host.index, Readings: wire.Readings{Workers: []wire.Reading{reading}}})
	}
	report := func(report progress.Report) {
		s.post(w.host.index, wire.Progress{Workers: []wire.WorkerProgress{{Ref: w.ref(), Report: report}}})
	}
	switch verb {
	case "joins":
		tracked(tracker.Joined)
	case "aborts":
		tracked(tracker.Failed)
	case "listens":
		s.post(w.host.index, wire.Listening{Ref: w.ref()})
	case "raises":
		s.lastWords[id] = wire.LastWords{Stderr: "Traceback (most recent call last):\n  File \"train.py\", line 41, in main\n" + rest + "\n", Ago: time.Millisecond}
	case "prints":
		s.lastWords[id] = wire.LastWords{Stderr: s.lastWords[id].Stderr + rest + "\n"}
	case "exits":
		code, library, _ := strings.Cut(rest, " ")
		s.exit(id, wire.Exited{Code: s.number(code), Libraries: inspect.Libraries{XGBoost: library == "xgboost", MPI: library == "mpi"}})
	case "dies":
		signal, oom, _ := strings.Cut(rest, " ")
		s.exit(id, wire.Exited{Code: map[string]int{"SIGABRT": 134, "SIGKILL": 137, "SIGSEGV": 139}[signal], Signal: signal, OutOfMemory: oom != ""})
	case "ignores-sigterm":
		s.stubborn[id] = true
	case "works":
		read(wire.Reading{CPU: 100})
	case "writes":
		read(wire.Reading{Writing: true})
	case "rests":
		read(wire.Reading{})
	case "uses-mib":
		read(wire.Reading{Memory: int64(s.number(rest)) << 20})
	case "steps":
		step := int64(s.number(rest))
		report(progress.Report{Step: &step, Points: []progress.Point{{At: s.now, Step: step}}})
	case "has-no-rows":
		report(progress.Report{Rows: new(int64)})
	case "diagnosed":
		verdict := &snapshot.Verdict{Kind: snapshot.Kind(rest), Summary: s.run.who(w) + " holds the job up.", Culprits: []snapshot.Culprit{s.run.culprit(w)}}
		s.step(Diagnosed{Attempt: s.run.attempt, Verdict: verdict, Notes: map[int]string{id: "stuck"}})
	case "restart":
		s.ask(RestartAsked{Worker: id})
	default:
		s.t.Fatalf("no verb %q for a worker", verb)
	}
}
