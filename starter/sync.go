package starter

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/worktree"
	"github.com/respawn/respawn/internal/guestapi"
)

// SyncOptions changes what [Client.Sync] does.
type SyncOptions struct {
	// Dir is the folder that stands for the sandbox's project. By default it is found from the working directory.
	Dir string
	// Check only tries.
	Check bool
}

// Synced is what a sync did to a sandbox, or with Check would do.
type Synced struct {
	// Outcome has no ticket if there was nothing to do. Its checkpoint undoes the sync.
	Outcome
	Files []FileChange `json:"files"`
	// NewCommits says that the folder had commits which the sandbox had not had from it.
	NewCommits bool `json:"new_commits"`
}

// Sync merges the new commits and edits of a folder on this machine into a sandbox, which it resumes if need be.
// After an error with sandbox.CodeConflict, nothing has changed.
func (c *Client) Sync(ctx context.Context, name string, so SyncOptions, given ...Option) (Synced, error) {
	o := collect(given)
	synced := Synced{Files: []FileChange{}}
	if c.isRepeat(ctx, name, o) && !so.Check {
		var err error
		synced.Outcome, err = c.operate(ctx, onSandbox(name, "/sync"), o)
		return synced, err
	}

	x, err := c.openExchange(ctx, name, so.Dir)
	if err != nil {
		return synced, err
	}
	defer x.close()
	plan, err := x.planSync(ctx)
	if err != nil {
		return synced, err
	}
	synced.Files = fileChangesOf(plan.Edits)
	synced.NewCommits = slices.ContainsFunc(plan.Repositories, func(head guestapi.UserHead) bool {
		return head.Pack != ""
	})
	if so.Check || (len(plan.Local) == 0 && !synced.NewCommits) {
		synced.Sandbox, err = c.Status(ctx, name)
	} else {
		synced.Outcome, err = x.submitSync(ctx, plan.SyncHeader, o)
	}
	if err == nil {
		synced.Notices = slices.Concat(plan.Notices, synced.Notices)
	}
	return synced, err
}

// isRepeat reports whether a sync with the caller's request id has started before.
func (c *Client) isRepeat(ctx context.Context, name string, o options) bool {
	if !o.mayRepeat {
		return false
	}
	_, err := c.Operation(ctx, name, o.id)
	return err == nil
}

func (x exchange) planSync(ctx context.Context) (worktree.SyncPlan, error) {
	manifest, err := x.tree.Manifest(ctx)
	if err != nil {
		return worktree.SyncPlan{}, err
	}
	body, err := json.Marshal(manifest)
	if err != nil {
		return worktree.SyncPlan{}, err
	}
	comparison, err := x.compare(ctx, http.MethodPost, workingTreePath(x.name, x.tree.ID())+"/compare", body)
	if err != nil {
		return worktree.SyncPlan{}, err
	}
	return x.tree.PlanSync(ctx, manifest, comparison, x.blobs)
}

func (x exchange) submitSync(ctx context.Context, header guestapi.SyncHeader, o options) (Outcome, error) {
	if err := x.tree.KeepID(); err != nil {
		return Outcome{}, err
	}
	content, writer := io.Pipe()
	defer content.Close()
	go func() { _ = writer.CloseWithError(x.writeSync(writer, header)) }()
	upload := httpRequest{method: http.MethodPost, path: api.SandboxPath(x.name) + "/uploads", body: content}
	uploaded, err := call[api.Uploaded](ctx, x.client, upload)
	if err != nil {
		return Outcome{}, err
	}

	notices, err := x.client.Wake(ctx, x.name, Observe(Observer{Step: o.observer.Step}))
	if err != nil {
		return Outcome{}, err
	}
	op := onSandbox(x.name, "/sync")
	op.query = url.Values{"upload": {uploaded.Checksum}}
	outcome, err := x.client.operate(ctx, op, o)
	outcome.Notices = slices.Concat(notices, outcome.Notices)
	return outcome, err
}

func (x exchange) writeSync(w io.Writer, header guestapi.SyncHeader) error {
	if err := json.NewEncoder(w).Encode(header); err != nil {
		return err
	}
	return x.blobs.Send(w, header.Contents())
}
