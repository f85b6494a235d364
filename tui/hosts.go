package tui

import (
	"cmp"
	"fmt"
	"slices"

	"ranktop/supervisor/control"
	"ranktop/supervisor/snapshot"
)

type host = snapshot.Host

// hostList is a row per host, with more of the selected one below.
type hostList struct {
	selected  string
	top, page int
}

func (h *hostList) cursor(m *model) int {
	return max(slices.IndexFunc(m.run.Hosts, func(host host) bool { return host.Name == h.selected }), 0)
}

func (m *model) host() *host {
	if len(m.run.Hosts) == 0 {
		return nil
	}
	return &m.run.Hosts[m.hosts.cursor(m)]
}

func (h *hostList) move(m *model, by motion) {
	if hosts := m.run.Hosts; len(hosts) > 0 {
		h.selected = hosts[by.from(h.cursor(m), h.page, len(hosts))].Name
	}
}

func (m *model) askBlacklist() {
	name := m.host().Name
	detail, verb := "It gets no rank until it is taken back.", "blacklist"
	if n := len(m.run.onHost[name]); n > 0 {
		detail, verb = "It runs "+plural(n, "rank")+", so the whole job restarts on the other hosts. "+detail, "blacklist and restart"
	}
	m.confirm("Blacklist "+name+"?", detail, verb,
		request(control.Request{Op: control.Blacklist, Host: name}, "Blacklisted "+name+"."))
}

func (m *model) askReadmit() {
	name := m.host().Name
	m.confirm("Take "+name+" back?", "It can be given ranks again from the next restart.", "take it back",
		request(control.Request{Op: control.Readmit, Host: name}, "Took "+name+" back."))
}

func (h *hostList) draw(m *model, height int) []string {
	hosts := m.run.Hosts
	if len(hosts) == 0 {
		return []string{faint.on("  No host so far.")}
	}
	h.page = min(len(hosts), max(height*3/5-1, min(height-1, 4), 1))
	lines := fitColumns(hostColumns(m), m.width).list(hosts, h.cursor(m), &h.top, h.page, m.width)
	if len(hosts) < height/3 {
		lines = append(lines, "")
	}
	selected, s := m.host(), &sheet{width: m.width}
	s.add("state", dotted(hostState(*selected), bare(selected.Detail), m.timeLeft(selected.Deadline)))
	s.add("link", dotted(linkCell(*selected), labelled("agent pid", nonZero(selected.AgentPID))))
	if selected.Unconfirmed {
		s.add("leftovers", yellow.on("It never confirmed that its processes are gone; `ranktop clean` checks."))
	}
	s.add("address", dotted(bare(selected.Address), faint.on(bare(selected.AddressReason))))
	s.add("runs", cmp.Or(bare(m.run.Roles.Label(m.run.onHost[selected.Name]...)), "nothing"))
	s.add("slots", nonZero(selected.Slots))
	s.add("GPUs", each(selected.GPUs, gpuLine)...)
	place := faint.on(fmt.Sprintf("%d of %d", h.cursor(m)+1, len(hosts)))
	return append(append(lines, rule(bold.on(bare(selected.Name)), place, m.width)), s.lines...)
}

func hostColumns(m *model) []column[host] {
	nameWidth, stateWidth, hasGPUs := 1, 1, false
	for _, h := range m.run.Hosts {
		nameWidth, stateWidth, hasGPUs = max(nameWidth, len(h.Name)), max(stateWidth, len(h.State)), hasGPUs || len(h.GPUs) > 0
	}
	const meterWidth = 8
	meter := func(used, total float64) string {
		if total <= 0 {
			return ""
		}
		return bar(used/total, meterWidth, map[bool]style{false: green, true: yellow}[used > 0.9*total])
	}
	return []column[host]{
		{title: "HOST", width: min(nameWidth, 24), cell: func(h host) string { return bold.on(bare(h.Name)) }},
		{title: "STATE", width: stateWidth, cell: hostState},
		{title: "RANKS", width: 5, need: 1, right: true, cell: func(h host) string { return nonZero(len(m.run.onHost[h.Name])) }},
		{title: "LINK", width: 7, need: 2, right: true, cell: linkCell},
		{title: "LOAD", width: 9, need: 3, right: true, cell: ifSampled(func(h host) string { return fmt.Sprintf("%.1f", h.Load) + faint.on("/"+number(h.Cores)) })},
		{width: meterWidth, need: 7, cell: ifSampled(func(h host) string { return meter(h.Load, float64(h.Cores)) })},
		{title: "MEMORY", width: 10, need: 4, right: true, cell: ifSampled(func(h host) string { return usedOf(h.MemoryUsed, h.MemoryTotal) })},
		{width: meterWidth, need: 8, cell: ifSampled(func(h host) string { return meter(float64(h.MemoryUsed), float64(h.MemoryTotal)) })},
		{title: "GPUS", width: widthIf(hasGPUs, 9), need: 5, right: true, cell: ifSampled(func(h host) string {
			if len(h.GPUs) == 0 {
				return ""
			}
			return fmt.Sprintf("%d at %d%%", len(h.GPUs), gpuUse(h.GPUs))
		})},
		{title: "NOTE", width: 14, need: 6, grows: true, cell: func(h host) string { return dotted(m.timeLeft(h.Deadline), faint.on(bare(h.Detail))) }},
	}
}

func hostState(h host) string { return stateStyle(string(h.State)).on(bare(string(h.State))) }

// ifSampled leaves a cell blank for a host that has told its size, but not yet its use, or no longer does.
func ifSampled(cell func(host) string) func(host) string {
	return func(h host) string {
		if h.MemoryUsed == 0 || unreachable(h) {
			return ""
		}
		return cell(h)
	}
}

func unreachable(h host) bool { return h.State == snapshot.HostSilent || h.State == snapshot.HostLost }

// linkCell is the link's round trip.
func linkCell(h host) string {
	switch ms := h.RoundTripSeconds * 1000; {
	case !h.Remote:
		return "local"
	case ms <= 0 || unreachable(h):
		return ""
	case ms < 10:
		return fmt.Sprintf("%.1f ms", ms)
	default:
		return fmt.Sprintf("%.0f ms", ms)
	}
}
