package job

import (
	"fmt"
	"slices"
	"strings"

	"ranktop/procs/preload"
)

// RunsPython reports whether a role's process is Python from its start, with no shell before it.
func (r Role) RunsPython() bool {
	return !IsShell(r.Command) && (IsScript(r.Command) || preload.IsPython(r.Command[0]))
}

// checkPreload wants one role that can be forked. The others start as usual.
func (p *Plan) checkPreload() error {
	p.Preload = slices.Clone(p.Preload)
	for i, name := range p.Preload {
		p.Preload[i] = strings.TrimSpace(name)
		if err := preload.CheckModule(p.Preload[i]); err != nil {
			return fmt.Errorf("--preload: %w", err)
		}
	}
	if len(p.Preload) > 0 && !slices.ContainsFunc(p.Cast, Role.RunsPython) {
		return fmt.Errorf("--preload forks Python, and the command starts with %s; start it with python or a .py file, without shell syntax, or drop --preload", p.Cast[0].Command[0])
	}
	return nil
}
