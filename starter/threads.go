package starter

import (
	"cmp"
	"context"
	"net/http"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// Lineage says what a new conversation takes from its parent.
type Lineage struct {
	// Parent is by default the main conversation of the same sandbox.
	Parent sandbox.Ref
	// Agent and Model, if set, take the place of the parent's.
	Agent sandbox.Agent
	Model string
}

// Branch says what a fork keeps of its parent.
type Branch struct {
	Lineage
	// At is the last turn kept; nil means the newest. At 0 the fork has no memory.
	At *int
	// Drop lists turns to leave out.
	Drop []sandbox.Range
	// Thread, if set, is the text of [Client.Editable] after editing.
	Thread string
	// Summary, if set, is all that the fork knows. See [Client.Summarize].
	Summary string
	// WithSystem brings the container's own file system into a new sandbox.
	WithSystem bool
}

// overrides checks what a new conversation has of its own, before JSON can change the form of a mistake.
func (l Lineage) overrides(title string) (api.Overrides, error) {
	agent := l.Agent.Canonical()
	return api.Overrides{Agent: agent, Model: l.Model, Title: title}, agent.Validate()
}

// New adds an empty conversation to a sandbox. It shares the files and processes of the others.
func (c *Client) New(ctx context.Context, ref sandbox.Ref, lineage Lineage, given ...Option) (Outcome, error) {
	o := collect(given)
	overrides, err := lineage.overrides(o.title)
	if err != nil {
		return Outcome{}, err
	}
	body := api.NewInputBody{Name: ref.Name(), Parent: lineage.Parent.Conversation, Overrides: overrides}
	if lineage.Parent.Sandbox != ref.Sandbox {
		body.ParentSandbox = lineage.Parent.Sandbox
	}
	op := onSandbox(ref.Sandbox, "/conversations")
	op.body = body
	return c.operate(ctx, op, o)
}

// Fork makes a conversation from the turns of another, which stays as it was. If ref's sandbox does
// not exist, it is made, with the workspace as of that turn.
func (c *Client) Fork(ctx context.Context, ref sandbox.Ref, branch Branch, given ...Option) (Outcome, error) {
	o := collect(given)
	parent := branch.Parent
	parent.Sandbox = cmp.Or(parent.Sandbox, ref.Sandbox)
	if err := validateRef(parent); err != nil {
		return Outcome{}, err
	}
	if err := api.CheckText(api.UploadPrompt, branch.Summary); err != nil {
		return Outcome{}, err
	}
	if err := api.CheckText(api.UploadThread, branch.Thread); err != nil {
		return Outcome{}, err
	}
	overrides, err := branch.overrides(o.title)
	if err != nil {
		return Outcome{}, err
	}
	op := onConversation(parent, "/fork")
	op.subject = ref
	op.body = api.ForkInputBody{
		To:         ref.String(),
		At:         branch.At,
		Drop:       branch.Drop,
		Thread:     branch.Thread,
		Summary:    branch.Summary,
		WithSystem: branch.WithSystem,
		Overrides:  overrides,
	}
	return c.operate(ctx, op, o)
}

// Summarize has a throwaway fork of the agent write a summary of the turns up to at, or of all for nil.
// It always waits.
func (c *Client) Summarize(ctx context.Context, ref sandbox.Ref, at *int, given ...Option) (Summary, error) {
	op := onConversation(ref, "/summary")
	op.body = api.SummaryInputBody{At: at}
	summary, _, err := runOn[Summary](ctx, c, op, collect(given))
	return summary, err
}

// RemoveConversation removes one conversation. A sandbox's last needs [Force], and takes the sandbox with it.
func (c *Client) RemoveConversation(ctx context.Context, ref sandbox.Ref, given ...Option) (Outcome, error) {
	o := collect(given)
	op := onConversation(ref, "").forcedIf(o.force)
	op.method = http.MethodDelete
	return c.operate(ctx, op, o)
}
