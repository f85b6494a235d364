package supervisor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"ranktop/procs/shipping"
	"ranktop/procs/wire"
	"ranktop/supervisor/policy"
	"ranktop/supervisor/snapshot"
)

// uploadsAtOnce is small so that most hosts with a shared home find the content there.
const uploadsAtOnce = 4

// freight is what a run ships, and where it has gone.
type freight struct {
	cargo *shipping.Cargo // only one arranger at a time uses it

	mu      sync.Mutex
	folders map[int]shippedFolder // by machine
}

// shippedFolder is a host's working folder.
type shippedFolder struct {
	wire.Shipped
	named  bool
	closed bool
}

func (f *freight) note(machine int, folder shippedFolder) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.folders == nil {
		f.folders = map[int]shippedFolder{}
	}
	f.folders[machine] = folder
}

// shipment is what one agent has been given.
type shipment struct {
	entries []wire.Entry
	folder  string
}

// runFolder names the working folder that hosts make for a run.
func runFolder(name, id string) string { return name + "-" + id[:min(len(id), 8)] }

func (h *hostLink) shipTo() wire.Workdir {
	return wire.Workdir{Run: runFolder(h.Plan.FirstName, h.Plan.ID), Named: wire.Exact(h.Plan.NamedFolder(h.machine))}
}

// workdir returns the folder in which the host's workers run.
func (h *hostLink) workdir() string {
	return cmp.Or(h.shipment.folder, h.Plan.NamedFolder(h.machine), h.Plan.Folder)
}

// ship gives each host the files as they are now, so all ranks of an attempt have the same.
func (a *arranger) ship(ctx context.Context) {
	lead := a.hosts[a.lead]
	freight := &lead.arranging.freight
	a.onEach(ctx, func(_ context.Context, h *hostLink) error {
		h.tell("reading the files to ship")
		return nil
	})
	cargo, err := a.Plan.Cargo()
	if err == nil {
		err = cargo.Hash(ctx, freight.cargo)
	}
	if err == nil {
		freight.cargo = cargo
	} else if freight.cargo != nil {
		a.notes, err = append(a.notes, fmt.Sprintf("%v; going on with the files of the last attempt", err)), nil
	}

	turns, delivered, sent := make(chan struct{}, uploadsAtOnce), 0, int64(0)
	a.onEach(ctx, func(ctx context.Context, h *hostLink) error {
		defer h.tell("")
		if err != nil || h.shipment.folder != "" && slices.Equal(h.shipment.entries, freight.cargo.Entries) {
			return err
		}
		warnings, size, err := h.deliver(ctx, freight.cargo, turns)
		if err != nil {
			return wire.Failure{Text: "cannot ship the files: " + err.Error()}
		}
		a.warn(h.machine, warnings)
		a.mu.Lock()
		defer a.mu.Unlock()
		delivered, sent = delivered+1, sent+size
		return nil
	})
	if delivered > 0 && len(a.faults) == 0 {
		files, size := freight.cargo.Size()
		lead.inbox.Put(policy.Noted{Level: snapshot.Info, Text: fmt.Sprintf("shipped %s (%s) to %s, sending %s; the working folder is %s",
			english.Plural(files, "file", ""), humanize.IBytes(uint64(size)), english.Plural(delivered, "host", ""), humanize.IBytes(uint64(sent)), lead.workdir())})
	}
}

// tell shows what the host is busy with.
func (h *hostLink) tell(news string) { h.post(policy.HostNews{Host: h.machine, Text: news}) }

func (h *hostLink) deliver(ctx context.Context, cargo *shipping.Cargo, turns chan struct{}) (warnings []string, sent int64, err error) {
	h.tell("shipping files")
	told, where := int64(0), h.shipTo()
	shipped, sent, err := cargo.Deliver(ctx, shipping.Delivery{
		Workdir: where, Turns: turns,
		Ask: func(ctx context.Context, step wire.Ship) (wire.Shipped, error) {
			return wire.Ask[wire.Shipped](ctx, h.link, step)
		},
		Progress: func(sent, total int64) {
			if percent := 100 * sent / total; percent != told {
				told = percent
				h.tell(fmt.Sprintf("shipping files, %d%% of %s", percent, humanize.IBytes(uint64(total))))
			}
		},
	})
	if err == nil {
		h.shipment.entries, h.shipment.folder = cargo.Entries, string(shipped.Folder)
		h.arranging.freight.note(h.machine, shippedFolder{Shipped: shipped, named: where.Named != ""})
	}
	return shipped.Warnings, sent, err
}

// closeWorkdir is called before the agent is let go. A host that this run has
// not used may still have a folder from before the run was started again.
func (h *hostLink) closeWorkdir() {
	if h.machine == hookHost || len(h.Plan.Files) == 0 {
		return
	}
	where := h.shipTo()
	if closed, err := wire.Ask[wire.Shipped](h.ctx, h.link, wire.Ship{Workdir: where, Close: true}); err == nil && where.Named == "" {
		h.arranging.freight.note(h.machine, shippedFolder{Shipped: closed, closed: true})
	}
}

// kept says where workers have left files of their own.
func (d *driver) kept() []string {
	freight := &d.arranging.freight
	freight.mu.Lock()
	defer freight.mu.Unlock()
	return keptSentences(freight.folders, func(machine int) string { return d.Plan.Machines[machine].Label() })
}

// mayHold starts the sentence about folders that could not be looked at.
const mayHold = "workers may have left files in "

// keptSentences has one sentence for all hosts whose folders have the same path and fate.
func keptSentences(folders map[int]shippedFolder, label func(machine int) string) []string {
	hosts, written := map[string][]string{}, map[string][]string{}
	for _, machine := range slices.Sorted(maps.Keys(folders)) {
		folder, lead := folders[machine], "workers left files in "
		switch {
		case folder.named:
			lead = "the shipped files, and what workers wrote beside them, stay in "
		case !folder.closed:
			lead = mayHold
		case len(folder.Written) == 0:
			continue
		}
		lead += string(folder.Folder)
		hosts[lead], written[lead] = append(hosts[lead], label(machine)), append(written[lead], folder.Written...)
	}
	var sentences []string
	for _, lead := range slices.Sorted(maps.Keys(hosts)) {
		sentence := lead + " on " + strings.Join(hosts[lead], ", ")
		if paths := slices.Compact(slices.Sorted(slices.Values(written[lead]))); len(paths) > 0 {
			sentence += ": " + shipping.Few(paths)
		}
		sentences = append(sentences, sentence)
	}
	return sentences
}
