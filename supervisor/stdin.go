package supervisor

import (
	"fmt"

	"ranktop/procs/wire"
	"ranktop/supervisor/policy"
	"ranktop/supervisor/snapshot"
)

// offerStdin gives the supervisor's own input to the first worker that is seen
// to wait for some. Until then none is read, so a job that wants none does not
// swallow the rest of the shell loop or script that started it.
func (d *driver) offerStdin(verdict *snapshot.Verdict) {
	if d.Stdin == nil && !d.stdinSpent.Load() || verdict == nil || verdict.Kind != snapshot.Input || len(verdict.Culprits) == 0 {
		return
	}
	id := verdict.Culprits[0].ID
	h, err := d.hostOf(id)
	if err != nil {
		return
	}
	if d.Stdin == nil { // as a second reader of one file would, it finds the end
		h.link.Send(wire.Feed{ID: id})
		return
	}
	stdin := d.Stdin
	d.Stdin = nil
	go func() {
		piece := make([]byte, wire.MaxOutput)
		for fed := false; ; fed = true {
			n, _ := stdin.Read(piece) // an error is its end
			if n == 0 && !fed {
				return // the worker's input stays open for the console
			}
			if !fed {
				d.inbox.Put(policy.Noted{Level: snapshot.Info, Text: fmt.Sprintf("passing standard input on to %s", d.store.Roles.Label(id))})
			}
			if _, err := wire.Ask[wire.Done](h.ctx, h.link, wire.Feed{ID: id, Data: piece[:n]}); err != nil || n == 0 {
				d.stdinSpent.Store(true)
				return
			}
		}
	}()
}
