package iterate_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"time"

	"ranktop/procs/iterate"
	"ranktop/tracker/group"
)

// Three workers and a master find the mean of the workers' data by gradient descent.
func Example() {
	partitions := [][]float64{{1, 2}, {3, 4}, {5, 6}, nil}
	step := func(ctx context.Context, it *iterate.Iteration, mean float64) (float64, error) {
		g := it.Group
		own, err := iterate.Compute(ctx, it, func(context.Context) (sum float64, _ error) {
			for _, x := range partitions[g.Rank()] {
				sum += mean - x
			}
			return sum, nil
		})
		if err != nil {
			return 0, err
		}
		gradient, err := group.Reduce(ctx, g, "gradient", g.Leader(), own, group.Add)
		if it.Leads() && math.Abs(gradient) < 1e-6 {
			it.Halt()
		}
		return mean - 0.1*gradient, err
	}

	err := group.InProcess{Workers: 3, Master: true}.Run(context.Background(), func(ctx context.Context, g *group.Group) error {
		mean, err := iterate.Loop[float64]{
			Step:     step,
			Limit:    iterate.Limit{Soft: time.Minute, Hard: time.Hour},
			Progress: func(iterate.Report) {},
		}.Run(ctx, g)
		if g.IsMaster() {
			fmt.Printf("mean %.3f\n", mean)
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: mean 3.500
}
