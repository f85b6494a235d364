package snapshot

import (
	"cmp"
	"reflect"
	"slices"
)

// Update is the difference between two snapshots. It is one line of the
// journal, and one message to a watching client.
type Update struct {
	Header  *Header  `json:"header,omitempty"`
	Hosts   []Host   `json:"hosts,omitempty"`   // all of them, when any changed
	Workers []Worker `json:"workers,omitempty"` // the changed ones
	Removed []int    `json:"removed,omitempty"` // IDs that a smaller attempt lacks
	Events  []Event  `json:"events,omitempty"`  // the new ones
}

// Empty reports whether nothing changed.
func (u Update) Empty() bool {
	return u.Header == nil && len(u.Hosts)+len(u.Workers)+len(u.Removed)+len(u.Events) == 0
}

// Diff returns the update that turns old into now.
func Diff(old, now *Run) Update {
	return diff(old, now,
		func(h Header) Header { return h },
		func(a, b *Host) bool { return reflect.DeepEqual(a, b) },
		func(a, b *Worker) bool { return reflect.DeepEqual(a, b) })
}

// Milestones is Diff without the readings that change all the time, such as steps and load.
func Milestones(old, now *Run) Update {
	return diff(old, now,
		func(h Header) Header {
			if h.DroppedBytes = min(h.DroppedBytes, 1); h.Verdict != nil { // its sentences count the seconds
				h.Verdict = &Verdict{Kind: h.Verdict.Kind, At: h.Verdict.At}
			}
			return h
		},
		func(a, b *Host) bool {
			return a.State == b.State && a.AgentPID == b.AgentPID && a.Address == b.Address
		},
		func(a, b *Worker) bool {
			return a.State == b.State && a.Attempt == b.Attempt && a.PID == b.PID &&
				a.Joined == b.Joined && a.Host == b.Host
		})
}

func diff(old, now *Run, essence func(Header) Header, sameHost func(a, b *Host) bool, sameWorker func(a, b *Worker) bool) Update {
	var u Update
	if !reflect.DeepEqual(essence(old.Header), essence(now.Header)) {
		u.Header = &now.Header
	}
	if !slices.EqualFunc(old.Hosts, now.Hosts, func(a, b Host) bool { return sameHost(&a, &b) }) {
		u.Hosts = now.Hosts
	}
	for i := range now.Workers {
		if was := old.Worker(now.Workers[i].ID); was == nil || !sameWorker(was, &now.Workers[i]) {
			u.Workers = append(u.Workers, now.Workers[i])
		}
	}
	for i := range old.Workers {
		if id := old.Workers[i].ID; now.Worker(id) == nil {
			u.Removed = append(u.Removed, id)
		}
	}
	u.Events = now.EventsAfter(old.LastEvent())
	return u
}

// LastEvent is the sequence number of the newest event, or 0.
func (r *Run) LastEvent() int {
	if len(r.Events) == 0 {
		return 0
	}
	return r.Events[len(r.Events)-1].Seq
}

// EventsAfter returns the events newer than seq.
func (r *Run) EventsAfter(seq int) []Event {
	i, _ := slices.BinarySearchFunc(r.Events, seq+1, func(e Event, seq int) int { return cmp.Compare(e.Seq, seq) })
	return r.Events[i:]
}

// With returns a new snapshot with the update applied.
func (r *Run) With(u Update) *Run {
	next := *r
	next.Workers, next.Events = slices.Clone(r.Workers), slices.Clip(r.Events)
	next.Apply(u)
	return &next
}

// Apply changes a snapshot that nobody else holds yet.
func (r *Run) Apply(u Update) {
	if u.Header != nil {
		r.Header = *u.Header
	}
	if u.Hosts != nil {
		r.Hosts = u.Hosts
	}
	if len(u.Removed) > 0 {
		r.Workers = slices.DeleteFunc(r.Workers, func(w Worker) bool {
			_, removed := slices.BinarySearch(u.Removed, w.ID)
			return removed
		})
	}
	var added []Worker
	for _, w := range u.Workers {
		if was := r.Worker(w.ID); was != nil {
			*was = w
		} else {
			added = append(added, w)
		}
	}
	if len(added) > 0 {
		r.Workers = append(r.Workers, added...)
		slices.SortFunc(r.Workers, func(a, b Worker) int { return cmp.Compare(a.ID, b.ID) })
	}
	r.Events = append(r.Events, u.Events...)
	r.Events = r.Events[max(0, len(r.Events)-MaxEvents):]
}
