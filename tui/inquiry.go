package tui

import (
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/control"
)

// inquiry is something that only the run can say, fetched while a view needs it.
type inquiry struct {
	subject int
	asking  bool
	at      time.Time // of the answer; zero when there is none or it is to be renewed
	reply   control.Reply
	err     error
}

// renew asks unless the answer about this subject is younger than age.
func (q *inquiry) renew(m *model, subject int, age time.Duration, ask func() (control.Reply, error)) tea.Cmd {
	if q.subject != subject {
		*q = inquiry{subject: subject, asking: q.asking}
	}
	if q.asking || !q.at.IsZero() && (m.paused() || m.now.Sub(q.at) < age) {
		return nil
	}
	q.asking = true
	return m.background(func() change {
		reply, err := ask()
		return func(m *model) tea.Cmd {
			if q.asking = false; q.subject == subject {
				q.at, q.reply, q.err = m.now, reply, err
			}
			return nil
		}
	})
}
