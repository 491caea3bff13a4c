package activities_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/respawn/respawn/activities"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

const hostName = "host"

// fixture is a worker's activities on a bucket in a temporary folder. It has no runtime.
type fixture struct {
	*activities.Activities
	t         *testing.T
	dir       string
	store     *store.Store
	workflows *runningWorkflows
}

func newFixture(t *testing.T) *fixture {
	dir := t.TempDir()
	bucket, err := store.Open(t.Context(), "file://"+dir)
	require.NoError(t, err)
	workflows := &runningWorkflows{}
	implementations := activities.New(
		&engine.Engine{Host: hostName, Store: bucket},
		fleet.New(fleet.Config{Host: hostName, Store: bucket}),
		dispatch.Client{Temporal: workflows},
		activities.Policy{CheckpointEvery: time.Minute},
	)
	return &fixture{Activities: implementations, t: t, dir: dir, store: bucket, workflows: workflows}
}

// runningWorkflows is a Temporal client that can only say whether a workflow is running.
type runningWorkflows struct {
	client.Client
	ids []string
}

func (r *runningWorkflows) DescribeWorkflowExecution(
	_ context.Context, id, _ string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	info := &workflow.WorkflowExecutionInfo{Status: enums.WORKFLOW_EXECUTION_STATUS_TERMINATED}
	if slices.Contains(r.ids, id) {
		info.Status = enums.WORKFLOW_EXECUTION_STATUS_RUNNING
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

// newThread returns the records of a sandbox that is being created, and of its main conversation.
func newThread(name string) steps.Thread {
	record := records.Sandbox{Stamp: records.Stamp{Epoch: 1}, ID: records.NewID(), Name: name, State: sandbox.Running}
	record.Settings.Spec = sandbox.Spec{Agent: sandbox.Agent{Name: sandbox.Scripted}}.WithDefaults()
	return steps.Thread{Record: record, Conversation: newConversation(sandbox.MainConversation)}
}

func newConversation(name string) records.Conversation {
	return records.Conversation{Stamp: records.Stamp{Epoch: 1}, ID: records.NewID(), Name: name}
}

// savedThread saves a sandbox whose main conversation has a turn for each prompt. Each turn has a session
// blob that knows the turns up to it.
func (f *fixture) savedThread(name string, prompts ...string) steps.Thread {
	ctx := f.t.Context()
	thread := newThread(name)
	conversation := &thread.Conversation
	box := f.store.Box(thread.Record.ID)
	for _, prompt := range prompts {
		transcriptID, err := box.SaveEvents(ctx, []sandbox.Event{
			{Seq: 1, Kind: sandbox.EventPrompt, Text: prompt},
			{Seq: 2, Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn},
		})
		require.NoError(f.t, err)
		conversation.Turns++
		conversation.Session.Turn = conversation.Turns
		turn := records.Turn{
			Turn:       sandbox.Turn{Turn: conversation.Turns, Checkpoint: "after-" + prompt},
			Transcript: transcriptID,
			Session:    conversation.Session,
		}
		require.NoError(f.t, box.SaveTurn(ctx, *conversation, turn))
	}
	f.save(thread)
	return thread
}

func (f *fixture) save(thread steps.Thread) {
	writes := steps.Writes{SandboxID: thread.Record.ID, Conversation: &thread.Conversation, Record: &thread.Record}
	require.NoError(f.t, f.Save(f.t.Context(), writes))
}

func (f *fixture) load(request wire.Request) steps.LoadResult {
	loaded, err := f.Load(f.t.Context(), request)
	require.NoError(f.t, err)
	return loaded
}

// folder returns where the bucket keeps one kind of a sandbox's objects.
func (f *fixture) folder(sandboxID, kind string) string {
	return filepath.Join(f.dir, "sandboxes", sandboxID, kind)
}

// files lists the paths of all that the bucket holds.
func (f *fixture) files() []string {
	var paths []string
	require.NoError(f.t, filepath.WalkDir(f.dir, func(path string, _ os.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}
