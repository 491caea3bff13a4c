package starter

import (
	"context"
	"net/url"
	"strconv"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// Rewinding says how far a conversation goes back.
type Rewinding struct {
	// To is the last turn that stays, or 0 for none. Nil means the one before the last.
	To *int
	// KeepFiles rewinds the memory alone.
	KeepFiles bool
}

func (r Rewinding) validate(ref sandbox.Ref) error {
	if r.To != nil && *r.To < 0 {
		return sandbox.CodeInvalid.Errorf("a rewind goes to a turn or to 0, and not to %d", *r.To)
	}
	return validateRef(ref)
}

// Rewind takes a conversation's memory and its sandbox's files back to an earlier turn, which ends the sandbox's
// processes. The name then has a new id. In the outcome, Kept has all the turns, and Checkpoint the files as they were.
func (c *Client) Rewind(ctx context.Context, ref sandbox.Ref, how Rewinding, given ...Option) (Outcome, error) {
	if err := how.validate(ref); err != nil {
		return Outcome{}, err
	}
	o := collect(given)
	op := onConversation(ref, "/rewind").forcedIf(o.force)
	op.body = api.RewindInputBody(how)
	return c.operate(ctx, op, o)
}

// PlanRewind says what [Client.Rewind] would do now, such as which other conversations' work it would undo.
func (c *Client) PlanRewind(ctx context.Context, ref sandbox.Ref, how Rewinding) (sandbox.RewindPlan, error) {
	if err := how.validate(ref); err != nil {
		return sandbox.RewindPlan{}, err
	}
	query := url.Values{"keep_files": {strconv.FormatBool(how.KeepFiles)}}
	if how.To != nil {
		query.Set("to", strconv.Itoa(*how.To))
	}
	return get[sandbox.RewindPlan](ctx, c, conversationPath(ref)+"/rewind-plan", query)
}
