package tui

import "ranktop/supervisor/snapshot"

// oddity is how much a worker stands out from the others.
type oddity int

const (
	ordinary oddity = iota
	behind
	diverged
	down
	blamed
)

func (d *digest) oddity(w *worker) oddity {
	switch {
	case d.culprits[w.ID]:
		return blamed
	case w.State == snapshot.Failed || w.State == snapshot.Lost:
		return down
	case len(w.Diverged) > 0:
		return diverged
	case d.lags(w):
		return behind
	}
	return ordinary
}

// lags allows for ranks being read at different moments: two steps, or three seconds' worth.
func (d *digest) lags(w *worker) bool {
	return w.State == snapshot.Running && w.Step != nil && !d.unheard(w) && float64(*d.typical.Step-*w.Step) > max(2, 3*w.Rate)
}

func (d *digest) findOdd() {
	var odd *worker
	most := ordinary
	d.marks = make([]mark, len(d.Workers))
	for i := range d.Workers {
		w := &d.Workers[i]
		o := d.oddity(w)
		d.marks[i] = d.markOf(w, o)
		if o > most || o == behind && most == behind && *w.Step < *odd.Step {
			odd, most = w, o
		}
	}
	if odd == nil {
		return
	}
	d.odd, d.oddReason = odd.ID, d.status(odd)
	switch most {
	case behind:
		d.oddReason = plural(int(*d.typical.Step-*odd.Step), "step") + " behind"
	case diverged:
		d.oddReason = bare(odd.Diverged[0]) + " is not finite"
	}
}
