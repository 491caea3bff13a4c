package workflows

import (
	"errors"

	"go.temporal.io/sdk/workflow"
)

// stepFunc runs one step of an operation, or a few. An operation is written as a list of them.
type stepFunc = func() error

// errDone ends an operation early, with success.
var errDone = errors.New("done")

// endEarly is a step that skips all those after it.
func endEarly() error { return errDone }

// inOrder runs steps until one fails.
func inOrder(sequence ...stepFunc) error {
	for _, next := range sequence {
		if err := next(); err != nil {
			return err
		}
	}
	return nil
}

// when returns a step that runs others if a condition holds. It tests the condition when it is
// reached, and not when the list is built.
func when(condition func() bool, sequence ...stepFunc) stepFunc {
	return func() error {
		if !condition() {
			return nil
		}
		return inOrder(sequence...)
	}
}

// batchSize is how many sandboxes or hosts a drain or a sweep works on at a time.
const batchSize = 4

// forEach does work for each item, a few at a time. It goes on after a failure, and returns them all.
func forEach[T any](r runner, items []T, work func(runner, T) error) error {
	var failures error
	workers := workflow.NewWaitGroup(r.ctx)
	for range batchSize {
		workers.Go(r.ctx, func(ctx workflow.Context) {
			own := r
			own.ctx = ctx
			for len(items) > 0 {
				item := items[0]
				items = items[1:]
				// Other workers add to failures while this one blocks, so it is read only afterwards.
				err := work(own, item)
				failures = errors.Join(failures, err)
			}
		})
	}
	workers.Wait(r.ctx)
	return failures
}
