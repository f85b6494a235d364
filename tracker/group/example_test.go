package group_test

import (
	"context"
	"fmt"
	"log"

	"ranktop/tracker/group"
)

func ExampleAllReduce() {
	err := group.InProcess{Workers: 4}.Run(context.Background(), func(ctx context.Context, g *group.Group) error {
		sums, err := group.AllReduce(ctx, g, "sums", []int{1, g.Rank()}, group.AddVectors)
		if g.Rank() == 0 {
			fmt.Println(sums)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: [4 6]
}

// A master hands out a task and collects the best answer.
func ExampleReduce() {
	type answer struct{ Rank, Distance int }
	closer := func(a, b *answer) *answer {
		if b == nil || a != nil && a.Distance <= b.Distance {
			return a
		}
		return b
	}
	err := group.InProcess{Workers: 3, Master: true}.Run(context.Background(), func(ctx context.Context, g *group.Group) error {
		target, err := group.Broadcast(ctx, g, "target", g.Leader(), 12)
		if err != nil {
			return err
		}
		var own *answer
		if !g.IsMaster() {
			own = &answer{g.Rank(), max(target-10*g.Rank(), 10*g.Rank()-target)}
		}
		best, err := group.Reduce(ctx, g, "best", g.Leader(), own, closer)
		if best != nil {
			fmt.Printf("%+v\n", *best)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: {Rank:1 Distance:2}
}
