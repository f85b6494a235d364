package supervisor

import (
	"cmp"
	"context"
)

// workdir returns the folder in which the host's workers run.
func (h *hostLink) workdir(context.Context) (string, error) {
	return cmp.Or(h.Plan.Machines[h.machine].Workdir, h.Plan.Folder), nil
}

type shipment struct{}

// closeWorkdir is called before the agent is let go.
func (h *hostLink) closeWorkdir() {}

// kept says where workers have left files of their own.
func (d *driver) kept() []string { return nil }
