package starter

import (
	"cmp"
	"context"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/wire"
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

func (c *Client) origin(ctx context.Context, child sandbox.Ref, l Lineage, o options) (wire.Origin, error) {
	l.Parent.Sandbox = cmp.Or(l.Parent.Sandbox, child.Sandbox)
	destination := api.Destination{Conversation: child.Name(), From: l.Parent.Sandbox}
	title, err := c.maskTitle(ctx, child.Sandbox, o.title, destination)
	return wire.Origin{From: l.Parent, Agent: l.Agent.Canonical(), Model: l.Model, Title: title}, err
}

// New adds an empty conversation to a sandbox. It shares the files and processes of the others.
func (c *Client) New(ctx context.Context, ref sandbox.Ref, lineage Lineage, given ...Option) (Outcome, error) {
	o := collect(given)
	origin, err := c.origin(ctx, ref, lineage, o)
	if err != nil {
		return Outcome{}, err
	}
	return c.operate(ctx, wire.Request{Op: wire.New, Sandbox: ref.Sandbox, Conversation: ref.Name(), Origin: origin}, o)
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

// Fork makes a conversation from the turns of another, which stays as it was. If ref's sandbox does
// not exist, it is made, with the workspace as of that turn.
func (c *Client) Fork(ctx context.Context, ref sandbox.Ref, branch Branch, given ...Option) (Outcome, error) {
	o := collect(given)
	origin, err := c.origin(ctx, ref, branch.Lineage, o)
	if err != nil {
		return Outcome{}, err
	}
	origin.From.Conversation = origin.From.Name()
	origin.At, origin.Drop, origin.WithSystem = branch.At, branch.Drop, branch.WithSystem
	destination := api.Destination{Conversation: ref.Name(), From: origin.From.Sandbox}
	switch {
	case branch.Summary != "" && (branch.Thread != "" || branch.Drop != nil):
		return Outcome{}, sandbox.CodeInvalid.Errorf("a fork from a summary has no turns to edit or drop")
	case branch.Summary != "":
		summary, err := c.uploadText(ctx, ref.Sandbox, destination, api.UploadPrompt, branch.Summary)
		if err != nil {
			return Outcome{}, err
		}
		origin.Summary = summary.Checksum
	case branch.Thread != "":
		thread, err := c.uploadText(ctx, ref.Sandbox, destination, api.UploadThread, branch.Thread)
		if err != nil {
			return Outcome{}, err
		}
		origin.Thread = thread.Checksum
	}
	return c.operate(ctx, wire.Request{Op: wire.Fork, Sandbox: ref.Sandbox, Conversation: ref.Name(), Origin: origin}, o)
}

// Summary is an agent's account of a conversation's turns up to At.
type Summary struct {
	Text string `json:"summary"`
	At   int    `json:"at"`
}

// Summarize has a throwaway fork of the agent write a summary of the turns up to at, or of all for nil.
// It always waits.
func (c *Client) Summarize(ctx context.Context, ref sandbox.Ref, at *int, given ...Option) (Summary, error) {
	o := collect(given)
	o.detach = false
	_, result, err := c.run(ctx, wire.Request{Op: wire.Summarize, Sandbox: ref.Sandbox, Conversation: ref.Name(), Origin: wire.Origin{At: at}}, o)
	if err != nil {
		return Summary{}, err
	}
	var text strings.Builder
	err = c.download(ctx, &text, sandboxPath(ref.Sandbox)+"/uploads/"+result.Summary, nil)
	return Summary{Text: text.String(), At: result.Turn}, err
}

// RemoveConversation removes one conversation. A sandbox's last needs [Force], and takes the sandbox with it.
func (c *Client) RemoveConversation(ctx context.Context, ref sandbox.Ref, given ...Option) (Outcome, error) {
	o := collect(given)
	return c.operate(ctx, wire.Request{Op: wire.RemoveConversation, Sandbox: ref.Sandbox, Conversation: ref.Name(), Force: o.force}, o)
}
