package tui

// sheet collects labelled facts.
type sheet struct {
	width int
	lines []string
}

// add lists the values that are not empty. They are safe to show already.
func (s *sheet) add(label string, values ...string) {
	const labelWidth = 13
	for _, value := range values {
		if value != "" {
			s.lines, label = append(s.lines, wrap("  "+faint.on(fit(label, labelWidth)), value, s.width-1)...), ""
		}
	}
}

func (s *sheet) gap() {
	if len(s.lines) > 0 && s.lines[len(s.lines)-1] != "" {
		s.lines = append(s.lines, "")
	}
}

func (s *sheet) section(title string, lines []string) {
	if len(lines) > 0 {
		s.gap()
		s.lines = append(append(s.lines, rule(title, "", s.width)), lines...)
	}
}
