package store

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// parallelRequests is how many small requests are made to the bucket at once.
const parallelRequests = 16

// mapInParallel calls f for each item, and returns the results in the items' order even if a call
// fails. Once the bucket has stalled it starts no more calls, since each would wait as long again.
func mapInParallel[In, Out any](items []In, f func(In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	var stalled atomic.Bool
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for i, item := range items {
		group.Go(func() error {
			if stalled.Load() {
				return nil
			}
			result, err := f(item)
			results[i] = result
			if errors.As(err, new(stalledError)) {
				stalled.Store(true)
			}
			return err
		})
	}
	err := group.Wait()
	return results, err
}

// doInParallel is [mapInParallel] for calls that return no value.
func doInParallel[In any](items []In, f func(In) error) error {
	_, err := mapInParallel(items, func(item In) (struct{}, error) { return struct{}{}, f(item) })
	return err
}
