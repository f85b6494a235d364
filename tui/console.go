package tui

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/cancelreader"
	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"ranktop/supervisor/control"
	"ranktop/supervisor/logs"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
	"ranktop/tui/screentext"
	"ranktop/tui/scrollback"
)

const (
	leaveKey       = 0x1d // Ctrl-]
	consoleBacklog = 20
	consolePoll    = 15 * time.Millisecond
	// A worker has answered piped input, or said its last words, once it has been quiet for consoleQuiet,
	// or, if it has gone back to printing steps, after consoleLinger.
	consoleQuiet  = time.Second
	consoleLinger = 10 * time.Second
)

// errLeft ends a console's goroutines in the ordinary way.
var errLeft = errors.New("left the console")

// Console connects in and out to one worker, until Ctrl-] or the worker's end.
// When in is no terminal, it is sent whole, and Console returns once the worker has fallen quiet.
func Console(folder runs.Folder, worker int, in, out *os.File) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGHUP, syscall.SIGTERM, os.Interrupt)
	defer stop()
	return console(ctx, folder, worker, in, out)
}

type workerConsole struct {
	store   logs.Store
	whose   scrollback.Filter
	in, out *os.File
	screen  *consoleFilter
	printed atomic.Int64 // counts the chunks shown
}

func console(ctx context.Context, folder runs.Folder, id int, in, out *os.File) error {
	var run *snapshot.Run
	err := control.Watch(ctx, folder, func(now *snapshot.Run) bool { // a worker that is about to start is waited for
		run = now
		w := run.Worker(id)
		return ctx.Err() == nil && run.State == snapshot.RunStarting && (w == nil || w.State == snapshot.Pending)
	})
	if err != nil {
		return err
	}
	name, w := bare(run.Roles.Label(id)), run.Worker(id)
	if run.State.Over() {
		return control.ErrEnded
	} else if w == nil || !w.State.Alive() {
		return fmt.Errorf("%s has no process to type into; `ranktop status %s` shows its state", name, folder.Name())
	}
	c := &workerConsole{store: logs.Store{Folder: folder, Roles: run.Roles}, whose: scrollback.Filter{Worker: id, Attempt: w.Attempt}, in: in, out: out}
	c.screen = newConsoleFilter(term.IsTerminal(int(out.Fd())))
	send := c.sendPiped
	if term.IsTerminal(int(in.Fd())) {
		before, err := term.MakeRaw(int(in.Fd()))
		if err != nil {
			return err
		}
		defer term.Restore(int(in.Fd()), before) //nolint:errcheck // fails only when the terminal is gone
		send = c.sendKeys
		c.print(detectDisplay().adapt(reverse.on(" Keys go to "+name+", Ctrl-C too. Ctrl-] leaves. ")) + "\n")
		defer c.print(ansi.ResetStyle + "\n")
	}
	next, err := c.printBacklog()
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return send(ctx) })
	group.Go(func() error { return c.followOutput(ctx, next) })
	group.Go(func() error { return c.awaitEnd(ctx) })
	if err := group.Wait(); !errors.Is(err, errLeft) && !errors.Is(err, context.Canceled) && !errors.Is(err, control.ErrEnded) {
		return err
	}
	return nil
}

func (c *workerConsole) print(text string) {
	_, _ = c.out.Write(c.screen.clean([]byte(text))) // followOutput reports a broken output
}

func (c *workerConsole) printBacklog() (next int, err error) {
	lines, next, err := scrollback.Tail(c.store, c.whose, consoleBacklog)
	for i, line := range lines {
		if c.print(screentext.Coloured(line.Text)); !line.Open || i < len(lines)-1 {
			c.print("\n")
		}
	}
	return next, err
}

// followOutput reads once more after ctx ends, for a worker's last words.
func (c *workerConsole) followOutput(ctx context.Context, next int) error {
	const mostChunks = 1 << 16
	reader := logs.NewReader(c.store)
	defer reader.Close()
	var data []byte
	for last := false; !last; {
		select {
		case <-ctx.Done():
			last = true
		case <-time.After(consolePoll):
		}
		chunks, err := reader.Chunks(next, mostChunks)
		if err != nil {
			return err
		}
		next += len(chunks)
		for _, chunk := range c.newest(chunks) {
			if data, err = reader.Data(chunk, data); err == nil {
				_, err = c.out.Write(c.screen.clean(data))
			}
			if c.printed.Add(1); err != nil {
				return err
			}
		}
	}
	return nil
}

// newest picks the worker's chunks. A screen skips what a flood would make it fall behind on; a file gets all.
func (c *workerConsole) newest(chunks []logs.Chunk) []logs.Chunk {
	const mostBytes = 1 << 20
	var own []logs.Chunk
	size := 0
	for _, chunk := range chunks {
		if chunk.Worker == c.whose.Worker && chunk.Attempt == c.whose.Attempt {
			own, size = append(own, chunk), size+chunk.Size
		}
	}
	for c.screen.terminal && size > mostBytes {
		own, size = own[1:], size-own[0].Size
	}
	return own
}

func (c *workerConsole) awaitEnd(ctx context.Context) error {
	over := false
	err := control.Watch(ctx, c.store.Folder, func(run *snapshot.Run) bool {
		w := run.Worker(c.whose.Worker)
		over = run.State.Over()
		return ctx.Err() == nil && w != nil && w.State.Alive() && w.Attempt == c.whose.Attempt
	})
	if err == nil && !over { // news of an exit overtakes output; a run ends only once all is stored
		c.awaitQuiet(ctx)
	}
	return cmp.Or(err, errLeft)
}

func (c *workerConsole) send(data []byte) error {
	request := control.Request{Op: control.Input, Worker: c.whose.Worker, Data: data}
	if columns, rows, err := term.GetSize(int(c.out.Fd())); err == nil {
		request.Rows, request.Columns = rows, columns
	}
	_, err := control.Do(c.store.Folder, request)
	return err
}

// sendKeys leaves no read pending, which would steal a key from whatever has the terminal next.
func (c *workerConsole) sendKeys(ctx context.Context) error {
	described, err := control.Do(c.store.Folder, control.Request{Op: control.Describe, Worker: c.whose.Worker})
	if err != nil {
		return err
	}
	editor, echoes := &lineEditor{}, newConsoleFilter(c.screen.terminal)
	keys, err := cancelreader.NewReader(c.in)
	if err != nil {
		return err
	}
	defer keys.Close()
	defer context.AfterFunc(ctx, func() { keys.Cancel() })()
	buffer := make([]byte, 4096)
	for {
		n, readErr := keys.Read(buffer)
		typed, _, leaving := bytes.Cut(buffer[:n], []byte{leaveKey})
		if !described.Details.Terminal {
			var echo string
			echo, typed = editor.feed(typed)
			_, _ = c.out.Write(echoes.clean([]byte(echo))) // followOutput reports a broken output
		}
		if len(typed) > 0 {
			if err := c.send(typed); err != nil {
				return err
			}
		}
		if leaving || readErr != nil {
			return errLeft
		}
	}
}

func (c *workerConsole) Write(data []byte) (int, error) { return len(data), c.send(data) }

func (c *workerConsole) sendPiped(ctx context.Context) error {
	sent := make(chan error, 1)
	go func() {
		_, err := io.Copy(c, c.in)
		sent <- err
	}()
	select {
	case <-ctx.Done():
		return nil
	case err := <-sent:
		if err != nil {
			return err
		}
	}
	c.awaitQuiet(ctx)
	return errLeft
}

func (c *workerConsole) awaitQuiet(ctx context.Context) {
	for giveUp := time.Now().Add(consoleLinger); time.Now().Before(giveUp); {
		before := c.printed.Load()
		select {
		case <-ctx.Done():
		case <-time.After(consoleQuiet):
		}
		if c.printed.Load() == before || ctx.Err() != nil {
			return
		}
	}
}

func (m *model) openConsole() tea.Cmd {
	ctx, folder, id := m.ctx, m.folder, m.selected
	return lendTerminal(func() error { return console(ctx, folder, id, os.Stdin, os.Stdout) })
}
