package starter

import (
	"cmp"
	"context"
	"strings"

	"github.com/respawn/respawn/internal/wire"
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

func (l Lineage) origin(child sandbox.Ref, o options) wire.Origin {
	l.Parent.Sandbox = cmp.Or(l.Parent.Sandbox, child.Sandbox)
	return wire.Origin{From: l.Parent, Agent: l.Agent, Model: l.Model, Title: o.title}
}

// New adds an empty conversation to a sandbox. It shares the files and processes of the others.
func (c *Client) New(ctx context.Context, ref sandbox.Ref, lineage Lineage, given ...Option) (Outcome, error) {
	o := collect(given)
	return c.operate(ctx, wire.Request{Op: wire.New, Sandbox: ref.Sandbox, Conversation: ref.Name(), Origin: lineage.origin(ref, o)}, o)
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
	origin := branch.origin(ref, o)
	origin.From.Conversation, origin.At, origin.Drop, origin.WithSystem = origin.From.Name(), branch.At, branch.Drop, branch.WithSystem
	switch {
	case branch.Summary != "" && (branch.Thread != "" || branch.Drop != nil):
		return Outcome{}, sandbox.CodeInvalid.Errorf("a fork from a summary has no turns to edit or drop")
	case branch.Summary != "":
		summary, err := c.uploadPrompt(ctx, ref.Sandbox, branch.Summary)
		if origin.Summary = summary.Upload; err != nil {
			return Outcome{}, err
		}
	case branch.Thread != "":
		thread, err := c.upload(ctx, ref.Sandbox, wire.UploadThread, strings.NewReader(branch.Thread))
		if origin.Thread = thread.Checksum; err != nil {
			return Outcome{}, err
		}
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
