package tui

import (
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"regexp"
	"strings"
	"sync"

	tea "github.com/charmbracelet/bubbletea"

	"ranktop/supervisor/control"
	"ranktop/supervisor/runs"
)

// maxStackBytes is far above the merged tree of any real job.
const maxStackBytes = 1 << 20

// readStacks asks once for each opening of a view, since it makes every host look at its workers.
func (m *model) readStacks() tea.Cmd {
	folder, native := m.folder, m.native
	subject := 2*m.run.Attempt + oneIf(native) // an answer without native stacks may be on its way
	return m.stacked.renew(m, subject, math.MaxInt64, func() (control.Reply, error) {
		reply, err := control.Do(folder, control.Request{Op: control.Stacks, Worker: control.AllWorkers, Native: native})
		if errors.Is(err, control.ErrEnded) {
			reply.Stacks, err = savedStacks(folder)
		}
		return reply, err
	})
}

func savedStacks(folder runs.Folder) ([]string, error) {
	file, err := os.Open(folder.Path(runs.StacksFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the run has ended, and no stacks were saved")
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxStackBytes))
	return strings.Split(strings.TrimRight(string(text), "\n"), "\n"), err
}

func (m *model) toggleNative() {
	m.native = !m.native
	m.visit(stacksView)
}

func writeStacks(m *model) (string, []string) {
	var age, native string
	switch {
	case m.stacked.asking:
		age = yellow.on("reading")
	case !m.over():
		age = faint.on("read " + span(m.now.Sub(m.stacked.at)) + " ago")
	}
	if m.native {
		native = "native programs too"
	}
	return dotted(bold.on("stacks of all ranks"), native, age), m.stackLines()
}

func (m *model) stackLines() []string {
	if err := m.stacked.err; err != nil {
		return wrap("  ", yellow.on(bare(err.Error())), m.width)
	}
	return each(m.stacked.reply.Stacks, func(line string) string {
		line = bare(line)
		text := strings.TrimLeft(line, " │├└─")
		branches := strings.TrimSuffix(line, text)
		switch {
		case branches == "" || strings.Contains(branches, "─"): // whose stack follows
			text = bold.on(text)
		case strings.HasPrefix(text, "…"): // a library's frames
			text = faint.on(text)
		case strings.HasPrefix(text, "["): // what the thread waits for
			text = yellow.on(text)
		default:
			text = withPlaces(text)
		}
		return "  " + faint.on(branches) + text
	})
}

var placePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w./-]+\.[A-Za-z]\w*:\d+`) })

// withPlaces picks out each "file.py:41" of a text.
func withPlaces(text string) string { return placePattern().ReplaceAllStringFunc(text, accent.on) }
