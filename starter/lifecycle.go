package starter

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// onSandbox is a POST to one of a sandbox's routes.
func onSandbox(name, route string) operation {
	return operation{method: http.MethodPost, path: api.SandboxPath(name) + route, subject: sandbox.Ref{Sandbox: name}}
}

// validateRef keeps a name that is none out of a route's path, where it might name another route.
func validateRef(ref sandbox.Ref) error {
	if err := sandbox.ValidateName(ref.Sandbox); err != nil {
		return err
	}
	return sandbox.ValidateName(ref.Name())
}

// runOn is [run] for an operation on a sandbox or a conversation.
func runOn[Answer any](ctx context.Context, c *Client, op operation, o options) (Answer, Ticket, error) {
	if err := validateRef(op.subject); err != nil {
		var none Answer
		return none, Ticket{}, err
	}
	return run[Answer](ctx, c, op, o)
}

// operate runs an operation whose answer is its sandbox.
func (c *Client) operate(ctx context.Context, op operation, o options) (Outcome, error) {
	outcome, ticket, err := runOn[Outcome](ctx, c, op, o)
	if outcome.Name == "" {
		outcome.Sandbox = api.NameOnly(op.subject.Sandbox)
	}
	outcome.Ticket = cmp.Or(outcome.Ticket, ticket)
	// A worker of an earlier release runs no install, and does not say so.
	outcome.Install = cmp.Or(outcome.Install, sandbox.InstallNone)
	return outcome, err
}

// Create makes a sandbox and its main conversation. It uploads the spec's local paths.
func (c *Client) Create(ctx context.Context, name string, spec sandbox.Spec, given ...Option) (Outcome, error) {
	o := collect(given)
	settings, notices, err := c.uploadSpec(ctx, name, spec, nil, o)
	if err != nil {
		return Outcome{}, err
	}
	outcome, err := c.operate(ctx, operation{
		method:  http.MethodPost,
		path:    "/sandboxes",
		body:    api.CreateInputBody{Name: name, Title: o.title, NoCache: o.noCache, Settings: settings},
		subject: sandbox.Ref{Sandbox: name},
	}, o)
	outcome.Notices = slices.Concat(notices, outcome.Notices)
	return outcome, err
}

// Change is new settings for a sandbox.
type Change struct {
	// Spec's fields that are set take the place of the sandbox's. Its maps and lists are added to.
	Spec sandbox.Spec
	// Replace makes Spec the whole of the settings.
	Replace bool
	// Unset names what goes back to its default, as [sandbox.Spec.Without] takes it.
	Unset []string
}

// Set stores new settings, which the next restart, reset or start applies.
func (c *Client) Set(ctx context.Context, name string, change Change, given ...Option) (Outcome, error) {
	o := collect(given)
	storedInclude, err := c.storedInclude(ctx, name, change, o)
	if err != nil {
		return Outcome{}, err
	}
	settings, notices, err := c.uploadSpec(ctx, name, change.Spec, storedInclude, o)
	if err != nil {
		return Outcome{}, err
	}
	op := onSandbox(name, "")
	op.method = http.MethodPatch
	op.body = api.SetInputBody{Settings: settings, Replace: change.Replace, Unset: change.Unset}
	outcome, err := c.operate(ctx, op, o)
	outcome.Notices = slices.Concat(notices, outcome.Notices)
	return outcome, err
}

// Pause freezes a sandbox's processes.
func (c *Client) Pause(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.operate(ctx, onSandbox(name, "/pause"), collect(given))
}

// Stop ends a sandbox's processes and keeps its volumes. It returns once the container is down.
func (c *Client) Stop(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.operate(ctx, onSandbox(name, "/stop"), collect(given))
}

// Resume does the least that gets a sandbox running, up to rebuilding it from the bucket.
func (c *Client) Resume(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.operate(ctx, onSandbox(name, "/resume"), collect(given))
}

// Wake readies a sandbox for [Client.Exec] and the other calls that resume one without a word. It
// returns what the user should be told, such as that changes were lost with a volume. A sandbox whose
// setup fails is no error, since commands are how that is mended.
func (c *Client) Wake(ctx context.Context, name string, given ...Option) (notices []string, _ error) {
	// A worker of an earlier release has no such route, and leaves the resume to the call that follows.
	if worker, err := c.workerInfo(ctx); err != nil || !worker.Follows {
		return nil, err
	}
	woken, _, err := runOn[api.Woken](ctx, c, onSandbox(name, "/wake"), collect(given))
	return woken.Notices, err
}

// Restart stops a sandbox, starts it on its newest settings and runs setup again.
func (c *Client) Restart(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.operate(ctx, onSandbox(name, "/restart"), collect(given))
}

// Reset moves a sandbox's conversations to a clean container and workspace.
func (c *Client) Reset(ctx context.Context, name string, given ...Option) (Outcome, error) {
	o := collect(given)
	op := onSandbox(name, "/reset").forcedIf(o.force)
	op.query.Set("keep_workspace", strconv.FormatBool(o.keepWorkspace))
	if o.noCache {
		op.query.Set("no_cache", "true")
	}
	return c.operate(ctx, op, o)
}

func (op operation) forcedIf(force bool) operation {
	op.query = url.Values{"force": {strconv.FormatBool(force)}}
	return op
}

// Recycle checkpoints a sandbox and removes its container and volumes.
func (c *Client) Recycle(ctx context.Context, name string, given ...Option) (Outcome, error) {
	o := collect(given)
	return c.operate(ctx, onSandbox(name, "/recycle").forcedIf(o.force), o)
}

// Archive is [Client.Recycle] with no way back but a fork.
func (c *Client) Archive(ctx context.Context, name string, given ...Option) (Outcome, error) {
	o := collect(given)
	return c.operate(ctx, onSandbox(name, "/archive").forcedIf(o.force), o)
}

// Remove leaves nothing of a sandbox. It waits for no other operation.
func (c *Client) Remove(ctx context.Context, name string, given ...Option) (Outcome, error) {
	op := onSandbox(name, "")
	op.method = http.MethodDelete
	return c.operate(ctx, op, collect(given))
}

// Checkpoint stores the workspace now.
func (c *Client) Checkpoint(ctx context.Context, name string, given ...Option) (Outcome, error) {
	return c.operate(ctx, onSandbox(name, "/checkpoints"), collect(given))
}

// Restore puts the workspace back as it was at a checkpoint, after taking one that undoes this.
func (c *Client) Restore(ctx context.Context, name, checkpoint string, given ...Option) (Outcome, error) {
	o := collect(given)
	op := onSandbox(name, "/restore").forcedIf(o.force)
	op.query.Set("checkpoint", checkpoint)
	return c.operate(ctx, op, o)
}

// Abort cancels the running or queued request with an id, or for "" the lifecycle operation that is
// running. It returns once that has undone itself.
func (c *Client) Abort(ctx context.Context, name, request string, given ...Option) (Aborted, error) {
	op := onSandbox(name, "/abort")
	op.query = url.Values{"request": {request}}
	aborted, ticket, err := runOn[Aborted](ctx, c, op, collect(given))
	aborted.Ticket = cmp.Or(aborted.Ticket, ticket)
	return aborted, err
}

// Drain closes a host to new sandboxes and moves its own off it.
func (c *Client) Drain(ctx context.Context, host string, given ...Option) (Drained, error) {
	o := collect(given)
	return c.drain(ctx, host, url.Values{"force": {strconv.FormatBool(o.force)}}, o)
}

// Undrain opens a host to new sandboxes again.
func (c *Client) Undrain(ctx context.Context, host string, given ...Option) (Drained, error) {
	return c.drain(ctx, host, url.Values{"undo": {"true"}}, collect(given))
}

func (c *Client) drain(ctx context.Context, host string, query url.Values, o options) (Drained, error) {
	if err := sandbox.ValidateName(host); err != nil {
		return Drained{}, err
	}
	op := operation{method: http.MethodPost, path: "/hosts/" + host + "/drain", query: query}
	drained, ticket, err := run[Drained](ctx, c, op, o)
	drained.Ticket = cmp.Or(drained.Ticket, ticket)
	return drained, err
}
