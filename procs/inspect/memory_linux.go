package inspect

import (
	"bytes"
	"os"
	"slices"
	"time"
)

// memory is one process's resident bytes.
type memory struct {
	anonymous int64
	mapped    int64 // files and shared memory
	private   int64 // of a forked process: what it no longer shares with its parent
	measured  time.Time
	aged      bool // it has run since private was measured
}

func (m *memory) read(pid int) {
	text, _ := readProc(procPath(pid, "statm"))
	if pages := bytes.Fields(text); len(pages) >= 3 {
		size := int64(os.Getpagesize())
		m.mapped = decimal(pages[2]) * size
		m.anonymous = decimal(pages[1])*size - m.mapped
		m.aged = true
	}
}

// sharesPages is true of a fork of an older member, such as a data loader.
func (t *tree) sharesPages(m *member) bool { return m.stat.forked && m != t.members[0] }

// resident counts mapped files once, since a worker's processes mostly map the
// same libraries.
func (t *tree) resident() int64 {
	var own, mapped int64
	for _, m := range t.members {
		mapped = max(mapped, m.memory.mapped)
		if t.sharesPages(m) {
			own += min(m.memory.private, m.memory.anonymous)
		} else {
			own += m.memory.anonymous
		}
	}
	return own + mapped
}

// forkMeter measures the private pages of forked processes. The kernel walks
// their page tables for it, some milliseconds a gigabyte, so they take turns
// within a fixed share of the time.
type forkMeter struct{ budget budget }

func (f *forkMeter) measure(now time.Time, trees map[int]*tree) {
	var due []*member
	for _, t := range trees {
		for _, m := range t.members {
			if m.memory.aged && t.sharesPages(m) {
				due = append(due, m)
			}
		}
	}
	slices.SortFunc(due, func(a, b *member) int { return a.memory.measured.Compare(b.memory.measured) })
	for _, m := range due {
		f.budget.try(func() {
			text, _ := readProc(procPath(m.PID, "smaps_rollup"))
			m.memory.private, m.memory.measured, m.memory.aged = number(text, "Private_Dirty:")<<10, now, false
		})
	}
}

// budget holds costly work to a five-hundredth of the time, after a first burst.
type budget struct{ paidAt time.Time }

func (b *budget) try(work func()) {
	const share, burst = 500, 20 * time.Millisecond
	began := time.Now()
	if b.paidAt.Sub(began) > share*burst {
		return
	}
	work()
	if b.paidAt.Before(began) {
		b.paidAt = began
	}
	b.paidAt = b.paidAt.Add(share * time.Since(began))
}
