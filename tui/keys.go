package tui

import (
	"cmp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"
)

// keysTyped takes what one read of the terminal gave. Pasted text is never
// keys, and a burst cannot answer a question that it has raised itself.
func (m *model) keysTyped(msg tea.KeyMsg) tea.Cmd {
	if msg.Paste && m.entry == nil {
		m.complain("Pasted text was ignored.")
		return nil
	}
	if msg.Alt { // Esc with the next key close behind
		msg.Alt = false
		return tea.Batch(m.press(tea.KeyMsg{Type: tea.KeyEsc}), m.keysTyped(msg))
	}
	if msg.Type != tea.KeyRunes || m.entry != nil {
		return m.press(msg)
	}
	var cmds []tea.Cmd
	for _, r := range msg.Runes {
		if cmds = append(cmds, m.press(tea.KeyMsg{Type: tea.KeyRunes, Runes: []rune{r}})); m.dialog != nil {
			break
		}
	}
	return tea.Batch(cmds...)
}

func (m *model) press(key tea.KeyMsg) tea.Cmd {
	m.notice = notice{}
	m.log.aim(m) // an earlier key of the same burst may have chosen another log
	switch {
	case m.entry != nil:
		return m.edit(key)
	case m.dialog != nil:
		return m.answerDialog(key.String())
	}
	b, found := lookUp(bindingsIn(m.view), key.String())
	if !found {
		return nil
	}
	if reason := b.refusal(m); reason != "" {
		m.complain(reason)
		return nil
	}
	m.moot = b.unless // what would refuse the key also ends the question that it asks
	return b.do(m, key.String())
}

func lookUp(bindings []binding, key string) (binding, bool) {
	for _, b := range bindings {
		if slices.Contains(strings.Fields(b.keys), key) {
			return b, true
		}
	}
	return binding{}, false
}

// binding is one row of the key table, which feeds dispatch, hints, help and docs/keys.md.
type binding struct {
	keys    string // as Bubble Tea names them, with spaces between
	in      viewID
	hint    string // its name in the bottom line
	help    string
	do      action
	unless  func(*model) string // why the key does nothing now; may be nil
	command string              // what does the same without the screen
}

type action func(m *model, key string) tea.Cmd

func does(f func(*model)) action {
	return func(m *model, _ string) tea.Cmd {
		f(m)
		return nil
	}
}

func starts(f change) action { return func(m *model, _ string) tea.Cmd { return f(m) } }

func (b binding) refusal(m *model) string {
	if b.unless == nil {
		return ""
	}
	return b.unless(m)
}

func (b binding) names() []string {
	names := strings.Fields(b.keys)
	for i := range names {
		names[i] = keyName(names[i])
	}
	return names
}

func bindingsIn(id viewID) []binding {
	var found []binding
	for _, group := range keyTable() {
		for _, b := range group.bindings {
			if b.in&id != 0 {
				found = append(found, b)
			}
		}
	}
	return found
}

func keyName(key string) string {
	if letter, ok := strings.CutPrefix(key, "ctrl+"); ok {
		return "Ctrl-" + strings.ToUpper(letter)
	}
	return cmp.Or(map[string]string{
		"up": "↑", "down": "↓", "left": "←", "right": "→", "pgup": "PgUp", "pgdown": "PgDn", "home": "Home", "end": "End",
		"enter": "Enter", "esc": "Esc", "tab": "Tab", "shift+tab": "Shift-Tab",
	}[key], key)
}

func toggles(setting func(*model) *bool) action {
	return does(func(m *model) { *setting(m) = !*setting(m) })
}
