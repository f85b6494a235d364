// Package corpus reads the jobs of testdata/jobs/hangs with their labels, and
// marks verdicts against them.
package corpus

import (
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	mathrand "math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"ranktop/testdata/need"
)

// World is the number of ranks that every job has.
const World = 4

// Healthy is the kind of a job without a fault.
const Healthy = "healthy"

// NoCulprit is the culprit of a job in which no rank stands out.
const NoCulprit = -1

// sharedModule is what jobs import, and no job itself.
const sharedModule = "team.py"

// Job is a row of truth.tsv.
type Job struct {
	Name    string
	Runtime string
	Kind    string
	Culprit int
	Lines   []int // any of them is right
}

// Load returns the jobs with these names, or all. Where a job lets the culprit
// be chosen, it is a random one.
func Load(names []string) ([]Job, error) {
	file, err := os.Open(need.Testdata("jobs", "hangs", "truth.tsv"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	table := csv.NewReader(file)
	table.Comma, table.FieldsPerRecord = '\t', 6
	rows, err := table.ReadAll()
	if err != nil {
		return nil, err
	}
	var jobs []Job
	for _, row := range rows[1:] {
		job := Job{Name: row[0], Runtime: row[1], Kind: row[2], Culprit: NoCulprit}
		if rank, err := strconv.Atoi(row[3]); err == nil {
			job.Culprit = rank
		} else if row[3] == "CULPRIT" {
			job.Culprit = mathrand.IntN(World)
		}
		for word := range strings.SplitSeq(row[4], ",") {
			if line, err := strconv.Atoi(word); err == nil {
				job.Lines = append(job.Lines, line)
			}
		}
		if len(names) == 0 || slices.Contains(names, job.Name) {
			jobs = append(jobs, job)
		}
	}
	if len(jobs) < len(names) {
		return nil, fmt.Errorf("truth.tsv lacks some of %q", names)
	}
	return jobs, nil
}

// Environment is the folder of the Python that the job needs.
func (j Job) Environment() string {
	if j.Runtime == "mpi4py" {
		return filepath.Join(need.Peers(), "mpi4py")
	}
	return filepath.Join(need.Peers(), "ml")
}

// Install puts the job into dir under a random name, and returns its command
// and the variables that it needs.
func (j Job) Install(dir string) (command, variables []string, err error) {
	program := filepath.Join(dir, strings.ToLower(rand.Text()[:8]))
	file := program + filepath.Ext(j.Name)
	if err := errors.Join(copyOut(j.Name, file), copyOut(sharedModule, filepath.Join(dir, sharedModule))); err != nil {
		return nil, nil, err
	}
	variables = []string{"CULPRIT=" + strconv.Itoa(j.Culprit), "FAULT_MARK=" + filepath.Join(dir, "fault"), "OMP_NUM_THREADS=1"}
	if j.Runtime != "mpi" {
		python := filepath.Join(j.Environment(), "bin", "python")
		if _, err := os.Stat(python); err != nil {
			return nil, nil, fmt.Errorf("%w; testdata/bin/install-peers makes it", err)
		}
		return []string{python, file}, variables, nil
	}
	if out, err := exec.Command("mpicc.mpich", "-g", "-pthread", "-o", program, file).CombinedOutput(); err != nil {
		return nil, nil, fmt.Errorf("compiling %s: %w: %s", j.Name, err, out)
	}
	return []string{program}, variables, nil
}

func copyOut(name, file string) error {
	source, err := os.ReadFile(need.Testdata("jobs", "hangs", name))
	if err != nil {
		return err
	}
	return os.WriteFile(file, source, 0o600)
}

// Fault returns when the fault of the job in dir began, or zero if it has not.
func Fault(dir string) time.Time {
	text, _ := os.ReadFile(filepath.Join(dir, "fault"))
	seconds, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMicro(int64(seconds * 1e6))
}

// Verdict is the part of a verdict that is marked.
type Verdict struct {
	Kind     string
	Summary  string
	Culprits []Culprit
}

// Culprit is a rank at a line.
type Culprit struct{ Rank, Line int }

// Alarm reports whether a verdict claims a fault. A stall is only a note.
func (v Verdict) Alarm() bool { return v.Kind != "stall" }

// RightKind also accepts a stall for a rank that spins: nothing tells that from
// one which computes.
func (j Job) RightKind(v Verdict) bool {
	return v.Kind == j.Kind || v.Kind == "stall" && strings.HasPrefix(j.Name, "busy_")
}

// RightRank reports whether the verdict blames the culprit and nobody else.
func (j Job) RightRank(v Verdict) bool {
	if j.Culprit == NoCulprit {
		return len(v.Culprits) == 0
	}
	return len(v.Culprits) == 1 && v.Culprits[0].Rank == j.Culprit
}

// HasLine reports whether a line is expected. A native program needs none.
func (j Job) HasLine() bool { return len(j.Lines) > 0 && j.Runtime != "mpi" }

// RightLine reports whether the verdict has the culprit at one of its lines.
func (j Job) RightLine(v Verdict) bool {
	return len(v.Culprits) > 0 && j.RightRank(v) && slices.Contains(j.Lines, v.Culprits[0].Line)
}
