package diagnose

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"ranktop/procs/inspect"
	"ranktop/supervisor/snapshot"
)

// branch is a line that some workers' stacks share, along with all above it.
type branch struct {
	text     string
	ids      []int
	children []*branch
	byText   map[string]*branch
}

// Stacks merges the stacks of all workers into a tree, outermost call first.
// Where it forks, the smallest party comes first. Main threads make one tree,
// and other threads and children that run the user's code a second. The lines
// hold no control characters.
func Stacks(roles snapshot.Roles, workers []Worker) []string {
	var mains, helpers branch
	for _, w := range workers {
		var all []spot
		if w.Observation != nil {
			all = spots(w.Observation)
		}
		switch {
		case w.Exited:
			mains.add(w.ID, []string{fmt.Sprintf("[exited with code %d]", w.ExitCode)})
		case len(all) == 0:
			mains.add(w.ID, []string{"[not observed]"})
		default:
			c := follow(all)
			mains.add(w.ID, c.lines())
			for _, s := range all {
				if s.stack().hasUser() && !slices.Contains(c, s) {
					helpers.add(w.ID, append([]string{s.heading()}, s.lines()...))
				}
			}
		}
	}
	lines := mains.render(roles, nil)
	if helpers.ids != nil {
		lines = helpers.render(roles, append(lines, "", "other threads and children"))
	}
	return lines
}

func (c chain) lines() []string {
	lines := c[0].lines()
	for _, s := range c[1:] {
		lines = append(append(lines, s.heading()), s.lines()...)
	}
	return lines
}

func (s spot) heading() string {
	if s.main() {
		return "→ child " + s.process.Command
	}
	return "→ thread"
}

// lines gives a thread's user frames, a line for each run of library frames, and its state.
func (s spot) lines() []string {
	var lines []string
	frames := s.stack()
	place := frames.place()
	shown := func(f inspect.Frame) bool { return f.User || f == place }
	for len(frames) > 0 {
		last := len(frames) - 1
		if f := frames[last]; shown(f) {
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s  %s  %s", f.Function, fileLine(f), f.Source)))
			frames = frames[:last]
			continue
		}
		from := last
		for from > 0 && !shown(frames[from-1]) {
			from--
		}
		if lines != nil || from == 0 { // how a thread or module is started is of no interest
			lines = append(lines, folded(frames[from:]))
		}
		frames = frames[:from]
	}
	// Ports and pipes differ from rank to rank, and would split equal stacks.
	state := describe(s.thread, strings.HasPrefix(s.thread.Wait.Target, "/"))
	if s.collective() != "" || s.training() {
		state = "waiting for other ranks"
	}
	lines = append(lines, "["+state+"]")
	if _, remedy, ok := strings.Cut(s.process.Denied, ": "); ok {
		lines = append(lines, "[no stack: "+remedy+"]")
	}
	return lines
}

// folded names a run of library frames by its entry and its package.
func folded(run stack) string {
	entry := run.call()
	_, installed, _ := strings.Cut(entry.File, "-packages/")
	library, _, _ := strings.Cut(installed, "/")
	if entry.File == "" {
		return "… " + entry.Function
	}
	return fmt.Sprintf("… %s (%s)", entry.Function, cmp.Or(library, path.Base(entry.File)))
}

func (b *branch) add(id int, lines []string) {
	for i := 0; ; i++ {
		if len(b.ids) == 0 || b.ids[len(b.ids)-1] != id {
			b.ids = append(b.ids, id)
		}
		if i == len(lines) {
			return
		}
		child := b.byText[lines[i]]
		if child == nil {
			if b.byText == nil {
				b.byText = map[string]*branch{}
			}
			child = &branch{text: printable(lines[i])}
			b.byText[lines[i]], b.children = child, append(b.children, child)
		}
		b = child
	}
}

func (b *branch) render(roles snapshot.Roles, lines []string) []string {
	if b.ids == nil {
		return lines
	}
	return b.renderBelow(roles, append(lines, roles.Label(b.ids...)), "  ")
}

func (b *branch) renderBelow(roles snapshot.Roles, lines []string, indent string) []string {
	const mostBranches = 32
	for len(b.children) == 1 {
		b = b.children[0]
		lines = append(lines, indent+b.text)
	}
	children := b.children
	slices.SortStableFunc(children, func(a, b *branch) int { return len(a.ids) - len(b.ids) })
	for i, child := range children {
		fork, inner := "├─ ", "│  "
		switch {
		case i == len(children)-1:
			fork, inner = "└─ ", "   "
		case i == mostBranches:
			lines = append(lines, fmt.Sprintf("%s%sand %d more", indent, fork, len(children)-1-mostBranches))
			continue
		case i > mostBranches:
			continue
		}
		lines = append(lines, indent+fork+roles.Label(child.ids...), indent+inner+child.text)
		lines = child.renderBelow(roles, lines, indent+inner)
	}
	return lines
}
