package runtimes

import (
	"context"
	"errors"
	"io"
)

// Halter is the part of a [Runtime] that ends a container's processes and keeps the container, where Stop would not. A
// halted container is Stopped, and keeps what it has reserved of its machine.
type Halter interface {
	// Halt returns once a container has no processes. The next Start keeps its files, unless the limits have changed.
	Halt(ctx context.Context, name string) error
	// DialHelper opens a stream to a second guest in a container that is halted or paused. That guest ends with the
	// stream. For a container in any other state, the error is [ErrNotHalted].
	DialHelper(ctx context.Context, name string) (io.ReadWriteCloser, error)
}

// ErrNotHalted is the error of [Halter.DialHelper] for a container that cannot take a second guest.
var ErrNotHalted = errors.New("the container is neither halted nor paused")

// CannotHalt is the [Halter] of a runtime without that capability.
type CannotHalt struct{}

// Halt implements [Halter].
func (CannotHalt) Halt(context.Context, string) error { return errors.ErrUnsupported }

// DialHelper implements [Halter].
func (CannotHalt) DialHelper(context.Context, string) (io.ReadWriteCloser, error) {
	return nil, errors.ErrUnsupported
}
