package tui

import (
	"strings"
	"unicode/utf8"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
)

// entry is a line being typed at the bottom of the screen. It takes every key.
// Bubbles' text input would do, but its clipboard package searches PATH
// whenever the binary starts, also as an agent.
type entry struct {
	label  string
	text   string
	secret bool
	edited func(m *model, text string) // may be nil; a cancelled entry is edited to nothing
	accept func(m *model, text string) tea.Cmd
}

const maxEntryBytes = 4096

func (m *model) edit(key tea.KeyMsg) tea.Cmd {
	e := m.entry
	switch key.Type {
	case tea.KeyEnter:
		m.entry = nil
		return e.accept(m, e.text)
	case tea.KeyEsc, tea.KeyCtrlC:
		m.entry, e.text = nil, ""
	case tea.KeyBackspace, tea.KeyCtrlH:
		_, last := utf8.DecodeLastRuneInString(e.text)
		e.text = e.text[:len(e.text)-last]
	case tea.KeyCtrlU:
		e.text = ""
	case tea.KeyCtrlW:
		e.text = e.text[:strings.LastIndex(strings.TrimRight(e.text, " "), " ")+1]
	case tea.KeyRunes, tea.KeySpace:
		if typed := strings.TrimRight(string(key.Runes), "\r\n"); len(e.text)+len(typed) <= maxEntryBytes {
			e.text += typed
		}
	}
	if e.edited != nil {
		e.edited(m, e.text)
	}
	return nil
}

func (e *entry) draw(width int) string {
	text := bare(e.text)
	if e.secret {
		text = strings.Repeat("*", utf8.RuneCountInString(e.text))
	}
	line := " " + (bold + accent).on(bare(e.label)) + " " + text + reverse.on(" ")
	return ansi.TruncateLeft(line, widthOf(line)-width, "")
}
