package job

import (
	"fmt"
	"slices"

	"ranktop/ssh/hostlist"
	"ranktop/tracker"
)

// Seat is where one worker of an attempt runs.
type Seat struct {
	ID        int
	Role      int // in Plan.Cast
	Rank      int // within its role
	LocalRank int // among the workers of its kind on its machine
	// TrackerRank counts through the member roles, and is tracker.NoRank for the others.
	TrackerRank int
	Machine     int
}

// Place seats all workers on the usable machines, by ID. The same input gives
// the same seats. While the number of workers stays, each keeps the machine
// that it had before, if it can, since its data may be there.
func (p *Plan) Place(usable []int, before []Seat) ([]Seat, error) {
	first, free, room := p.Cast[0], map[int]int{}, 0
	for _, machine := range usable {
		free[machine] = p.Machines[machine].Seats
		room += free[machine]
	}
	others := p.seated() - first.Count
	count := min(first.Count, room-others)
	if count < first.Min {
		return nil, fmt.Errorf("the hosts that are left have %d slots, and %d are needed", room, first.Min+others)
	}
	seats := p.listSeats(count)
	slotted := count + others
	machines, err := hostlist.Place(p.hostsAt(usable), slotted, p.Oversubscribe)
	if err != nil {
		return nil, err
	}
	for i := range machines {
		machines[i] = usable[machines[i]]
	}
	if len(before) == len(seats) {
		machines = keepMachines(before[:slotted], usable, free)
	}

	var inUse []int
	localRanks := map[[2]int]int{}
	for i := range seats {
		seat, kind := &seats[i], p.Kind(seats[i].Role)
		if i < slotted {
			if seat.Machine = machines[i]; localRanks[[2]int{seat.Machine}] == 0 {
				inUse = append(inUse, seat.Machine)
			}
		} else {
			seat.Machine = inUse[seat.Rank%len(inUse)]
		}
		seat.LocalRank = localRanks[[2]int{seat.Machine, kind}]
		localRanks[[2]int{seat.Machine, kind}]++
	}
	return seats, nil
}

// listSeats numbers the workers, with count of the first role.
func (p *Plan) listSeats(count int) []Seat {
	var seats []Seat
	firstID, members := 0, 0
	for i, role := range p.Cast {
		if i > 0 {
			count = role.Count
		}
		for rank := range count {
			seat := Seat{ID: firstID + rank, Role: i, Rank: rank, TrackerRank: tracker.NoRank}
			if role.Member {
				seat.TrackerRank = members
				members++
			}
			seats = append(seats, seat)
		}
		firstID += role.Count
	}
	return seats
}

// keepMachines moves only the workers whose machine is no longer usable.
func keepMachines(before []Seat, usable []int, free map[int]int) []int {
	machines := make([]int, len(before))
	var homeless []int
	for i, seat := range before {
		if machines[i] = seat.Machine; free[seat.Machine] > 0 {
			free[seat.Machine]--
		} else {
			homeless = append(homeless, i)
		}
	}
	for _, i := range homeless {
		usable = usable[slices.IndexFunc(usable, func(machine int) bool { return free[machine] > 0 }):]
		machines[i] = usable[0]
		free[usable[0]]--
	}
	return machines
}
