package iterate

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrLimit reports that a computation ran past its hard limit.
var ErrLimit = errors.New("the computation ran past its hard limit")

// A Limit bounds the time of one computation. Zero means no bound.
type Limit struct {
	// Soft is when a warning is printed. The computation goes on.
	Soft time.Duration
	// Hard is when the computation is given up, with [ErrLimit].
	Hard time.Duration
}

// Compute runs a member's own share of an iteration under the loop's [Limit].
// Collectives stay outside it, so that waiting for a slow peer is not held
// against this member.
//
// At the hard limit Compute cancels work's context and returns without waiting,
// since work may be stuck. The process should then exit, to be restarted.
func Compute[T any](ctx context.Context, it *Iteration, work func(context.Context) (T, error)) (T, error) {
	if it.limit == (Limit{}) {
		return work(ctx)
	}
	if hard := it.limit.Hard; hard > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, hard, fmt.Errorf("%w of %v", ErrLimit, hard))
		defer cancel()
	}
	var soft <-chan time.Time
	if it.limit.Soft > 0 {
		soft = time.After(it.limit.Soft)
	}
	type outcome struct {
		value T
		err   error
	}
	done := make(chan outcome, 1)
	go func() {
		value, err := work(ctx)
		done <- outcome{value, err}
	}()
	for {
		select {
		case <-soft:
			fmt.Fprintf(it.warnings, "rank %d has been computing iteration %d for over %v\n", it.Group.Rank(), it.Number, it.limit.Soft)
		case o := <-done:
			if o.err != nil && ctx.Err() != nil {
				o.err = context.Cause(ctx)
			}
			return o.value, o.err
		case <-ctx.Done():
			return *new(T), context.Cause(ctx)
		}
	}
}
