// Package doctor judges whether hosts are fit for a job. It is pure: what was
// found on them goes in, and a table and advice come out.
package doctor

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"ranktop/procs/inspect/gpu"
	"ranktop/procs/wire"
)

// Host is what was found on one host. With a LoginProblem, the rest is unset.
type Host struct {
	Name         string
	Local        bool
	LoginProblem string
	Welcome      wire.Welcome
	wire.CheckedUp
	// Skew is how far its clock is ahead, give or take RoundTrip.
	Skew, RoundTrip time.Duration
	// Shipping is the bytes that --file would bring.
	Shipping int64
	// ListenProblem says why the others had no port to dial.
	ListenProblem string
	Routes        []Route
}

// Route is one host's try to dial another.
type Route struct{ To, Problem string }

// Finding is a problem, with what to do about it.
type Finding struct {
	// Failed says that a run would fail. Other findings are warnings.
	Failed bool
	Hosts  []string
	Text   string
}

// Report is the judgement of all hosts.
type Report struct {
	// Rows are a heading and one row for each host.
	Rows [][]string
	// Findings has the failures last, nearest to the prompt.
	Findings []Finding
}

// Failed reports whether any check has.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Failed })
}

// Judge checks the hosts. Unless the programs are needed, their lack is only a warning.
func Judge(hosts []Host, programsNeeded bool) *Report {
	r := &Report{Rows: [][]string{{"HOST", "LOGIN", "PROGRAM", "FOLDER", "DISK", "SHM", "CLOCK", "GPUS", "REACHES"}}}
	usual := usualVersions(hosts)
	for _, host := range hosts {
		e := &exam{Host: host, report: r}
		row := make([]string, len(r.Rows[0]))
		if host.LoginProblem != "" {
			copy(row, []string{host.Name, e.fail("", host.LoginProblem)})
		} else {
			row = []string{host.Name, e.login(), e.programs(usual, programsNeeded), e.folder(), e.disk(), e.sharedMemory(), e.clock(), e.gpus(), e.reach()}
		}
		r.Rows = append(r.Rows, row)
	}
	slices.SortStableFunc(r.Findings, func(a, b Finding) int {
		rank := map[bool]int{true: 1}
		return cmp.Compare(rank[a.Failed], rank[b.Failed])
	})
	return r
}

// exam has a method for each column, which notes any finding and returns the cell.
type exam struct {
	Host
	report *Report
}

// find says once what several hosts have in common.
func (e *exam) find(failed bool, cell, text string) string {
	findings := &e.report.Findings
	if i := slices.IndexFunc(*findings, func(f Finding) bool { return f.Text == text }); i >= 0 {
		(*findings)[i].Hosts = append((*findings)[i].Hosts, e.Name)
	} else {
		*findings = append(*findings, Finding{Failed: failed, Hosts: []string{e.Name}, Text: text})
	}
	return strings.TrimSpace(map[bool]string{true: "FAIL ", false: "WARN "}[failed] + cell)
}

func (e *exam) fail(cell, text string) string { return e.find(true, cell, text) }
func (e *exam) warn(cell, text string) string { return e.find(false, cell, text) }

func (e *exam) login() string {
	cell := map[bool]string{true: "local", false: "ok"}[e.Local]
	for _, warning := range e.Welcome.Warnings {
		cell = e.warn("", warning)
	}
	return cell
}

// version is a program as a host has it.
type version struct{ text, host string }

// usualVersions finds the version that most hosts have of each program. Hosts
// may have different paths for one, so they are matched by their order.
func usualVersions(hosts []Host) map[int]version {
	usual, votes := map[int]version{}, map[int]map[string]int{}
	for _, host := range hosts {
		for i, program := range host.Programs {
			if votes[i] == nil {
				votes[i] = map[string]int{}
			}
			if program.Version == "" {
				continue
			}
			if votes[i][program.Version]++; votes[i][program.Version] > votes[i][usual[i].text] {
				usual[i] = version{program.Version, host.Name}
			}
		}
	}
	return usual
}

func (e *exam) programs(usual map[int]version, needed bool) string {
	var cells []string
	for i, program := range e.Programs {
		cell := strings.TrimSpace(path.Base(program.Name) + " " + program.Version)
		switch {
		case program.Problem != "":
			cell = e.find(needed, cell, program.Problem+"; put it there, activate an environment that all hosts have, or ship it with --file")
		case program.Version != "" && program.Version != usual[i].text:
			cell = e.warn(cell, fmt.Sprintf("%s is %s, but %s on %s; give all hosts the same", program.Name, program.Version, usual[i].text, usual[i].host))
		}
		cells = append(cells, cell)
	}
	return strings.Join(cells, "; ")
}

func (e *exam) folder() string {
	switch {
	case e.FolderProblem != "":
		return e.fail("", e.FolderProblem)
	case !e.Writable:
		return e.warn("read-only", fmt.Sprintf("workers cannot write to %s; change its permissions, or name another folder with --workdir", e.Folder))
	}
	return "ok"
}

const (
	fullDisk = 1 << 20
	lowDisk  = 1 << 30
	// lowSharedMemory takes in the 64 MiB that containers get by default.
	lowSharedMemory = 256 << 20
	maxSkew         = 2 * time.Second
)

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func (e *exam) disk() string {
	cell := size(e.DiskFree)
	advice := fmt.Sprintf("the disk of %s has %s free; delete files there, or name another folder with --workdir", e.Folder, cell)
	switch {
	case e.DiskFree < 0:
		return ""
	case e.Writable && e.DiskFree < fullDisk+e.Shipping:
		return e.fail(cell, advice)
	case e.Writable && e.DiskFree < lowDisk+e.Shipping:
		return e.warn(cell, advice)
	}
	return cell
}

func (e *exam) sharedMemory() string {
	cell := size(e.SharedMemoryFree)
	switch {
	case e.SharedMemoryFree < 0:
		return ""
	case e.SharedMemoryFree < lowSharedMemory:
		return e.warn(cell, "/dev/shm has "+cell+" free, and data loaders and NCCL fail when it fills; clear it, or give a container more with --shm-size")
	}
	return cell
}

func (e *exam) clock() string {
	if e.Skew.Abs() <= maxSkew+e.RoundTrip {
		return "ok"
	}
	skew := e.Skew.Round(time.Second)
	side := map[bool]string{true: "ahead", false: "behind"}[skew > 0]
	cell := fmt.Sprintf("%s %s", skew.Abs(), side)
	return e.warn(cell, "its clock is "+cell+", which misleads whatever compares the times of files; set it with `timedatectl set-ntp true`")
}

func (e *exam) gpus() string {
	devices := e.Welcome.GPUs
	if len(devices) == 0 {
		return "none"
	}
	var held []string
	for _, device := range devices {
		if device.Held() {
			held = append(held, holders(device))
		}
	}
	if len(held) == 0 {
		return fmt.Sprintf("%d free", len(devices))
	}
	return e.warn(fmt.Sprintf("%d of %d free", len(devices)-len(held), len(devices)), strings.Join(held, ", ")+"; choose others with --gpus or --exclude")
}

func holders(device gpu.Device) string {
	var who []string
	for _, holder := range device.Processes {
		who = append(who, fmt.Sprintf("pid %d of %s (%s)", holder.PID, cmp.Or(holder.User, "a hidden user"), size(holder.Memory)))
	}
	hidden := fmt.Sprintf("a hidden process (%s)", size(device.MemoryUsed))
	return fmt.Sprintf("GPU %d is held by %s", device.Index, cmp.Or(strings.Join(who, " and "), hidden))
}

func (e *exam) reach() string {
	if e.ListenProblem != "" {
		return e.fail("", e.ListenProblem)
	}
	var unreached []string
	for _, route := range e.Routes {
		if route.Problem != "" {
			unreached = append(unreached, route.To)
			e.fail("", fmt.Sprintf("cannot reach %s at %s; let the hosts reach each other through their firewalls, or give %[1]s another address= in the host list", route.To, route.Problem))
		}
	}
	switch {
	case len(e.Routes) == 0:
		return ""
	case len(unreached) == 0:
		return "all"
	case len(unreached) > 3:
		return fmt.Sprintf("FAIL %d of %d", len(e.Routes)-len(unreached), len(e.Routes))
	}
	slices.Sort(unreached)
	return "FAIL not " + strings.Join(unreached, ",")
}
