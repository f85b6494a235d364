package supervisor

import (
	"context"
	"errors"
	"time"

	"ranktop/procs/wire"
	"ranktop/supervisor/control"
	"ranktop/supervisor/launch"
	"ranktop/supervisor/snapshot"
	"ranktop/tracker"
)

type watch struct{ waits map[int]tracker.Wait }

func (w *watch) begin(*launch.Layout)               {}
func (w *watch) read(time.Time, int, wire.Readings) {}
func (d *driver) diagnose(time.Time)                {}
func (d *driver) saveStacks()                       {}

func (d *driver) stacks(bool) inquiry {
	return func(context.Context) (control.Reply, error) { return control.Reply{}, nil }
}

// ExamineForeign waits for the diagnosis.
func ExamineForeign(context.Context, int, bool, func(string)) (*snapshot.Run, []string, error) {
	return nil, nil, errors.New("stacks cannot be read yet")
}
