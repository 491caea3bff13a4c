package starter

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/worktree"
	"github.com/respawn/respawn/sandbox"
)

// Ran is what came of a run. After [Detach] it has only its ticket and its sandbox.
type Ran struct {
	Ticket
	sandbox.Attempt
	// Reply is that of the last turn.
	Reply   string   `json:"reply"`
	Notices []string `json:"notices,omitempty"`
	// Failure is the error of a run that has a patch all the same: its turn did not end well, or its check did not pass.
	Failure *sandbox.Error `json:"error,omitempty"`
}

// Run gives an agent one prompt in a sandbox that is made for it, and then removed. The patch is kept for 30 days; see
// [Client.RunPatch] and [Client.ApplyRun].
func (c *Client) Run(ctx context.Context, spec sandbox.Spec, text string, how Checking, given ...Option) (Ran, error) {
	if err := how.validate(text); err != nil {
		return Ran{}, err
	}
	o := collect(given)
	name := runName(o.id)
	uploading, stopUploading := o.untilCancelled(ctx)
	settings, notices, err := c.uploadSpec(uploading, name, spec, nil, o)
	stopUploading()
	if err != nil {
		return Ran{}, err
	}
	op := onSandbox(name, "/run")
	op.body = api.RunInputBody{Text: text, NoCache: o.noCache, Settings: settings, Checking: api.Checking(how)}
	op.isTrial = true
	ran, ticket, err := runOn[Ran](ctx, c, op, o)
	ran.Ticket = cmp.Or(ran.Ticket, ticket)
	ran.Notices = slices.Concat(notices, ran.Notices)
	return ran, orFailure(err, ran.Failure)
}

// runName returns the name of a run's sandbox, which a repeat of the request must have too.
func runName(requestID string) string {
	return fmt.Sprintf("run-%.6x", sha256.Sum256([]byte(requestID)))
}

func runPath(requestID string) string {
	return api.SandboxPath(runName(requestID)) + "/runs/" + url.PathEscape(requestID)
}

// RunPatch writes what the run with a request id has changed, as a patch that git apply takes.
func (c *Client) RunPatch(ctx context.Context, w io.Writer, requestID string) error {
	return c.download(ctx, w, runPath(requestID)+"/patch", nil)
}

// ApplyRun merges what the run with a request id has changed into the folder that its spec uploaded, or for a URL into
// the working tree that the program is in. After an error with sandbox.CodeConflict, nothing has changed.
func (c *Client) ApplyRun(ctx context.Context, spec sandbox.Spec, requestID string) (Applied, error) {
	dir := spec.Repo
	if spec.RepoIsURL() {
		dir = ""
	}
	x, err := c.newExchange(ctx, runName(requestID), spec, dir)
	if err != nil {
		return Applied{}, err
	}
	defer x.close()
	comparison, err := x.readComparison(ctx, httpRequest{method: http.MethodGet, path: runPath(requestID) + "/changes"})
	if err != nil {
		return Applied{}, err
	}
	plan, err := x.tree.PlanApply(ctx, comparison, x.blobs, worktree.OnConflict{})
	if err != nil {
		return Applied{}, err
	}
	if err := x.tree.Apply(plan, x.blobs); err != nil {
		return Applied{}, err
	}
	return Applied{Dir: x.tree.Dir, Files: fileChangesOf(plan.Edits), Notices: plan.Notices}, nil
}
