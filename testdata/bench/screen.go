package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"time"

	"github.com/creack/pty"

	"ranktop/procs/inspect"
)

// What only the table, and only the list of keys, shows.
const (
	tableText = "STATE"
	helpText  = "Finding out"
)

func (b *bench) screen() []experiment {
	only := []tool{ranktop}
	var flooded *terminal
	return []experiment{
		{
			rows:  []row{{"first frame", seconds, []target{atMost(0.1, seconds)}}},
			tools: only, rounds: 7,
			measure: func(tool) ([]float64, error) {
				t, g, err := b.onScreen(8)
				if err != nil {
					return nil, err
				}
				shown, err := t.await(tableText)
				return one(shown.Sub(g.began).Seconds(), err)
			},
		},
		{
			rows:  []row{{"key to screen, 4,096 ranks, 4 of them flooding", seconds, []target{atMost(0.05, seconds)}}},
			tools: only, rounds: 15,
			prepare: func() error {
				t, g, err := b.onScreen(4096)
				if err != nil {
					return err
				}
				flooded = t
				g.gate.Close()
				time.Sleep(settling)
				return nil
			},
			measure: func(tool) ([]float64, error) {
				// The way back draws the table, which is the slower.
				if _, err := flooded.press("?", helpText); err != nil {
					return nil, err
				}
				return one(flooded.press("?", tableText))
			},
		},
		{
			rows:  []row{{"idle TUI with 64 workers: share of one core", share, []target{atMost(0.01, share)}}},
			tools: only, rounds: 1,
			measure: func(tool) ([]float64, error) {
				t, g, err := b.onScreen(64)
				if err != nil {
					return nil, err
				}
				if _, err := t.await(tableText); err != nil {
					return nil, err
				}
				time.Sleep(settling)
				client, alive := inspect.Find(g.pid)
				if !alive {
					return nil, errors.New("the TUI has ended")
				}
				return one(coreShare([]inspect.Process{client}, idleWhile), nil)
			},
		},
	}
}

// terminal is the far end of a TUI's terminal. It notes when the wanted text arrives.
type terminal struct {
	master *os.File

	mu     sync.Mutex
	wanted []byte
	seen   chan time.Time
}

// onScreen starts a run with a TUI, and has the terminal look out for the table.
func (b *bench) onScreen(workers int) (*terminal, *gang, error) {
	master, slave, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer slave.Close()
	b.later(func() { master.Close() })
	if err := pty.Setsize(master, &pty.Winsize{Rows: 50, Cols: 160}); err != nil {
		return nil, nil, err
	}
	t := &terminal{master: master, wanted: []byte(tableText), seen: make(chan time.Time, 1)}
	go t.read()
	g, err := b.assemble(workers, b.in(ranktop, job{command: []string{jobFile("flood.sh")}, perHost: workers}), slave)
	return t, g, err
}

func (t *terminal) read() {
	const overlap = 64 // for text that two reads share
	var recent []byte
	for buffer := make([]byte, 64<<10); ; {
		n, err := t.master.Read(buffer)
		if err != nil {
			return
		}
		recent = append(recent[max(0, len(recent)-overlap):], buffer[:n]...)
		t.mu.Lock()
		if t.wanted != nil && bytes.Contains(recent, t.wanted) {
			t.seen <- time.Now()
			t.wanted, recent = nil, nil
		}
		t.mu.Unlock()
	}
}

func (t *terminal) await(text string) (time.Time, error) {
	select {
	case at := <-t.seen:
		return at, nil
	case <-time.After(patience / 4):
		return time.Time{}, fmt.Errorf("%w: the screen does not show %q", errHung, text)
	}
}

// press returns the seconds from a key, at a random point between two frames, to the text.
func (t *terminal) press(key, text string) (float64, error) {
	time.Sleep(20*time.Millisecond + rand.N(40*time.Millisecond))
	t.mu.Lock()
	t.wanted = []byte(text)
	select {
	case <-t.seen:
	default:
	}
	t.mu.Unlock()
	pressed := time.Now()
	if _, err := t.master.WriteString(key); err != nil {
		return 0, err
	}
	shown, err := t.await(text)
	return shown.Sub(pressed).Seconds(), err
}
