package regions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/multierr"
)

var errNoRegions = errors.New("there is no region to ask")

// First calls fn for all regions at once and returns the first value found,
// without waiting for the other calls, whose context it cancels. It is for keys
// that are unique across regions, such as server IDs. So fn may still be running
// after First has returned, and must guard whatever it shares.
//
// fn returns [ErrNotFound] if its region certainly lacks the thing. First
// returns that only if every region did, and else the regions' failures.
func First[T any](ctx context.Context, regions []*Region, fn func(context.Context, *Region) (T, error)) (T, *Region, error) {
	answers := ask(ctx, regions, 1, fn)
	if hits := answers.hits(); len(hits) > 0 {
		return hits[0].value, hits[0].region, nil
	}
	var zero T
	return zero, nil, answers.miss()
}

// Only is like [First] for keys that need not be unique, such as names. It
// returns a value only if every other region returned [ErrNotFound], and
// [ErrAmbiguous] if two regions have one.
func Only[T any](ctx context.Context, regions []*Region, fn func(context.Context, *Region) (T, error)) (T, *Region, error) {
	var zero T
	answers := ask(ctx, regions, 2, fn)
	hits := answers.hits()
	switch {
	case len(hits) == 0:
		return zero, nil, answers.miss()
	case len(hits) > 1:
		return zero, nil, fmt.Errorf("%w: found in regions %q", ErrAmbiguous, names(hits.regions()))
	}
	if err := answers.failures(); err != nil {
		return zero, nil, fmt.Errorf("found in region %q, but another may have one too: %w", hits[0].region, err)
	}
	return hits[0].value, hits[0].region, nil
}

// Each calls fn for all regions at once, waits for them all, and returns an
// [*Error] for each that failed. The result is [ErrNotFound] only if every
// region returned that.
func Each(ctx context.Context, regions []*Region, fn func(context.Context, *Region) error) error {
	if len(regions) == 0 {
		return errNoRegions
	}
	answers := ask(ctx, regions, len(regions), func(ctx context.Context, r *Region) (struct{}, error) {
		return struct{}{}, fn(ctx, r)
	})
	unanimous := len(answers.hits()) == 0 && answers.failures() == nil
	var all error
	for _, a := range answers {
		if errors.Is(a.err, ErrNotFound) && !unanimous {
			a.err = errors.New(a.err.Error())
		}
		all = multierr.Append(all, a.region.wrap(a.err))
	}
	return all
}

type answer[T any] struct {
	region *Region
	value  T
	err    error
}

type answers[T any] []answer[T]

// ask returns, in the order of regions, the answers that came until there were enough hits.
func ask[T any](ctx context.Context, regions []*Region, enough int, fn func(context.Context, *Region) (T, error)) answers[T] {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	incoming := make(chan answer[T], len(regions))
	for _, r := range regions {
		go func() {
			value, err := fn(ctx, r)
			incoming <- answer[T]{r, value, err}
		}()
	}
	var got answers[T]
	for enough > 0 && len(got) < len(regions) {
		a := <-incoming
		got = append(got, a)
		if a.err == nil {
			enough--
		}
	}
	slices.SortFunc(got, func(a, b answer[T]) int { return slices.Index(regions, a.region) - slices.Index(regions, b.region) })
	return got
}

func (as answers[T]) hits() answers[T] {
	return slices.DeleteFunc(slices.Clone(as), func(a answer[T]) bool { return a.err != nil })
}

func (as answers[T]) regions() []*Region {
	regions := make([]*Region, len(as))
	for i, a := range as {
		regions[i] = a.region
	}
	return regions
}

// failures leaves out each "no", so that the result cannot unwrap to ErrNotFound.
func (as answers[T]) failures() error {
	var all error
	for _, a := range as {
		if !errors.Is(a.err, ErrNotFound) {
			all = multierr.Append(all, a.region.wrap(a.err))
		}
	}
	return all
}

// miss is the error for answers without a hit.
func (as answers[T]) miss() error {
	if len(as) == 0 {
		return errNoRegions
	}
	if err := as.failures(); err != nil {
		return err
	}
	return fmt.Errorf("%w in regions %q", ErrNotFound, names(as.regions()))
}
