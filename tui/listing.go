package tui

import (
	"maps"
	"slices"
	"time"

	"ranktop/supervisor/control"
	"ranktop/supervisor/job"
	"ranktop/supervisor/runs"
	"ranktop/supervisor/snapshot"
)

// listedRun keeps no workers, so a long history of big runs stays small.
type listedRun struct {
	snapshot.Header
	folder      runs.Folder
	size        int // workers
	progress    string
	remark      string
	journalTime time.Time
}

// listingStint is how long runs are read before the list shows those that it has.
const listingStint = 50 * time.Millisecond

// listRuns reads new runs for one stint, and with refresh also those that may have changed. Live runs come first.
func listRuns(known []listedRun, refresh bool) (all []listedRun, complete bool, err error) {
	folders, err := runs.List()
	byFolder := map[runs.Folder]listedRun{}
	for _, run := range known {
		byFolder[run.folder] = run
	}
	complete = true
	var spent time.Duration
	for _, folder := range folders {
		run, found := byFolder[folder]
		switch {
		case !found && spent > listingStint:
			complete = false
			continue
		case !found:
			began := time.Now()
			run = listRun(folder)
			spent += time.Since(began)
		case refresh && (!run.State.Over() || !run.journalTime.Equal(journalTime(folder))):
			run = listRun(folder)
		}
		all = append(all, run)
	}
	slices.SortStableFunc(all, func(a, b listedRun) int { return oneIf(a.State.Over()) - oneIf(b.State.Over()) })
	return all, complete, err
}

func listRun(folder runs.Folder) listedRun {
	listed := listedRun{folder: folder, journalTime: journalTime(folder)}
	run, err := control.Get(folder)
	if err != nil {
		listed.State, listed.remark = "unreadable", red.on(bare(err.Error()))
		return listed
	}
	listed.Header, listed.size = run.Header, len(run.Workers)
	if at := slices.IndexFunc(run.Workers, func(w worker) bool { return w.Step != nil }); at >= 0 {
		w := &run.Workers[at]
		listed.progress = "step " + number(*w.Step)
		if done, known := share(w); known {
			listed.progress = bar(done, 7, stateStyle(string(run.State))) + fitRight(percent(done), 5)
		}
		if len(w.Metrics) > 0 {
			name := slices.MinFunc(slices.Collect(maps.Keys(w.Metrics)), lossFirst)
			listed.remark = bare(name) + " " + reading(w.Metrics[name])
		}
	}
	if v := run.Verdict; v != nil {
		listed.remark = verdictStyle(v.Kind).on(bare(string(v.Kind))+": ") + bare(v.Summary)
	}
	return listed
}

func (l listedRun) command() string {
	if len(l.Roles) == 0 {
		return ""
	}
	return bare(job.QuoteAll(l.Roles[0].Command))
}
