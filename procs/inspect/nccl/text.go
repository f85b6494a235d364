package nccl

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// patterns match the lines of the text report that speak of ranks.
var patterns = sync.OnceValue(func() (p struct{ heading, group, rank *regexp.Regexp }) {
	const claim = `(?:launched up to operation (\d{1,18})|not launched any operations|status (\w+))`
	p.heading = regexp.MustCompile(`^(#\d+-\d+) \(([0-9a-f]+)\) (\w+)$`)
	p.group = regexp.MustCompile(`^\d+ ranks have ` + claim + `$`)
	p.rank = regexp.MustCompile(`^Rank (\d{1,9})(?: has ` + claim + `)? -- (?:.* process (\d{1,9}) on node (\S+)$)?`)
	return p
})

// tally gathers what the text report says of one communicator.
//
// For each kind of collective on which its ranks differ, the report lists
// groups of equal count, the largest first, and names the members of the small
// ones. A rank that is not named for some kind is in that kind's largest group.
// So each count is kept as its distance from the largest group's.
type tally struct {
	name    string
	largest int64 // the largest groups' counts, summed over kinds
	named   map[int]Rank
	unnamed []int64
}

// textParser holds the place in the report.
type textParser struct {
	tallies map[string]*tally
	entries int

	tally   *tally // of the current paragraph, or nil
	missing bool   // the ranks that follow have no count
	// counting is set in a list of one kind's groups, and started after its first.
	counting, started bool
	largest, distance int64 // the first group's count, and the current one's distance from it
	nameless          bool  // no member of the current group has been named
}

func parseText(report string) ([]Rank, error) {
	p := textParser{tallies: map[string]*tally{}}
	for line := range strings.Lines(report) {
		if p.read(strings.TrimSpace(line)); p.entries > maxRanks {
			return nil, errTooLarge
		}
	}
	p.endGroup()
	var ranks []Rank
	for _, name := range slices.Sorted(maps.Keys(p.tallies)) {
		ranks = append(ranks, p.tallies[name].ranks()...)
	}
	return ranks, nil
}

func (p *textParser) read(line string) {
	if heading := patterns().heading.FindStringSubmatch(line); heading != nil {
		p.begin(heading[2]+heading[1], heading[3] == "INCOMPLETE")
	} else if p.tally != nil {
		p.readDetail(line)
	}
}

func (p *textParser) begin(name string, missing bool) {
	p.endGroup()
	if p.tallies[name] == nil {
		p.tallies[name] = &tally{name: name, named: map[int]Rank{}}
		p.entries++
	}
	p.tally, p.missing, p.counting = p.tallies[name], missing, false
}

func (p *textParser) readDetail(line string) {
	if rank := patterns().rank.FindStringSubmatch(line); rank != nil {
		if strings.Contains(line, " has ") { // a group of one
			p.beginGroup(rank[2], rank[3])
		}
		p.addRank(rank[1], rank[4], rank[5])
	} else if group := patterns().group.FindStringSubmatch(line); group != nil {
		p.beginGroup(group[1], group[2])
	}
	switch {
	case line == "":
		p.endGroup()
		p.tally = nil
	case strings.HasPrefix(line, "Communicator ranks have different"):
		p.endGroup()
		p.counting, p.started, p.missing = strings.HasSuffix(line, "operation counts"), false, false
	case strings.HasPrefix(line, "The missing rank"): // before 2.26
		_, list, _ := strings.Cut(line, ": ")
		for number := range strings.SplitSeq(list, ",") {
			if p.entries <= maxRanks {
				p.addRank(number, "", "")
			}
		}
	}
}

func (p *textParser) beginGroup(countText, status string) {
	p.endGroup()
	if p.missing = status == "NOCOMM"; !p.counting {
		return
	}
	count, _ := strconv.ParseInt(countText, 10, 64) // empty for none
	if !p.started {
		p.started, p.largest = true, count
		p.tally.largest += count
	}
	p.distance, p.nameless = count-p.largest, true
}

func (p *textParser) endGroup() {
	if p.nameless {
		p.tally.unnamed = append(p.tally.unnamed, p.distance)
		p.entries++
	}
	p.nameless, p.distance = false, 0
}

func (p *textParser) addRank(numberText, pid, host string) {
	number, err := strconv.ParseUint(numberText, 10, 31)
	if err != nil || !p.missing && !p.counting {
		return
	}
	rank, known := p.tally.named[int(number)]
	if !known {
		rank = Rank{Rank: int(number), Communicator: p.tally.name}
		p.entries++
	}
	if pid != "" {
		rank.PID, _ = strconv.Atoi(pid)
		rank.Host = strings.Clone(host)
	}
	rank.Missing = rank.Missing || p.missing
	rank.Collectives += p.distance
	p.tally.named[rank.Rank], p.nameless = rank, false
}

func (t *tally) ranks() []Rank {
	var ranks []Rank
	slices.Sort(t.unnamed)
	for _, distance := range slices.Compact(t.unnamed) {
		ranks = append(ranks, Rank{Rank: Others, Communicator: t.name, Collectives: t.largest + distance})
	}
	for _, rank := range t.named {
		if !rank.Missing {
			rank.Collectives += t.largest
		}
		ranks = append(ranks, rank)
	}
	slices.SortStableFunc(ranks, func(a, b Rank) int { return cmp.Compare(a.Rank, b.Rank) })
	return ranks
}
