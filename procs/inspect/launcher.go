package inspect

import (
	"cmp"
	"slices"
	"strconv"
)

// Rank is a worker that another launcher has started.
type Rank struct {
	Rank int
	Process
}

// Ranks finds the workers below a torchrun, mpirun or slurmstepd of this
// machine by the variables that it gave them, in the order of their ranks.
func Ranks(launcher int) []Rank {
	for _, key := range []string{"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"} {
		var found []Rank
		for _, child := range Children(launcher) {
			found = append(found, ranksAt(child, key)...)
		}
		if len(found) > 0 {
			slices.SortStableFunc(found, func(a, b Rank) int { return cmp.Compare(a.Rank, b.Rank) })
			return found
		}
	}
	return nil
}

// ranksAt returns pid itself if all below it are of its rank. Otherwise it is
// part of the launcher, whatever it has inherited.
func ranksAt(pid int, key string) []Rank {
	var below []Rank
	for _, child := range Children(pid) {
		below = append(below, ranksAt(child, key)...)
	}
	rank, err := strconv.Atoi(Getenv(pid, key))
	process, alive := Find(pid)
	// Schedulers also set RANK, to the number of the node.
	unranked := err != nil || rank < 0 || key == "RANK" && Getenv(pid, "LOCAL_RANK") == ""
	if unranked || !alive || slices.ContainsFunc(below, func(r Rank) bool { return r.Rank != rank }) {
		return below
	}
	return []Rank{{rank, process}}
}
