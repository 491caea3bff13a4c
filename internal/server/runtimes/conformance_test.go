package runtimes_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/runtimes/docker"
	"github.com/respawn/respawn/internal/server/runtimes/podlike"
	"github.com/respawn/respawn/internal/server/runtimes/process"
	"github.com/respawn/respawn/sandbox"
)

const absent = runtimes.Absent

// installation is a runtime that one test has to itself. All that it has is removed afterwards.
type installation struct {
	runtimes.Runtime
	t     *testing.T
	image string
	// network is that of its containers.
	network string
}

func install(t *testing.T, runtime runtimes.Runtime, image string) installation {
	t.Cleanup(func() {
		ctx := context.Background()
		for _, kind := range runtimes.Kinds {
			resources, err := runtime.List(ctx, kind)
			assert.NoError(t, err)
			for _, resource := range resources {
				assert.NoError(t, runtime.Remove(ctx, kind, resource.Name))
			}
		}
		_, err := runtime.DropInstall(ctx, someInstall.ID)
		assert.NoError(t, err)
		assert.NoError(t, runtime.Release(ctx))
	})
	require.NoError(t, runtime.Ping(t.Context()))
	image, err := runtime.Prepare(t.Context(), image, func(string) {})
	require.NoError(t, err)
	return installation{runtime, t, image, sandbox.NetworkNone}
}

func onDocker(t *testing.T) installation {
	return onDockerWith(t, testenv.Docker(t).Image(t, testenv.Base))
}

func onDockerWith(t *testing.T, image string) installation {
	options := docker.Options{Installation: records.NewID()[:8], Guest: testenv.Built(t, "respawn-guest")}
	runtime, err := docker.New(options)
	require.NoError(t, err)
	return install(t, runtime, image)
}

func asProcesses(t *testing.T) installation {
	return install(t, &process.Runtime{Dir: t.TempDir(), Guest: testenv.Built(t, "respawn-guest")}, "any")
}

func likePods(t *testing.T) installation {
	return install(t, podlike.New(t.TempDir(), testenv.Built(t, "respawn-guest")), "any")
}

func forEachRuntime(t *testing.T, test func(t *testing.T, newInstallation func(*testing.T) installation)) {
	t.Run("docker", func(t *testing.T) { test(t, onDocker) })
	t.Run("kubernetes", func(t *testing.T) { test(t, onKubernetes) })
	t.Run("process", func(t *testing.T) { test(t, asProcesses) })
	t.Run("podlike", func(t *testing.T) { test(t, likePods) })
}

func (i installation) describe() runtimes.Container {
	name := "respawn-conformance-" + records.NewID()
	return runtimes.Container{
		Name:      name,
		SandboxID: "box",
		Image:     i.image,
		Network:   i.network,
		Workspace: name + "-workspace",
		State:     name + "-state",
	}
}

// shown returns what Inspect says of a container in a state.
func (i installation) shown(state sandbox.State) sandbox.State {
	if state == sandbox.Stopped && !i.Capabilities().KeepsStoppedContainers {
		return absent
	}
	return state
}

// in returns a new container in a state.
func (i installation) in(state sandbox.State) runtimes.Container {
	ctx, c := i.t.Context(), i.describe()
	if state != absent {
		_, err := i.Create(ctx, c)
		require.NoError(i.t, err)
	}
	if state == sandbox.Running || state == sandbox.Paused {
		require.NoError(i.t, i.Start(ctx, c))
	}
	if state == sandbox.Paused {
		require.NoError(i.t, i.Pause(ctx, c.Name))
	}
	require.Equal(i.t, i.shown(state), i.state(runtimes.Containers, c.Name))
	return c
}

func (i installation) state(kind runtimes.Kind, name string) sandbox.State {
	state, err := i.Inspect(i.t.Context(), kind, name)
	require.NoError(i.t, err)
	return state
}

func (i installation) list(kind runtimes.Kind) []runtimes.Resource {
	resources, err := i.List(i.t.Context(), kind)
	require.NoError(i.t, err)
	return resources
}

// ask returns the error of a call to a container's guest, over a new stream.
func (i installation) ask(name string) error {
	guests := &runtimes.Guests{Runtime: i.Runtime}
	defer guests.Close()
	guest, err := guests.Guest(i.t.Context(), name)
	if err == nil {
		_, err = guestapi.GetStatus.Do(i.t.Context(), guest, guestapi.None{})
	}
	return err
}

var states = []sandbox.State{absent, sandbox.Stopped, sandbox.Running, sandbox.Paused}

// changes has the state that each call leaves, for each of states, and those in which it is refused.
var changes = map[string]struct {
	call           func(context.Context, runtimes.Runtime, runtimes.Container) error
	freezes, halts bool
	leaves         []sandbox.State
	refused        []sandbox.State
}{
	"start": {
		call:    func(ctx context.Context, r runtimes.Runtime, c runtimes.Container) error { return r.Start(ctx, c) },
		leaves:  []sandbox.State{absent, sandbox.Running, sandbox.Running, sandbox.Paused},
		refused: []sandbox.State{absent},
	},
	"pause": {
		call:    byName(runtimes.Runtime.Pause),
		freezes: true,
		leaves:  []sandbox.State{absent, sandbox.Stopped, sandbox.Paused, sandbox.Paused},
		refused: []sandbox.State{absent, sandbox.Stopped},
	},
	"thaw": {
		call:   byName(runtimes.Runtime.Thaw),
		leaves: []sandbox.State{absent, sandbox.Stopped, sandbox.Running, sandbox.Running},
	},
	"stop": {
		call:   byName(runtimes.Runtime.Stop),
		leaves: []sandbox.State{absent, sandbox.Stopped, sandbox.Stopped, sandbox.Stopped},
	},
	"halt": {
		call:   byName(runtimes.Runtime.Halt),
		halts:  true,
		leaves: []sandbox.State{absent, absent, sandbox.Stopped, sandbox.Stopped},
	},
	"remove": {
		call: func(ctx context.Context, r runtimes.Runtime, c runtimes.Container) error {
			return r.Remove(ctx, runtimes.Containers, c.Name)
		},
		leaves: []sandbox.State{absent, absent, absent, absent},
	},
}

func byName(
	method func(runtimes.Runtime, context.Context, string) error,
) func(context.Context, runtimes.Runtime, runtimes.Container) error {
	return func(ctx context.Context, r runtimes.Runtime, c runtimes.Container) error {
		return method(r, ctx, c.Name)
	}
}

func TestEveryChangeInEveryStateCanBeRepeatedAndIsNotCutShortByItsContext(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, newInstallation func(*testing.T) installation) {
		for name := range changes {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				newInstallation(t).changeInEveryState(name)
			})
		}
	})
}

func (i installation) changeInEveryState(name string) {
	t, change, capabilities := i.t, changes[name], i.Capabilities()
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for n, from := range states {
		needsFreezing := change.freezes || from == sandbox.Paused
		if (needsFreezing && !capabilities.CanFreeze) || (change.halts && !capabilities.CanHalt) {
			continue
		}
		c := i.in(from)
		what := fmt.Sprintf("when %q", from)
		leaves := change.leaves[n]
		if !change.halts {
			leaves = i.shown(leaves)
		}
		for _, ctx := range []context.Context{cancelled, t.Context()} {
			err := change.call(ctx, i, c)
			if slices.Contains(change.refused, from) {
				finalCodes := []sandbox.Code{sandbox.CodeFailed, records.CodeStranded}
				assert.Contains(t, finalCodes, sandbox.CodeOf(err), "%s must be final: %v", what, err)
			} else {
				assert.NoError(t, err, what)
			}
			assert.Equal(t, leaves, i.state(runtimes.Containers, c.Name), what)
		}
		require.NoError(t, i.Remove(t.Context(), runtimes.Containers, c.Name))
	}
}

func TestCreatingAgainChangesNothingAndVolumesOutliveTheirContainer(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, newInstallation func(*testing.T) installation) {
		ctx, i := t.Context(), newInstallation(t)
		c := i.describe()
		first, err := i.Create(ctx, c)
		require.NoError(t, err)
		require.NoError(t, i.Start(ctx, c))
		again, err := i.Create(ctx, c)
		require.NoError(t, err)
		require.Equal(t, first, again)
		running := runtimes.Resource{Name: c.Name, SandboxID: "box", State: sandbox.Running}
		require.Equal(t, []runtimes.Resource{running}, i.list(runtimes.Containers))

		require.NoError(t, i.Remove(ctx, runtimes.Containers, c.Name))
		require.ElementsMatch(t, []runtimes.Resource{
			{Name: c.Workspace, SandboxID: "box", State: sandbox.Stopped},
			{Name: c.State, SandboxID: "box", State: sandbox.Stopped},
		}, i.list(runtimes.Volumes))
		for range 2 {
			require.NoError(t, i.Remove(ctx, runtimes.Volumes, c.Workspace))
		}
		require.Equal(t, absent, i.state(runtimes.Volumes, c.Workspace))
		require.Equal(t, sandbox.Stopped, i.state(runtimes.Volumes, c.State))
	})
}

func TestAVolumeThatAContainerHasIsNotRemoved(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, newInstallation func(*testing.T) installation) {
		i := newInstallation(t)
		for _, state := range []sandbox.State{sandbox.Running, sandbox.Stopped} {
			c := i.in(state)
			err := i.Remove(t.Context(), runtimes.Volumes, c.Workspace)
			if i.shown(state) == absent {
				require.NoError(t, err)
				continue
			}
			require.Error(t, err)
			require.Equal(t, sandbox.Stopped, i.state(runtimes.Volumes, c.Workspace))
		}
	})
}

func TestTheEmptyNameNamesNothing(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, newInstallation func(*testing.T) installation) {
		i := newInstallation(t)
		c := i.in(sandbox.Running)
		require.NoError(t, i.Stop(t.Context(), ""))
		for _, kind := range runtimes.Kinds {
			require.Equal(t, absent, i.state(kind, ""))
			require.NoError(t, i.Remove(t.Context(), kind, ""))
		}
		require.Equal(t, sandbox.Running, i.state(runtimes.Containers, c.Name))
	})
}

func TestAGuestAnswersWheneverItsContainerRuns(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, newInstallation func(*testing.T) installation) {
		ctx, i := t.Context(), newInstallation(t)
		c := i.describe()
		c.Network = sandbox.NetworkDefault
		require.Equal(t, guestapi.CodeNotReady, sandbox.CodeOf(i.ask(c.Name)))
		_, err := i.Create(ctx, c)
		require.NoError(t, err)
		for _, limits := range []runtimes.Limits{{CPUs: 0.5, Memory: 256 << 20}, {Memory: 512 << 20}} {
			require.NoError(t, i.Release(ctx), "what a stopped container needs stays")
			c.Limits = limits
			require.NoError(t, i.Start(ctx, c))
			require.NoError(t, i.ask(c.Name))
			if i.Capabilities().CanFreeze {
				require.NoError(t, i.Pause(ctx, c.Name))
				require.Equal(t, guestapi.CodeNotReady, sandbox.CodeOf(i.ask(c.Name)))
				require.NoError(t, i.Thaw(ctx, c.Name))
			}
			require.NoError(t, i.ask(c.Name), "the guest is dialled again after its stream was cut")
			require.NoError(t, i.Stop(ctx, c.Name))
			require.Equal(t, guestapi.CodeNotReady, sandbox.CodeOf(i.ask(c.Name)))
		}
	})
}

func TestAnotherInstallationsResourcesAreNeitherSeenNorTouched(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, newInstallation func(*testing.T) installation) {
		ctx, theirs, ours := t.Context(), newInstallation(t), newInstallation(t)
		running, removed := theirs.in(sandbox.Running), theirs.in(sandbox.Stopped)
		require.NoError(t, theirs.Remove(ctx, runtimes.Containers, removed.Name))

		for name, change := range changes {
			_ = change.call(ctx, ours, running) // some are refused, as for any container that is absent
			require.Equal(t, sandbox.Running, theirs.state(runtimes.Containers, running.Name), name)
		}
		require.NoError(t, ours.Remove(ctx, runtimes.Volumes, removed.Workspace))
		require.NoError(t, ours.Release(ctx))
		require.Error(t, ours.ask(running.Name))
		for _, kind := range runtimes.Kinds {
			require.Empty(t, ours.list(kind))
		}
		require.Equal(t, absent, ours.state(runtimes.Containers, running.Name))
		require.Equal(t, absent, ours.state(runtimes.Volumes, removed.Workspace))
		require.Equal(t, sandbox.Stopped, theirs.state(runtimes.Volumes, removed.Workspace))
		require.NoError(t, theirs.ask(running.Name))
	})
}

func TestASnapshotBelongsToTheForkAndRuns(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, newInstallation func(*testing.T) installation) {
		ctx, i := t.Context(), newInstallation(t)
		if !i.Capabilities().CanSnapshot {
			return
		}
		parent := i.in(sandbox.Running)
		i.image = parent.Name + "-system"
		for range 2 {
			require.NoError(t, i.Snapshot(ctx, parent.Name, i.image, "fork"))
		}
		snapshot := runtimes.Resource{Name: i.image, SandboxID: "fork", State: sandbox.Stopped}
		require.Equal(t, []runtimes.Resource{snapshot}, i.list(runtimes.Snapshots))
		require.NoError(t, i.ask(parent.Name))
		require.NoError(t, i.ask(i.in(sandbox.Running).Name))
	})
}

func TestWhatARuntimeLacksIsUnsupportedAndChangesNothing(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, newInstallation func(*testing.T) installation) {
		ctx, i := t.Context(), newInstallation(t)
		capabilities := i.Capabilities()
		c := i.in(sandbox.Running)
		if !capabilities.CanFreeze {
			require.ErrorIs(t, i.Pause(ctx, c.Name), errors.ErrUnsupported)
		}
		if !capabilities.CanHalt {
			require.ErrorIs(t, i.Halt(ctx, c.Name), errors.ErrUnsupported)
		}
		if !capabilities.HasDefaultImage {
			_, err := i.Prepare(ctx, "", func(string) {})
			require.ErrorIs(t, err, errors.ErrUnsupported)
		}
		if !capabilities.CanSnapshot {
			require.ErrorIs(t, i.Snapshot(ctx, c.Name, c.Name+"-system", "fork"), errors.ErrUnsupported)
		}
		require.Equal(t, capabilities.CanSnapshot, capabilities.NoSnapshotReason == "")
		if !capabilities.HasNamedNetworks {
			networked := i.describe()
			networked.Network = "named"
			_, err := i.Create(ctx, networked)
			require.ErrorIs(t, err, errors.ErrUnsupported)
		}
		require.NoError(t, i.ask(c.Name))
		require.Len(t, i.list(runtimes.Volumes), 2)
		require.Empty(t, i.list(runtimes.Snapshots))
	})
}
