package tui

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/ranks"
	"ranktop/supervisor/snapshot"
)

func (m *model) describe() tea.Cmd {
	const age = 2 * time.Second
	folder, id := m.folder, m.selected
	if m.over() || m.worker() == nil {
		m.described.reply, m.described.err = control.Reply{}, nil
		return nil
	}
	return m.described.renew(m, id, age, func() (control.Reply, error) {
		return control.Do(folder, control.Request{Op: control.Describe, Worker: id})
	})
}

func writeDetails(m *model) (string, []string) {
	w := m.worker()
	if w == nil {
		return bold.on("details"), []string{faint.on("  This attempt has no such rank.")}
	}
	role, _ := m.run.Roles.Locate(w.ID)
	d := cmp.Or(m.described.reply.Details, &control.Details{Command: role.Command, Workdir: m.run.Workdir})
	s := &sheet{width: m.width}
	s.add("state", dotted(m.run.statusStyle(w).on(bare(m.run.status(w))), bare(strings.TrimPrefix(w.Note, m.run.status(w))),
		labelled("for", lasted(w.Started, w.Ended, m.clock())), labelled("pid", nonZero(w.PID)), "local rank "+number(w.LocalRank)))
	s.add("command", bare(job.QuoteAll(d.Command)))
	s.add("folder", bare(d.Workdir))
	s.add("progress", dotted(labelled("step", m.run.stepCell(w)), m.run.rateCell(w), m.run.timeToGo(w)))
	s.add("metrics", metricList(w))
	s.add("uses", dotted(labelled("CPU", cpuCell(w)), labelled("memory", size(w.Memory)), labelled("cores", ranks.Format(w.Cores))))
	s.add("GPUs", each(w.GPUs, gpuLine)...)
	s.add("ports", dotted(labelled("listens on", strings.Join(each(w.Ports, number), ", ")), labelled("reserved", nonZero(w.Port))))
	s.add("tracker", each(d.Links, bare)...)
	s.add("timeouts", m.timeouts(w, d)...)
	s.add("logs", bare(strings.TrimSuffix(m.store().Path(logs.Source{Worker: w.ID, Attempt: max(w.Attempt, 1)}), "stdout")+"*"))
	if err := m.described.err; err != nil {
		s.add("not known", yellow.on(bare(err.Error())))
	}
	s.gap()
	s.add("attempts", each(w.Earlier, attemptLine)...)
	s.gap()
	s.add("processes", each(d.Processes, func(p control.Process) string {
		branch := ""
		if p.Depth > 0 {
			branch = spaces(2*min(p.Depth, 16)-2) + "└ "
		}
		return faint.on(fit(number(p.PID), 8)+branch) + bare(p.Command)
	})...)
	s.gap()
	s.add("environment", each(slices.SortedFunc(slices.Values(d.Environment), trainingFirst), func(variable string) string {
		name, value, _ := strings.Cut(bare(variable), "=")
		return accent.on(name) + "=" + value
	})...)
	return bold.on(m.target()), s.lines
}

// trainingFirst orders variables so that those which steer a distributed job come before the shell's.
func trainingFirst(a, b string) int {
	other := func(variable string) int {
		prefixes := []string{"RANK", "LOCAL_", "WORLD_", "MASTER_", "DMLC_", "CUDA_", "NCCL_", "GLOO_", "OMP_"}
		return oneIf(!slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(variable, prefix) }))
	}
	return cmp.Or(other(a)-other(b), cmp.Compare(a, b))
}

func metricList(w *worker) string {
	return dotted(append(
		each(w.Diverged, func(name string) string { return (bold + red).on(bare(name) + " is not finite") }),
		each(slices.SortedFunc(maps.Keys(w.Metrics), lossFirst), func(name string) string { return bare(name) + " " + reading(w.Metrics[name]) })...)...)
}

func (m *model) timeouts(w *worker, d *control.Details) []string {
	deadlines := slices.Clone(d.Deadlines)
	for _, known := range []*snapshot.Deadline{w.Deadline, m.run.Deadline} {
		if known != nil { // the snapshot's is the newer
			deadlines = append(slices.DeleteFunc(deadlines, func(d snapshot.Deadline) bool { return d.Name == known.Name }), *known)
		}
	}
	slices.SortStableFunc(deadlines, func(a, b snapshot.Deadline) int { return a.At.Compare(b.At) })
	return each(deadlines, func(d snapshot.Deadline) string { return m.timeLeft(&d) })
}

func attemptLine(a snapshot.Attempt) string {
	return bold.on(number(a.Number)) + " " + dotted(stateStyle(string(a.State)).on(bare(string(a.State))),
		labelled("on", bare(a.Host)), labelled("after", lasted(a.Started, a.Ended, a.Started)), bare(a.Reason))
}
