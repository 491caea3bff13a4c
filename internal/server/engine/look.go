package engine

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Observe returns what the host has of a placement. It does not call the guest.
func (e *Engine) Observe(ctx context.Context, placement records.Placement) (records.Observation, error) {
	containerState, err := e.containerState(ctx, placement.Container)
	if err != nil {
		return records.Observation{}, err
	}
	if containerState != runtimes.Absent {
		// A volume cannot be removed while a container has it, so there is no need to ask.
		return records.Observation{Container: containerState, Workspace: true, StateVolume: true}, nil
	}
	workspaceVolume, workspaceErr := e.Runtime.Inspect(ctx, runtimes.Volumes, placement.Workspace)
	stateVolume, stateErr := e.Runtime.Inspect(ctx, runtimes.Volumes, placement.StateVolume)
	if err := errors.Join(workspaceErr, stateErr); err != nil {
		return records.Observation{}, err
	}
	return e.withImpliedContainer(placement, records.Observation{
		Workspace:   workspaceVolume != runtimes.Absent,
		StateVolume: stateVolume != runtimes.Absent,
	}), nil
}

// ObserveAll is [Engine.Observe] for any number of placements, at the cost of two listings.
func (e *Engine) ObserveAll(ctx context.Context, placements []records.Placement) ([]records.Observation, error) {
	// A pool is listed even for one placement, since only a listing has the warnings about its pods.
	if len(placements) == 1 && e.Pool == nil {
		found, err := e.Observe(ctx, placements[0])
		return []records.Observation{found}, err
	}
	byName := map[string]runtimes.Resource{}
	for _, kind := range []runtimes.Kind{runtimes.Containers, runtimes.Volumes} {
		resources, err := e.Runtime.List(ctx, kind)
		if err != nil {
			return nil, err
		}
		for _, resource := range resources {
			byName[resource.Name] = resource
		}
	}
	found := make([]records.Observation, len(placements))
	for i, placement := range placements {
		container := byName[placement.Container]
		found[i] = e.withImpliedContainer(placement, records.Observation{
			Container:   container.State,
			Workspace:   byName[placement.Workspace].State != runtimes.Absent,
			StateVolume: byName[placement.StateVolume].State != runtimes.Absent,
			Warning:     container.Warning,
		})
	}
	return found, nil
}

// Occupants returns the ids of the sandboxes that have processes. A paused one counts, as it keeps its memory.
func (e *Engine) Occupants(ctx context.Context) ([]string, error) {
	containers, err := e.Runtime.List(ctx, runtimes.Containers)
	var ids []string
	for _, container := range containers {
		hasProcesses := container.State == sandbox.Running || container.State == sandbox.Paused
		if hasProcesses && !isHelper(container.Name) {
			ids = append(ids, container.SandboxID)
		}
	}
	return ids, err
}

// containerState returns the state of a container as the runtime has it, which may be [runtimes.Absent].
func (e *Engine) containerState(ctx context.Context, container string) (sandbox.State, error) {
	return e.Runtime.Inspect(ctx, runtimes.Containers, container)
}
