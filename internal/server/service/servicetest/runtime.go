package servicetest

import (
	"context"
	"errors"
	"io"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Runtime can only be looked at, and has no guests. Any other call panics.
type Runtime struct {
	runtimes.Runtime
	// States has the containers and volumes that exist, by name.
	States map[string]sandbox.State
	// Err, if set, fails every look.
	Err error
}

// Inspect reads the field States.
func (r *Runtime) Inspect(_ context.Context, _ runtimes.Kind, name string) (sandbox.State, error) {
	return r.States[name], r.Err
}

// List returns all of the field States, whatever the kind.
func (r *Runtime) List(context.Context, runtimes.Kind) ([]runtimes.Resource, error) {
	var resources []runtimes.Resource
	for name, state := range r.States {
		resources = append(resources, runtimes.Resource{Name: name, State: state})
	}
	return resources, r.Err
}

// Dial always fails.
func (r *Runtime) Dial(context.Context, string) (io.ReadWriteCloser, error) {
	return nil, errors.New("this runtime has no guests")
}
