package tui

import (
	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/control"
	"ranktop/supervisor/snapshot"
)

// noPromptYet is no prompt's ID.
const noPromptYet = -1

// prompt is the question from ssh that waits for the user, or nil.
func (m *model) prompt() *snapshot.Prompt {
	if m.latest == nil {
		return nil
	}
	return m.latest.Prompt
}

// promptLines shows the whole question, since one about a host's key has the fingerprint in the middle.
func (m *model) promptLines() []string {
	const mostLines = 8
	p := m.prompt()
	if p == nil {
		return nil
	}
	lines := wrapEach(badge("ssh "+p.Host, magenta), bareLines(p.Text), m.width-1)
	return lines[max(len(lines)-mostLines, 0):]
}

// offerPrompt takes the keyboard for a new question at once, or a password would be typed as keys.
func (m *model) offerPrompt() {
	if p := m.prompt(); p != nil && p.ID != m.offered && m.entry == nil && m.dialog == nil {
		m.screen.write("\a")
		m.askPrompt()
	}
}

func (m *model) askPrompt() {
	p := m.prompt()
	m.offered = p.ID
	m.moot = func(m *model) string {
		if now := m.prompt(); now == nil || now.ID != p.ID {
			return p.Host + " asks no longer."
		}
		return ended(m)
	}
	m.entry = &entry{label: "Answer to " + p.Host + ":", secret: !p.Echo, accept: func(m *model, text string) tea.Cmd {
		return request(control.Request{Op: control.Answer, Prompt: p.ID, Data: []byte(text)}, "Answered "+p.Host+".")(m)
	}}
}
