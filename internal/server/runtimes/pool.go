package runtimes

import (
	"context"
	"time"
)

// Pool is what the replicas of a worker agree through. A [Runtime] implements it if any number of workers can serve
// one host. With any other runtime a host has one worker, whose memory will do.
type Pool interface {
	// Lock waits until no replica has the lock of that name. The lock of a replica that has died ends within seconds.
	Lock(ctx context.Context, name string) (unlock func(), err error)
	// Reserve lists a sandbox among the Reservations for a time, or until Unreserve.
	Reserve(ctx context.Context, sandboxID string, duration time.Duration) error
	Unreserve(ctx context.Context, sandboxID string) error
	Reservations(ctx context.Context) ([]string, error)
}
