package starter

import (
	"context"
	"io"
	"net/url"
	"strconv"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Status returns a sandbox as its host shows it to be.
func (c *Client) Status(ctx context.Context, name string) (sandbox.Sandbox, error) {
	if err := sandbox.ValidateName(name); err != nil {
		return sandbox.Sandbox{}, err
	}
	return get[sandbox.Sandbox](ctx, c, sandboxPath(name)+"/status", nil)
}

// List returns, by name, the sandboxes that have all of the labels.
func (c *Client) List(ctx context.Context, labels map[string]string) ([]sandbox.Sandbox, error) {
	query := url.Values{}
	for key, value := range labels {
		query.Add("label", key+"="+value)
	}
	return get[[]sandbox.Sandbox](ctx, c, "/status", query)
}

// DiffOptions says what [Client.Diff] shows.
type DiffOptions struct {
	// Turn is by default the last.
	Turn int
	// All shows the files that git ignores, which are otherwise only counted.
	All bool
}

// Diff writes what a turn changed in the project folder, in git's format.
func (c *Client) Diff(ctx context.Context, w io.Writer, ref sandbox.Ref, o DiffOptions) error {
	return c.download(ctx, w, conversationPath(ref)+"/diff", url.Values{"turn": {strconv.Itoa(o.Turn)}, "all": {strconv.FormatBool(o.All)}})
}

// SetupLog writes the output of setup.sh in the last operation that ran it, following a run that is live.
func (c *Client) SetupLog(ctx context.Context, w io.Writer, name string) error {
	return c.download(ctx, w, sandboxPath(name)+"/setup-log", nil)
}

// Checkpoints returns a sandbox's checkpoints, oldest first.
func (c *Client) Checkpoints(ctx context.Context, name string) ([]sandbox.Checkpoint, error) {
	return get[[]sandbox.Checkpoint](ctx, c, sandboxPath(name)+"/checkpoints", nil)
}

// Hosts returns every host that has had a worker.
func (c *Client) Hosts(ctx context.Context) ([]sandbox.Host, error) {
	return get[[]sandbox.Host](ctx, c, "/hosts", nil)
}

// Checks has the worker check its engine, Temporal, the bucket and the guest.
func (c *Client) Checks(ctx context.Context) ([]sandbox.Check, error) {
	return get[[]sandbox.Check](ctx, c, "/checks", nil)
}

// Phase is how far a request has come.
type Phase string

// The phases of a request.
const (
	Running   Phase = "running"
	Completed Phase = "completed"
	Failed    Phase = "failed"
)

// Operation is a request that has started.
type Operation struct {
	Name       string `json:"name"`
	WorkflowID string `json:"workflow_id"`
	Phase      Phase  `json:"phase"`
	Step       string `json:"step,omitempty"`
	// Turn is the turn that a prompt is or became.
	Turn    int            `json:"turn,omitempty"`
	Seeded  bool           `json:"seeded"`
	Notices []string       `json:"notices,omitempty"`
	Error   *sandbox.Error `json:"error,omitempty"`
}

// Operation returns how far a request to a sandbox has come. One that still waits behind others is not found.
func (c *Client) Operation(ctx context.Context, name, requestID string) (Operation, error) {
	temporal, _, err := c.connect(ctx)
	if err != nil {
		return Operation{}, err
	}
	id := wire.Request{Sandbox: name, ID: requestID}.WorkflowID()
	progress, err := temporal.Describe(ctx, id)
	operation := Operation{Name: string(progress.Op), WorkflowID: id, Phase: Running, Step: progress.Step.Label, Turn: progress.Step.Turn}
	switch {
	case err != nil:
		return operation, sandbox.CodeUnavailable.Errorf("Temporal cannot be reached: %v", err)
	case progress.Op == "":
		return operation, sandbox.CodeNotFound.Errorf("sandbox %q has not started a request %.200q", name, requestID)
	case progress.Running:
		return operation, nil
	}
	result, err := temporal.Result(ctx, id)
	operation.Phase, operation.Turn, operation.Seeded, operation.Notices, operation.Error = Completed, result.Turn, result.Seeded, result.Notices, result.Failure
	if err != nil {
		operation.Error = sandbox.AsError(err)
	}
	if operation.Error != nil {
		operation.Phase = Failed
	}
	return operation, nil
}
