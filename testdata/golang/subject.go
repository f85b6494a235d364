// Command subject waits in the way that its argument names. The line where it
// waits has that name in a comment, and so has each call that leads there.
package main

import (
	"context"
	"net"
	"os"
	"sync"
	"time"

	"ranktop/procs/iterate"
	"ranktop/tracker/group"
)

type box[T any] struct{ values chan T }

func (b *box[T]) take() T {
	return <-b.values // channel
}

func nap() {
	time.Sleep(time.Hour) // sleep
}

func descend(depth int) {
	if depth == 0 {
		nap()
		return
	}
	descend(depth - 1)
}

func alone(ctx context.Context, g *group.Group) error {
	if g.Rank() == 1 {
		nap()
	}
	_, err := group.AllReduce(ctx, g, "sum", 1, group.Add) // collective
	return err
}

func limited(ctx context.Context, it *iterate.Iteration, _ int) (int, error) {
	return iterate.Compute(ctx, it, func(context.Context) (int, error) {
		select {} // compute
	})
}

func main() {
	go nap() // or else the runtime would see a deadlock
	ctx := context.Background()
	switch os.Args[1] {
	case "sleep":
		nap() // sleep
	case "deep":
		descend(1000)
	case "channel":
		(&box[net.IP]{make(chan net.IP)}).take() // channel
	case "mutex":
		var lock sync.Mutex
		lock.Lock()
		lock.Lock() // mutex
	case "input":
		_, _ = os.Stdin.Read(make([]byte, 1)) // input
	case "pipe":
		r, w, _ := os.Pipe()
		defer w.Close()
		_, _ = r.Read(make([]byte, 1)) // pipe
	case "network":
		listener, _ := net.Listen("tcp", "127.0.0.1:0")
		_, _ = listener.Accept() // network
	case "collective":
		go group.InProcess{Workers: 2}.Run(ctx, alone) //nolint:errcheck // it never returns
		nap()
	case "compute":
		go group.InProcess{Workers: 1}.Run(ctx, func(ctx context.Context, g *group.Group) error { //nolint:errcheck // it never returns
			_, err := iterate.Loop[int]{Iterations: 1, Limit: iterate.Limit{Hard: time.Hour}, Step: limited}.Run(ctx, g)
			return err
		})
		nap()
	}
}
