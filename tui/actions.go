package tui

import (
	"fmt"
	"strings"
	"time"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/control"
	"ranktop/supervisor/snapshot"
)

// request returns the change that asks something of the run and reports the outcome.
func request(r control.Request, done string) change {
	return func(m *model) tea.Cmd {
		folder := m.folder
		return m.background(func() change {
			_, err := control.Do(folder, r)
			return func(m *model) tea.Cmd {
				if err != nil {
					m.complain(err.Error())
				} else if !m.over() {
					m.say(done)
				}
				return nil
			}
		})
	}
}

func ofJob(op control.Op, done string) change {
	return request(control.Request{Op: op, Worker: control.AllWorkers}, done)
}

// everyone names the target of a question about the whole job: "16 ranks on 2 hosts".
func (m *model) everyone() string {
	return plural(len(m.run.Workers), "rank") + " on " + plural(len(m.run.onHost), "host")
}

// target names the selected worker: "rank 2 on lab1".
func (m *model) target() string {
	label := m.run.Roles.Label(m.selected)
	if w := m.worker(); w != nil && w.Host != "" {
		label += " on " + w.Host
	}
	return bare(label)
}

const graceDetail = "Each gets SIGTERM, and SIGKILL if it outlasts the grace."

// stop never asks twice, which the run would take as an order to kill.
func stop(m *model) tea.Cmd {
	if m.stopping() {
		return nil
	}
	return ofJob(control.Stop, "Stopping. X kills at once.")(m)
}

func (m *model) stopping() bool { return m.latest != nil && m.latest.State == snapshot.RunStopping }

func stopAndLeave(m *model) tea.Cmd {
	if m.over() {
		return tea.Quit
	}
	m.leaving = true
	return stop(m)
}

func (m *model) askStop() { m.confirm("Stop "+m.everyone()+"?", graceDetail, "stop", stop) }

func (m *model) askKill() {
	m.confirm("Kill "+m.everyone()+" now?", "Each gets SIGKILL, with no time to save anything.", "kill",
		ofJob(control.Kill, "Killing."))
}

func detach(*model) tea.Cmd { return tea.Quit }

func (m *model) quit() tea.Cmd {
	if m.over() {
		return tea.Quit
	}
	m.dialog = &dialog{leaves: true, question: "Leave " + m.everyone() + " running?",
		detail:  "To come back after detaching: ranktop attach " + m.run.Name,
		choices: []choice{{"d", "detach", detach}, {"s", "stop the job", stopAndLeave}}}
	return nil
}

// interrupt asks the first time, stops the second and kills the third.
func (m *model) interrupt() tea.Cmd {
	switch {
	case m.over():
		return tea.Quit
	case m.leaving:
		return ofJob(control.Kill, "Killing.")(m)
	}
	m.dialog = &dialog{leaves: true, question: "Stop " + m.everyone() + "?",
		detail:  graceDetail + " Ctrl-C again stops, and a third kills.",
		choices: []choice{{"y", "stop", stopAndLeave}, {"ctrl+c", "", stopAndLeave}, {"d", "detach instead", detach}}}
	return nil
}

func (m *model) askRestart() {
	if m.over() {
		m.confirm("Run "+m.run.Name+" again?", "It starts as the next attempt, and the logs so far are kept.", "run again", again)
		return
	}
	m.confirm("Restart "+m.everyone()+"?", "They are stopped with grace and start as the next attempt. This costs none of --max-restarts.",
		"restart", ofJob(control.Restart, "Restarting the job."))
}

func again(m *model) tea.Cmd {
	m.reviving = true
	m.say("Starting again.")
	folder, start := m.folder, m.options.Again
	return m.background(func() change {
		err := start(folder)
		return func(m *model) tea.Cmd {
			if err != nil {
				m.reviving = false
				m.complain(err.Error())
			}
			return nil
		}
	})
}

func (m *model) askRestartWorker() {
	m.confirm("Restart "+m.target()+"?", "The others go on and take it back.", "restart",
		request(control.Request{Op: control.Restart, Worker: m.selected}, "Restarting "+m.target()+"."))
}

func (m *model) askSignal() {
	worker, target := m.selected, m.target()
	m.entry = &entry{label: "Signal for " + target + " (USR1, INT, STOP, CONT…):", accept: func(m *model, name string) tea.Cmd {
		if name = strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "SIG"); name == "" {
			return nil
		}
		if strings.Trim(name, "0123456789") != "" {
			name = "SIG" + name
		}
		m.confirm("Send "+name+" to "+target+"?", "", "send",
			request(control.Request{Op: control.Signal, Worker: worker, Signal: name}, "Sent "+name+" to "+target+"."))
		return nil
	}}
}

// askExtend means all ranks outside the details of one, since ranks that wait for a slow one time out with it.
func (m *model) askExtend() {
	d := &dialog{question: "Extend the running timeouts of the job?", detail: "Every timeout that runs now ends that much later."}
	worker := control.AllWorkers
	if w := m.worker(); m.view == detailsView && w != nil && m.run.canExtend(w) && m.run.Deadline == nil {
		worker, d.question = w.ID, "Extend the running timeouts of "+m.target()+"?"
	}
	for i, by := range []time.Duration{time.Minute, 10 * time.Minute, time.Hour} {
		label := fmt.Sprintf("by %.0f min", by.Minutes())
		d.choices = append(d.choices, choice{number(i + 1), label,
			request(control.Request{Op: control.Extend, Worker: worker, By: by}, "Extended "+label+".")})
	}
	m.dialog = d
}
