package group

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"reflect"
	"slices"
)

// maxValueBytes is the most that one encoded value may take.
const maxValueBytes = 256 << 20

// Broadcast returns root's value on every member. The others' values are ignored.
func Broadcast[T any](ctx context.Context, g *Group, name string, root int, value T) (T, error) {
	call := fmt.Sprintf("%s from rank %d", describe[T]("broadcast", name), root)
	if err := g.checkRoot(call, root); err != nil {
		return *new(T), err
	}
	return collect(ctx, g, role{call: call, gives: g.rank == root, takes: true}, value, nil)
}

// Reduce combines all members' values, as [AllReduce] does, and returns the
// result on root. The others get the zero value.
func Reduce[T any](ctx context.Context, g *Group, name string, root int, value T, combine func(a, b T) T) (T, error) {
	call := fmt.Sprintf("%s to rank %d", describe[T]("reduce", name), root)
	if err := g.checkRoot(call, root); err != nil {
		return *new(T), err
	}
	return collect(ctx, g, role{call: call, gives: true, takes: g.rank == root}, value, combine)
}

// AllReduce combines all members' values and returns the same result on each.
//
// combine must be associative. It gets copies, which it may change, with the
// lower ranks' in a. How values are bracketed depends only on the ranks that
// are present, so a floating-point sum has the same bits in every run.
func AllReduce[T any](ctx context.Context, g *Group, name string, value T, combine func(a, b T) T) (T, error) {
	return collect(ctx, g, role{call: describe[T]("all-reduce", name), gives: true, takes: true}, value, combine)
}

// Number is what [Add] and [AddVectors] can sum.
type Number interface {
	~int | ~int32 | ~int64 | ~uint | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Add combines numbers by summing them.
func Add[T Number](a, b T) T { return a + b }

// AddVectors combines slices by summing them element by element, in place. The
// shorter counts as padded with zeros, so a member with nothing to add gives nil.
func AddVectors[T Number](a, b []T) []T {
	if len(a) < len(b) {
		a, b = b, a
	}
	for i, x := range b {
		a[i] += x
	}
	return a
}

// Clone returns a deep copy of value, as another member would receive it.
func Clone[T any](value T) (T, error) {
	data, err := encode(value)
	if err != nil {
		return *new(T), err
	}
	return decode[T](data)
}

func describe[T any](verb, name string) string {
	return fmt.Sprintf("%s %q of %v", verb, name, reflect.TypeFor[T]())
}

func (g *Group) checkRoot(call string, root int) error {
	if _, present := slices.BinarySearch(g.members, root); !present {
		return fmt.Errorf("%s: the group has no rank %d", call, root)
	}
	return nil
}

// A role is one member's part in a collective.
type role struct {
	call         string
	gives, takes bool
}

func collect[T any](ctx context.Context, g *Group, r role, value T, combine func(a, b T) T) (result T, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", r.call, err)
		}
	}()
	own := message{Call: r.call, Wanted: r.takes}
	if r.gives {
		data, err := encode(value)
		if err != nil {
			return result, err
		}
		own.Parts = []part{{First: g.rank, Ranks: 1, Value: data}}
	}
	data, err := g.tree.exchange(ctx, own, encoded(combine))
	if err != nil || !r.takes {
		return result, err
	}
	return decode[T](data)
}

// encoded turns a function on values into one on their encodings.
func encoded[T any](combine func(a, b T) T) combiner {
	return func(left, right []byte) ([]byte, error) {
		a, err := decode[T](left)
		if err != nil {
			return nil, err
		}
		b, err := decode[T](right)
		if err != nil {
			return nil, err
		}
		return encode(combine(a, b))
	}
}

// A box lets gob carry what it refuses at the top level, such as a nil pointer.
type box[T any] struct{ Value T }

func encode[T any](value T) ([]byte, error) {
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(box[T]{value}); err != nil {
		return nil, err
	}
	if data.Len() > maxValueBytes {
		return nil, fmt.Errorf("the value takes %d bytes, above the limit of %d MiB; send it in pieces", data.Len(), maxValueBytes>>20)
	}
	return data.Bytes(), nil
}

func decode[T any](data []byte) (T, error) {
	var b box[T]
	err := gob.NewDecoder(bytes.NewReader(data)).Decode(&b)
	return b.Value, err
}
