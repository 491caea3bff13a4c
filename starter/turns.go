package starter

import (
	"cmp"
	"context"
	"net/http"
	"net/url"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// onConversation is a POST to one of a conversation's routes.
func onConversation(ref sandbox.Ref, route string) operation {
	return operation{method: http.MethodPost, path: conversationPath(ref) + route, subject: ref}
}

// Prompt runs one turn, and resumes the sandbox first if it is not running. A turn that reached
// the agent is returned even with an error, as when it was cancelled or its checkpoint failed.
func (c *Client) Prompt(ctx context.Context, ref sandbox.Ref, text string, given ...Option) (Reply, error) {
	if err := api.CheckText(api.UploadPrompt, text); err != nil {
		return Reply{}, err
	}
	o := collect(given)
	if err := c.checkFiles(ctx, text, o.files); err != nil {
		return Reply{}, err
	}
	op := onConversation(ref, "/prompt")
	op.body = api.TextInputBody{Text: text, Files: o.files}
	op.isPrompt = true
	answer, ticket, err := runOn[promptAnswer](ctx, c, op, o)
	answer.Ticket = cmp.Or(answer.Ticket, ticket)
	return answer.Reply, orFailure(err, answer.Failure)
}

// checkFiles refuses files that the worker would refuse, or that it is too old to know of.
func (c *Client) checkFiles(ctx context.Context, text string, files []sandbox.File) error {
	if len(files) == 0 {
		return nil
	}
	if _, err := api.CheckFiles(text, files); err != nil {
		return err
	}
	worker, err := c.workerInfo(ctx)
	if err != nil {
		return err
	}
	if !worker.PromptFiles {
		return sandbox.CodeConflict.Errorf(
			"the worker at %s runs an earlier release of respawn, which has no files in a prompt: upgrade it", c.config.URL)
	}
	return nil
}

// Steer puts a message into the live turn, where the agent can take one, and otherwise makes it the very next turn.
func (c *Client) Steer(ctx context.Context, ref sandbox.Ref, text string, given ...Option) (Steered, error) {
	if err := api.CheckText(api.UploadPrompt, text); err != nil {
		return Steered{}, err
	}
	o := collect(given)
	if len(o.files) > 0 {
		return Steered{}, sandbox.CodeInvalid.Errorf("a steering message takes no files: send them in a prompt")
	}
	op := onConversation(ref, "/steer")
	op.body = api.SteerInputBody{Text: text, OnlyIntoTurn: o.onlyIntoTurn}
	steered, ticket, err := runOn[Steered](ctx, c, op, o)
	steered.Ticket = cmp.Or(steered.Ticket, ticket)
	return steered, err
}

// Cancel ends the prompt with a request id, wherever it is, or for "" the live turn. It returns
// once the turn is recorded and the tools that it started have ended.
func (c *Client) Cancel(ctx context.Context, ref sandbox.Ref, prompt string, given ...Option) (Cancelled, error) {
	op := onConversation(ref, "/cancel")
	op.query = url.Values{"prompt": {prompt}}
	cancelled, ticket, err := runOn[Cancelled](ctx, c, op, collect(given))
	cancelled.Ticket = cmp.Or(cancelled.Ticket, ticket)
	return cancelled, err
}
