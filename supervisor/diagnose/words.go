package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"ranktop/procs/inspect"
	"ranktop/supervisor/snapshot"
)

// mostNamed bounds the places, threads and links that one finding spells out.
const mostNamed = 3

// blame makes a finding. With no culprits, it says that no rank stands out, unless the job has only one.
func (r *round) blame(kind snapshot.Kind, since time.Time, culprits, waiters group) *Finding {
	if culprits == nil && r.roles.Total() == 1 {
		culprits, waiters = waiters, nil
	}
	f := &Finding{Kind: kind, Since: since, Waiters: waiters.ids()}
	for _, t := range culprits {
		f.Culprits = append(f.Culprits, t.culprit(t.chain, r.rowState(t)))
	}
	if culprits == nil {
		f.say("no rank stands out: nothing has moved for %s.", r.span(since))
		f.say("%s.", r.whereAll(waiters, ""))
		f.note(r.denial(waiters))
		return f
	}
	first := culprits[0]
	switch {
	case first.Exited:
		f.say("%s has exited with code %d.", r.subject(first), first.ExitCode)
	case first.stance == prompting:
		f.say("%s has been waiting for input%s for %s.", r.subject(first), where(first.chain.stack().place()), r.span(since))
	default:
		f.say("%s has been%s for %s, %s.", r.subject(first), cmp.Or(where(first.chain.stack().place()), " holding the job up"), r.span(since), r.doing(first))
	}
	r.explain(f, culprits, waiters)
	return f
}

func (r *round) blameRaised(culprits, waiters group) *Finding {
	// Later exceptions tend to follow from the first.
	slices.SortStableFunc(culprits, func(a, b *track) int { return a.raised.At.Compare(b.raised.At) })
	waiters = waiters.where(func(t *track) bool { return !r.hasRaised(t) })
	first := culprits[0].raised
	f := &Finding{Kind: snapshot.Hang, Raised: true, Since: first.At, Waiters: waiters.ids()}
	for _, t := range culprits {
		f.Culprits = append(f.Culprits, Culprit{ID: t.ID, File: t.raised.File, Line: t.raised.Line, State: "raised, still running"})
	}
	f.say("%s raised %s%s %s ago, and is still running.", r.subject(culprits[0]), first.Text,
		where(inspect.Frame{File: first.File, Line: first.Line}), r.span(first.At))
	r.explain(f, culprits, waiters)
	return f
}

func (r *round) blameStragglers(culprits group) *Finding {
	first, colleague := culprits[0], sharesRole(culprits)
	waiters := r.all.where(func(t *track) bool { return colleague(t) && t.chain != nil && !t.lag.stands })
	f := &Finding{Kind: snapshot.Straggler, Since: first.lag.since, Waiters: waiters.ids()}
	for _, t := range culprits {
		f.Culprits = append(f.Culprits, t.culprit(t.lag.chain, "straggling"))
	}
	var lately string
	if place := where(first.lag.chain.stack().place()); place != "" {
		lately = ", lately" + strings.TrimSuffix(place, ",")
	}
	f.say("%s has set the pace for %s%s.", r.subject(first), r.span(f.Since), lately)
	if waiters != nil {
		f.say("%s waited for it in %d of %d samples.", r.roles.Label(f.Waiters...), first.lag.rounds, first.lag.rounds+first.lag.misses)
	}
	f.note(r.others(culprits))
	return f
}

func (t *track) culprit(c chain, state string) Culprit {
	var place inspect.Frame
	if c != nil {
		place = c.stack().place()
	}
	return Culprit{ID: t.ID, File: place.File, Line: place.Line, Function: place.Function, State: state}
}

func (f *Finding) say(format string, args ...any) {
	f.Summary = append(f.Summary, printable(fmt.Sprintf(format, args...)))
}

func (f *Finding) note(sentence string) {
	if sentence != "" {
		f.Evidence = append(f.Evidence, printable(sentence))
	}
}

func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, text)
}

// explain adds the waiters, and what else is known of the first culprit.
func (r *round) explain(f *Finding, culprits, waiters group) {
	if len(waiters) > 0 {
		f.say("%s.", r.whereAll(waiters, plural(culprits, " for it", " for them")))
	}
	first := culprits[0]
	f.note(r.others(culprits))
	f.note(r.links(waiters, first))
	if first.chain == nil {
		return
	}
	if source := first.chain.stack().place().Source; source != "" && !f.Raised {
		f.note("its line is: " + source)
	}
	for _, sentence := range first.helpers() {
		f.note(sentence)
	}
	if first.Exception != nil && !f.Raised {
		f.note("its last output was " + first.Exception.Text)
	}
	if len(waiters) > 0 && first.Collectives != 0 && first.Collectives != waiters[0].Collectives {
		f.note(fmt.Sprintf("it has launched %d NCCL collectives, and %s has launched %d.", first.Collectives, r.roles.Label(waiters[0].ID), waiters[0].Collectives))
	}
	f.note(r.denial(culprits))
}

func (r *round) others(culprits group) string {
	if len(culprits) == 1 {
		return ""
	}
	rest := culprits[1:]
	if rest.every(is(prompting)) {
		return r.roles.Label(rest.ids()...) + plural(rest, " is", " are") + " also waiting for input."
	}
	return r.roles.Label(rest.ids()...) + plural(rest, " is", " are") + " also to blame."
}

// links spells out a chain of waits that reaches the culprit through another worker.
func (r *round) links(waiters group, culprit *track) string {
	direct := waiters.where(func(t *track) bool { return slices.Contains(t.awaits(), culprit.ID) })
	if direct == nil {
		return ""
	}
	relay := direct[0]
	indirect := waiters.where(func(t *track) bool { return slices.Equal(t.awaits(), []int{relay.ID}) })
	if indirect == nil {
		return ""
	}
	return fmt.Sprintf("%s %s for %s, which waits for %s.", r.roles.Label(indirect.ids()...), plural(indirect, "waits", "wait"),
		r.roles.Label(relay.ID), r.roles.Label(culprit.ID))
}

// helpers describes the threads and children that may be the deeper cause.
func (t *track) helpers() []string {
	var sentences []string
	shown := t.chain.stack().place()
	for _, s := range t.threads {
		place, leads := s.stack().place(), s == t.chain.lead()
		told := place.File == shown.File && place.Line == shown.Line && (!leads || t.raised == nil) // by the summary
		if told || !place.User && !leads || len(sentences) == mostNamed {
			continue
		}
		name := fmt.Sprintf("its process %d (%s)", s.process.PID, s.process.Command)
		if !s.main() {
			name = "another of its threads"
		} else if s == t.chain[0] {
			name = "its main thread"
		}
		sentences = append(sentences, fmt.Sprintf("%s is%s %s.", name, fenced(place), describe(s.thread, true)))
	}
	return sentences
}

func (r *round) denial(g group) string {
	for _, t := range g {
		if t.chain != nil && t.chain.lead().process.Denied != "" {
			return r.roles.Label(t.ID) + ": " + t.chain.lead().process.Denied
		}
	}
	return ""
}

// whereAll says where workers wait, the largest party first.
func (r *round) whereAll(waiters group, whom string) string {
	parties, places := map[string]group{}, []string(nil)
	for _, t := range waiters {
		place := t.waitingPlace()
		if parties[place] == nil {
			places = append(places, place)
		}
		parties[place] = append(parties[place], t)
	}
	slices.SortStableFunc(places, func(a, b string) int { return len(parties[b]) - len(parties[a]) })
	var clauses []string
	for _, place := range places[:min(len(places), mostNamed)] {
		party := parties[place]
		verb := plural(party, " waits", " wait")
		if party[0].stance != waiting && whom != "" {
			verb = plural(party, " seems to wait", " seem to wait")
		}
		clauses = append(clauses, r.roles.Label(party.ids()...)+verb+whom+place)
	}
	if len(places) > mostNamed {
		clauses = append(clauses, "others wait elsewhere")
	}
	return strings.Join(clauses, "; ")
}

func (t *track) waitingPlace() string {
	place := t.chain.stack().place()
	place.Function = cmp.Or(t.chain.lead().collective(), t.chain.stack().call().Function, place.Function)
	text := strings.TrimSuffix(where(place), ",")
	switch {
	case t.stance == spinning:
		return text + ", spinning"
	case t.stance != waiting:
		return text + ", " + describe(t.chain.lead().thread, false)
	case t.WaitsFor != "":
		return text + " (at the tracker, for " + t.WaitsFor + ")"
	}
	return text
}

// fenced is where, always with a comma after it.
func fenced(f inspect.Frame) string {
	if text := where(f); text != "" {
		return strings.TrimSuffix(text, ",") + ","
	}
	return ""
}

// where gives " in load_batch, data.py:41," or as much of that as is known.
func where(f inspect.Frame) string {
	named := f.Function != "" && f.Function != "<module>"
	switch {
	case f.File != "" && named:
		return fmt.Sprintf(" in %s, %s,", f.Function, fileLine(f))
	case f.File != "":
		return " at " + fileLine(f)
	case named:
		return " in " + f.Function
	}
	return ""
}

func fileLine(f inspect.Frame) string { return fmt.Sprintf("%s:%d", path.Base(f.File), f.Line) }

func (r *round) subject(t *track) string {
	if t.Host == "" {
		return r.roles.Label(t.ID)
	}
	return r.roles.Label(t.ID) + " (" + t.Host + ")"
}

func (r *round) span(since time.Time) time.Duration { return r.now.Sub(since).Round(time.Second) }

func plural(g group, one, several string) string {
	if len(g) == 1 {
		return one
	}
	return several
}

// doing completes "it has been there for 5s, …".
func (r *round) doing(t *track) string {
	lead := t.chain.lead()
	switch {
	case t.stance == waiting && lead.collective() == "" && len(t.peers) == 1:
		return "waiting for an answer from " + r.roles.Label(t.peers...)
	case t.stance == waiting:
		return "waiting in " + cmp.Or(lead.collective(), t.chain.stack().call().Function, "a call of its own")
	case r.dozing(t):
		return "asleep, reading nothing"
	}
	return r.state(t, true)
}

// dozing is true of an idle worker that sleeps, or is caught between two sleeps.
func (r *round) dozing(t *track) bool {
	lead := t.chain.lead()
	return r.idle(t) && (lead.thread.Wait.On == inspect.Sleep || lead.thread.State == inspect.Running || lead.betweenCommands() && t.naps > 1)
}

func (r *round) rowState(t *track) string {
	switch {
	case t.Exited:
		return "exited early"
	case t.stance == waiting && r.roles.Total() == 1:
		return "waiting"
	case t.stance == waiting:
		return "out of step"
	}
	return r.state(t, false)
}

// state says what a worker that is alive and observed does.
func (r *round) state(t *track, withTarget bool) string {
	switch {
	case t.stance == waiting:
		return "waiting for other ranks"
	case t.stance == spinning:
		return "spinning"
	case t.stance == alone && t.work != noWork && !r.past(t.worked, max(patience, t.rhythm.rest())):
		return string(t.work)
	case r.dozing(t):
		return "asleep"
	}
	return describe(t.chain.lead().thread, withTarget)
}

// describe says what a thread does, as the kernel sees it.
func describe(thread *inspect.Thread, withTarget bool) string {
	if thread.State != inspect.Blocked {
		return cmp.Or(string(thread.State), "in an unknown state")
	}
	switch frames := stack(thread.Frames).own(); {
	case frames.awaitsTimer():
		return "asleep"
	case frames.awaitsTasks():
		return "idle in its event loop"
	case thread.Wait.On != inspect.Lock && thread.Wait.On != inspect.Pipe:
	case frames.in("/queue.py", "/multiprocessing/queues.py"):
		return "waiting on a queue"
	case thread.Wait.Call == "write" && strings.HasPrefix(thread.Wait.Target, "pipe:["):
		return "waiting to write to a full pipe"
	case frames.in(threadFiles...):
		return "waiting for a pool"
	case frames.joinsThread():
		return "waiting for another thread"
	case frames.in("/multiprocessing/process.py") && frames.call().Function == "join":
		return "waiting for a child"
	}
	var text string
	switch wait := thread.Wait; wait.On {
	case inspect.Sleep:
		return "asleep"
	case inspect.Input:
		return "waiting for input"
	case inspect.Lock, inspect.FileLock, inspect.Child, inspect.Pipe:
		text = "waiting for a " + string(wait.On)
	case inspect.Network:
		text = "waiting for the network"
	case inspect.Storage, inspect.Clients:
		text = "waiting for " + string(wait.On)
	default:
		return strings.TrimSuffix("blocked in "+wait.Call, " in ")
	}
	if withTarget && thread.Wait.Target != "" && !strings.HasPrefix(thread.Wait.Target, "pipe:[") && !strings.HasPrefix(thread.Wait.Target, "socket:[") { // an inode number tells nothing
		text += " (" + thread.Wait.Call + " on " + thread.Wait.Target + ")"
	}
	return text
}
