package starter

import (
	"cmp"
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// Checking says how an agent's work is judged. With no Check, a turn that ends well has passed.
type Checking struct {
	// Check is a line of shell, which runs in the project folder after the turn. Exit code 0 passes.
	Check string
	// CheckTimeout is by default ten minutes.
	CheckTimeout sandbox.Duration
	// Retries is how often the agent is given the output of a check that has failed, for another turn.
	Retries int
}

func (c Checking) validate(text string) error {
	if err := api.CheckText(api.UploadPrompt, text); err != nil || c.Check == "" {
		return err
	}
	return api.CheckCommand(c.Check)
}

// Trying says which attempts a try makes.
type Trying struct {
	// Attempts is by default one for each of several agents or models, or else 3.
	Attempts int
	// Agents and Models are dealt round. With none, an attempt has the conversation's own.
	Agents []sandbox.Agent
	Models []string
	Checking
	// KeepBest adopts the best attempt, if that has passed.
	KeepBest bool
}

// Tried is what came of a try. After [Detach] it has only its ticket.
type Tried struct {
	Ticket
	// Attempts has the best first.
	Attempts []sandbox.Attempt `json:"attempts"`
	// Kept names the attempt that was adopted, if one was.
	Kept    string   `json:"kept"`
	Notices []string `json:"notices,omitempty"`
	// Failure is the error of a try that has attempts all the same: none has passed, or the best could not be adopted.
	Failure *sandbox.Error `json:"error,omitempty"`
}

// Try forks a conversation into several sandboxes, gives each the prompt, and ranks them. They stay, stopped, until one
// is adopted or they are removed.
func (c *Client) Try(ctx context.Context, ref sandbox.Ref, text string, how Trying, given ...Option) (Tried, error) {
	if err := how.validate(text); err != nil {
		return Tried{}, err
	}
	body := api.TryInputBody{
		Text:     text,
		Attempts: how.Attempts,
		Models:   how.Models,
		KeepBest: how.KeepBest,
		Checking: api.Checking(how.Checking),
	}
	for _, agent := range how.Agents {
		agent = agent.Canonical()
		if err := agent.Validate(); err != nil {
			return Tried{}, err
		}
		body.Agents = append(body.Agents, agent)
	}
	op := onConversation(ref, "/try")
	op.body = body
	op.isTrial = true
	tried, ticket, err := runOn[Tried](ctx, c, op, collect(given))
	tried.Ticket = cmp.Or(tried.Ticket, ticket)
	return tried, orFailure(err, tried.Failure)
}

// orFailure returns a call's own error, or else the failure that its answer reports.
func orFailure(err error, failure *sandbox.Error) error {
	if err == nil && failure != nil {
		return failure
	}
	return err
}

// Adopt gives a conversation the files and the memory of one of its attempts, and removes all the attempts of that try.
// It needs [Force] if the conversation or its files have changed since. As after a [Client.Rewind], which takes an
// adoption back, the name has a new id.
func (c *Client) Adopt(ctx context.Context, ref, winner sandbox.Ref, given ...Option) (Outcome, error) {
	o := collect(given)
	op := onConversation(ref, "/adopt").forcedIf(o.force)
	op.body = api.AdoptInputBody{Winner: winner.String()}
	return c.operate(ctx, op, o)
}
