package inspect

import "ranktop/procs/inspect/golang"

// asOneThread presents a Go worker as the goroutine that trains. Its threads say
// little: they run any goroutine, and one watches every socket whoever waits.
func asOneThread(threads []Thread, g golang.Goroutine) Thread {
	one := Thread{ID: threads[0].ID, State: Blocked}
	var poller, caller Thread
	for _, t := range threads {
		one.CPU, one.Wakes, one.Read, one.Written = one.CPU+t.CPU, one.Wakes+t.Wakes, one.Read+t.Read, one.Written+t.Written
		if t.ID == g.Thread {
			caller = t
		} else if t.Wait.Call == "epoll_wait" {
			poller = t
		}
	}
	// The poller's timeout is the next timer of any goroutine.
	switch timed := poller.Wait.Timed; {
	case threads[0].State == Stopped:
		one.State = Stopped
	case g.Doing == golang.Running, caller.State == Running:
		one.State = Running
	case g.Doing == golang.Calling:
		one.Wait = caller.Wait
	case g.Doing == golang.Collective:
		one.Wait = poller.Wait
	case g.Doing == golang.Sleeping:
		one.Wait = sleep(poller.Wait.Left)
	case g.Doing == golang.Networking:
		one.Wait = Wait{On: Network, Timed: timed}
	case g.Doing == golang.Piping:
		one.Wait = Wait{On: Pipe, Timed: timed}
	default:
		one.Wait = Wait{On: Lock, Timed: timed}
	}
	return one
}
