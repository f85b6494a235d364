package iterate

import "context"

// An Interceptor runs around the application or an iteration. Either function may be nil.
//
// Before runs in the order of the list and After in reverse. A failed Before
// skips the later interceptors and the work. Every interceptor whose Before has
// succeeded gets its After, with the first error so far, which is also the one
// that the loop reports.
type Interceptor[T any] struct {
	Before func(ctx context.Context, subject T) error
	After  func(ctx context.Context, subject T, err error) error
}

func intercept[T any](ctx context.Context, interceptors []Interceptor[T], subject T, work func() error) error {
	if len(interceptors) == 0 {
		return work()
	}
	outer := interceptors[0]
	if outer.Before != nil {
		if err := outer.Before(ctx, subject); err != nil {
			return err
		}
	}
	err := intercept(ctx, interceptors[1:], subject, work)
	if outer.After != nil {
		if afterErr := outer.After(ctx, subject, err); err == nil {
			return afterErr
		}
	}
	return err
}
