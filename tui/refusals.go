package tui

import (
	"cmp"

	"ranktop/supervisor/snapshot"
)

// Each function here says why a key does nothing now, or else returns "".

func ended(m *model) string {
	if m.over() {
		return "The run has ended."
	}
	return ""
}

func notStoppable(m *model) string {
	if m.stopping() {
		return "The job is stopping already. X kills it now."
	}
	return ended(m)
}

func noWorker(m *model) string {
	if m.worker() == nil {
		return "There is no rank yet."
	}
	return ""
}

func noProcess(m *model) string {
	if w := m.worker(); w != nil && !m.over() && !w.State.Alive() {
		return "There is no process: " + m.target() + " is " + string(w.State) + "."
	}
	return cmp.Or(ended(m), noWorker(m))
}

func notRestartable(m *model) string {
	switch {
	case m.reviving:
		return "The run is starting again."
	case m.over() && m.options.Again == nil:
		return "This run cannot be started again from here."
	}
	return ""
}

func wholeJobOnly(m *model) string {
	if reason := m.run.WholeJobOnly; reason != "" && !m.over() {
		return "Only r works here: " + reason
	}
	return cmp.Or(ended(m), noWorker(m))
}

func noTimeout(m *model) string {
	switch {
	case m.over() || m.run.extendable:
		return ended(m)
	case len(m.run.silent) > 0:
		return "The timeout of a silent host cannot be extended, as its agent cannot be told."
	}
	return "No timeout is running."
}

func noSearch(m *model) string {
	if m.log.sought == "" {
		return "Search with / first."
	}
	return ""
}

func oneAttempt(m *model) string {
	if m.run.lastAttempt < 2 {
		return "There has been only one attempt."
	}
	return ""
}

func notMerged(m *model) string {
	if !m.log.merged {
		return "Lines fold in the merged log, which L shows."
	}
	return ""
}

// hostIs refuses unless the selected host is out of the run, or in it.
func hostIs(out bool) func(*model) string {
	return func(m *model) string {
		switch h := m.host(); {
		case h == nil:
			return "There is no host yet."
		case out && h.State != snapshot.HostBlacklisted && h.State != snapshot.HostLost:
			return h.Name + " is not blacklisted."
		case !out && h.State == snapshot.HostBlacklisted:
			return h.Name + " is blacklisted already."
		}
		return ended(m)
	}
}

func noPrompt(m *model) string {
	if m.prompt() == nil {
		return "No question is open."
	}
	return ""
}
