package engine_test

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/runtimes/podlike"
	"github.com/respawn/respawn/internal/server/runtimes/process"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// host is an engine with a bucket of its own, and the record of one sandbox that has no container yet.
type host struct {
	*engine.Engine
	t *testing.T
	// dir is the runtime's folder.
	dir    string
	record records.Sandbox
}

func likePods(t *testing.T) *host {
	dir := t.TempDir()
	return newHost(t, dir, podlike.New(dir, testenv.Built(t, "respawn-guest")))
}

func asProcesses(t *testing.T) *host {
	dir := t.TempDir()
	return newHost(t, dir, &process.Runtime{Dir: dir, Guest: testenv.Built(t, "respawn-guest")})
}

func newHost(t *testing.T, dir string, runtime runtimes.Runtime) *host {
	bucket, err := store.Open(t.Context(), "file://"+t.TempDir())
	require.NoError(t, err)
	e := &engine.Engine{
		Host:    "pool",
		Store:   bucket,
		Runtime: &runtimes.Guests{Runtime: runtime},
		Log:     slog.New(slog.DiscardHandler),
	}
	record := records.Sandbox{ID: records.NewID(), Name: "web", Stamp: records.Stamp{Epoch: 1}}
	record.Settings.Spec = sandbox.Spec{Image: "any", Agent: sandbox.Agent{Name: sandbox.Scripted}}.WithDefaults()
	record.Current = record.NextPlacement(e.Host, 1)
	require.NoError(t, bucket.SaveSandbox(t.Context(), record))
	t.Cleanup(func() { assert.NoError(t, e.RemoveStrays(context.Background(), record.ID, records.Placement{})) })
	return &host{Engine: e, t: t, dir: dir, record: record}
}

// create brings the sandbox up, with one file in its workspace.
func (h *host) create() {
	ctx := h.t.Context()
	prepared, err := h.Prepare(ctx, steps.PrepareInput{Sandbox: h.record})
	require.NoError(h.t, err)
	h.record.Current.Image = prepared.Image
	_, err = h.Create(ctx, h.record)
	require.NoError(h.t, err)
	require.False(h.t, h.start().WorkspaceIntact)
	_, err = h.Clone(ctx, steps.CloneInput{Sandbox: h.record})
	require.NoError(h.t, err)
	require.NoError(h.t, os.WriteFile(h.workFile(), []byte("work"), 0o600))
}

func (h *host) workFile() string {
	return filepath.Join(h.dir, "volumes", h.record.Current.Workspace, "data", "project", "work.txt")
}

func (h *host) start() guestapi.Status {
	require.NoError(h.t, h.Start(h.t.Context(), h.record))
	status, err := h.Configure(h.t.Context(), h.record, guestapi.Config{})
	require.NoError(h.t, err)
	return status
}

// look returns what Look says of a placement, and checks that LookAll agrees.
func (h *host) look(placement records.Placement) records.Observation {
	found, err := h.Observe(h.t.Context(), placement)
	require.NoError(h.t, err)
	all, err := h.ObserveAll(h.t.Context(), []records.Placement{placement, {}})
	require.NoError(h.t, err)
	require.Equal(h.t, []records.Observation{found, {}}, all)
	return found
}

func (h *host) containers() []runtimes.Resource {
	containers, err := h.Runtime.List(h.t.Context(), runtimes.Containers)
	require.NoError(h.t, err)
	return containers
}

func requireRefusal(t *testing.T, err error, message string) {
	t.Helper()
	require.EqualError(t, err, message)
	require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
}

func TestAStoppedPodCountsAsStoppedAndStartsAgainWithItsWorkspace(t *testing.T) {
	t.Parallel()
	h := likePods(t)
	h.create()

	require.NoError(t, h.Stop(t.Context(), h.record))
	require.Empty(t, h.containers())
	require.Equal(t, sandbox.Stopped, h.look(h.record.Current).Container)
	_, err := h.Guest(t.Context(), h.record.Current)
	require.ErrorIs(t, err, steps.ErrNotRunning)

	require.True(t, h.start().WorkspaceIntact)
	require.Equal(t, sandbox.Running, h.look(h.record.Current).Container)
	require.FileExists(t, h.workFile())
}

func TestAPodThatCannotBeStartedAgainCountsAsGone(t *testing.T) {
	t.Parallel()
	h := likePods(t)
	_, err := h.Create(t.Context(), h.record)
	require.NoError(t, err)

	unnamed := h.record.Current
	unnamed.Container = ""
	require.Equal(t, records.Observation{Workspace: true, StateVolume: true}, h.look(unnamed))

	require.NoError(t, h.Runtime.Remove(t.Context(), runtimes.Volumes, h.record.Current.StateVolume))
	require.Equal(t, records.Observation{Workspace: true}, h.look(h.record.Current))
}

func TestWhereStoppedContainersAreKeptAMissingOneIsGone(t *testing.T) {
	t.Parallel()
	h := asProcesses(t)
	_, err := h.Create(t.Context(), h.record)
	require.NoError(t, err)
	require.NoError(t, h.Runtime.Remove(t.Context(), runtimes.Containers, h.record.Current.Container))
	require.Equal(t, records.Observation{Workspace: true, StateVolume: true}, h.look(h.record.Current))
}

func TestACheckpointOfAStoppedSandboxRestoresItsFilesAndLeavesNoHelper(t *testing.T) {
	t.Parallel()
	for name, newHost := range map[string]func(*testing.T) *host{"podlike": likePods, "process": asProcesses} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, h := t.Context(), newHost(t)
			h.create()
			require.NoError(t, h.Stop(ctx, h.record))
			before := h.containers()

			order := steps.CheckpointOrder{At: time.Now(), Cause: sandbox.CauseRecycle, BeforeRemoval: true}
			taken, err := h.Checkpoint(ctx, h.record, order)
			require.NoError(t, err)
			require.NotEmpty(t, taken.ID)
			require.Equal(t, before, h.containers())

			require.NoError(t, h.Remove(ctx, h.record.Current))
			require.NoFileExists(t, h.workFile())
			_, err = h.Create(ctx, h.record)
			require.NoError(t, err)
			h.start()
			restored, err := h.RestoreWorkspace(ctx, h.record)
			require.NoError(t, err)
			require.Equal(t, taken.ID, restored.From.ID)
			require.FileExists(t, h.workFile())
		})
	}
}

func TestAPodWhoseGuestAnswersAgainIsNotStoppedAsStalled(t *testing.T) {
	t.Parallel()
	h := likePods(t)
	h.create()
	h.Runtime.Close()
	h.StopStalled(t.Context(), h.record.Current.Container)
	require.Equal(t, sandbox.Running, h.look(h.record.Current).Container)
}

func TestAPodIsQuiescedThoughItCannotBeFrozenOrThawed(t *testing.T) {
	t.Parallel()
	h := likePods(t)
	h.create()
	requireRefusal(t, h.Pause(t.Context(), h.record),
		`host "pool" cannot pause a sandbox; stop it instead: respawn stop web`)

	_, err := h.Quiesce(t.Context(), h.record)
	require.NoError(t, err)
	status, err := h.Status(t.Context(), h.record.Current)
	require.NoError(t, err)
	require.True(t, status.Closed)
}

func TestPrepareRefusesTheDefaultImageWhereThereIsNone(t *testing.T) {
	t.Parallel()
	h := likePods(t)
	h.record.Settings.Spec.Image = ""
	_, err := h.Prepare(t.Context(), steps.PrepareInput{Sandbox: h.record})
	requireRefusal(t, err, `image: host "pool" cannot build the default image; `+
		`name one that has the agent, with --image or the worker's --default-image`)
}

func TestPrepareRefusesANamedNetworkWhereThereAreNone(t *testing.T) {
	t.Parallel()
	h := likePods(t)
	h.record.Settings.Spec.Network = sandbox.NetworkNone
	_, err := h.Prepare(t.Context(), steps.PrepareInput{Sandbox: h.record})
	require.NoError(t, err)

	h.record.Settings.Spec.Network = "backend"
	_, err = h.Prepare(t.Context(), steps.PrepareInput{Sandbox: h.record})
	requireRefusal(t, err, `network: host "pool" has no named networks such as "backend"; use default or none`)
}

func TestPrepareLeavesANamedNetworkToTheHostThatHasTheContainer(t *testing.T) {
	t.Parallel()
	h := likePods(t)
	h.record.Settings.Spec.Network = "backend"
	h.record.Current.Host = "docker-host"
	h.record.Current.Image = "prepared-there"
	prepared, err := h.Prepare(t.Context(), steps.PrepareInput{Sandbox: h.record})
	require.NoError(t, err)
	require.Equal(t, "prepared-there", prepared.Image)
}

func TestTheProcessRuntimeTakesTheDefaultImageAndAnyNetwork(t *testing.T) {
	t.Parallel()
	h := asProcesses(t)
	h.record.Settings.Spec.Image = ""
	h.record.Settings.Spec.Network = "backend"
	h.create()
}

func TestASnapshotIsRefusedWithTheRuntimesReason(t *testing.T) {
	t.Parallel()
	requireRefusal(t, likePods(t).SnapshotSystem(t.Context(), "web", "image", "fork"),
		"--with-system needs Docker: a pod cannot be saved as an image")
	requireRefusal(t, asProcesses(t).SnapshotSystem(t.Context(), "web", "image", "fork"),
		"--with-system needs Docker: the process runtime has no system of its own")
}
