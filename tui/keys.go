package tui

import (
	"cmp"
	"slices"
	"strings"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/snapshot"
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
	if msg.Type != tea.KeyRunes || msg.Paste {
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
	switch {
	case m.entry != nil:
		return m.edit(key)
	case m.dialog != nil:
		return m.answerDialog(key.String())
	}
	for _, b := range bindingsIn(m.view) {
		if !slices.Contains(strings.Fields(b.keys), key.String()) {
			continue
		}
		if reason := b.refusal(m); reason != "" {
			m.complain(reason)
			return nil
		}
		return b.do(m, key.String())
	}
	return nil
}

// binding is one row of the key table, which feeds dispatch, hints, help and docs/keys.md.
type binding struct {
	keys    string // as Bubble Tea names them, with spaces between
	in      viewID
	hint    string // for the bottom line; empty to stay out of it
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

func keyHint(key, label string) string { return (bold + accent).on(key) + " " + label }

// hints lists the keys that work now, as many as fit beside those for help and leaving.
func (m *model) hints() string {
	const gap = "  "
	line, always := " ", keyHint("?", "help")+gap+keyHint("q", "quit")+" "
	for _, b := range bindingsIn(m.view) {
		if b.hint == "" || b.refusal(m) != "" {
			continue
		}
		if longer := line + keyHint(b.names()[0], b.hint) + gap; widthOf(longer+always) < m.width {
			line = longer
		}
	}
	return spread(line, always, m.width)
}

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
	onHost := slices.ContainsFunc(m.run.Hosts, func(h snapshot.Host) bool { return h.Deadline != nil })
	if m.run.Deadline == nil && !m.run.hasDeadlines && !onHost {
		return "No timeout is running."
	}
	return ended(m)
}
