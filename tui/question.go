package tui

import (
	"cmp"

	tea "github.com/charmbracelet/bubbletea"
)

// dropMootQuestion ends a question that has lost its subject. turned is set
// when the run has just ended, or started again.
func (m *model) dropMootQuestion(turned bool) tea.Cmd {
	if m.dialog == nil && m.entry == nil {
		return nil
	}
	var reason string
	if m.moot != nil {
		reason = m.moot(m)
	}
	if m.dialog != nil && turned {
		if m.dialog.leaves {
			m.dialog = nil
			return tea.Quit
		}
		reason = cmp.Or(ended(m), "The run has started again.")
	}
	switch {
	case reason == "":
	case m.entry != nil && m.entry.text != "":
		// The rest of a word or a password must not be taken for keys.
		m.entry.label, m.entry.accept = reason+" Press Enter.", func(*model, string) tea.Cmd { return nil }
		m.moot = nil
	default:
		m.dialog, m.entry = nil, nil
		m.complain(reason)
	}
	return nil
}
