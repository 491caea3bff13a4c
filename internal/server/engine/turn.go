package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// NextTurn names the turn that a conversation has under way, or will have next.
func NextTurn(conversation records.Conversation) guestapi.TurnID {
	return guestapi.TurnID{Conversation: conversation.ID, Turn: conversation.Turns + 1}
}

// Prompt is what a user sends an agent.
type Prompt struct {
	Text  string
	Files []guestapi.File
}

// Event returns the first event of the prompt's turn, for a transcript whose journal is lost.
func (p Prompt) Event() sandbox.Event {
	return sandbox.Event{Kind: sandbox.EventPrompt, Text: p.Text, Files: guestapi.DescribeFiles(p.Files)}
}

// CheckFiles refuses a prompt whose files the sandbox's guest, or the conversation's running agent, would not take.
func (e *Engine) CheckFiles(
	ctx context.Context, record records.Sandbox, conversation records.Conversation, prompt Prompt,
) error {
	if len(prompt.Files) == 0 {
		return nil
	}
	guest, err := e.Guest(ctx, record.Current)
	if err != nil {
		return err
	}
	_, err = guestapi.CheckFiles.Do(ctx, guest, guestapi.CheckFilesInput{
		Conversation: conversation.ID,
		Prompt:       prompt.Text,
		HasImage:     slices.ContainsFunc(prompt.Files, func(f guestapi.File) bool { return f.MediaType.IsImage() }),
	})
	if errors.Is(err, guestapi.ErrUnknownCall) {
		return sandbox.CodeConflict.Errorf("the sandbox's guest is too old for files in a prompt, so the prompt "+
			"was not sent; respawn recycle %s gives it a new one", record.Name)
	}
	return err
}

// SendPrompt gives a prompt to an agent that knows the conversation's first knownTurns turns, unless it
// has had this turn's prompt already. If the container is not running, nobody can say whether it had,
// so nothing is sent.
func (e *Engine) SendPrompt(
	ctx context.Context, record records.Sandbox, conversation records.Conversation, knownTurns int, prompt Prompt,
) (guestapi.Started, error) {
	guest, err := e.AwaitGuest(ctx, record.Current)
	if isNotRunning(err) {
		return guestapi.Started{}, nil
	}
	if err != nil {
		return guestapi.Started{}, err
	}
	preamble, err := e.preamble(ctx, record, conversation, knownTurns)
	if err != nil {
		return guestapi.Started{}, err
	}

	started, err := guestapi.StartTurn.Do(ctx, guest, guestapi.TurnInput{
		TurnID:   NextTurn(conversation),
		Prompt:   prompt.Text,
		Files:    prompt.Files,
		Preamble: preamble,
		Timeout:  record.Settings.Spec.TurnTimeout,
		GitToken: e.renewGitToken(ctx, record),
	})
	// Only the guest's own answer shows that the prompt did not reach the agent. A broken connection does not.
	_, refused := errors.AsType[guestapi.RetryableError](err)
	if refused || sandbox.CodeOf(err) == sandbox.CodeFailed {
		return started, steps.CodeNotSent.Errorf("the sandbox did not take the prompt: %v", err)
	}
	return started, err
}

// renewGitToken returns "" if there is no new one, and the guest then keeps the one that it has. Behind the
// gateway that is a placeholder, and it is the gateway that gets the new token.
func (e *Engine) renewGitToken(ctx context.Context, record records.Sandbox) (token string) {
	var err error
	switch {
	case !isBehindGateway(record):
		token, err = e.Secrets.GitToken(ctx, secretsSubject(record))
	case record.Settings.Spec.Git.TokenSecret != "":
		err = e.admit(ctx, record)
	}
	if err != nil {
		e.Log.Warn("the turn keeps the earlier git token", "sandbox", record.Name, "error", err)
	}
	return token
}

// preamble returns what goes in front of a prompt: the turns that the agent does not know, and what has
// changed in the sandbox since its last turn.
func (e *Engine) preamble(
	ctx context.Context, record records.Sandbox, conversation records.Conversation, knownTurns int,
) (string, error) {
	var text string
	if knownTurns < conversation.Turns {
		box := e.Store.Box(record.ID)
		readTurn := func(number int) (sandbox.Turn, error) { return turnOrPlaceholder(ctx, box, conversation, number) }
		bootstrap, err := transcript.Bootstrap(knownTurns+1, conversation.Turns, conversation.Edited, readTurn)
		if err != nil {
			return "", err
		}
		text = bootstrap
	}
	if notices := record.UntoldNotices(conversation); len(notices) > 0 {
		text += guestapi.SystemNote(strings.Join(notices, " "))
	}
	return text, nil
}

// turnOrPlaceholder returns a turn with its events. For one that is damaged it returns a placeholder
// that says so, since one lost turn must not block every later prompt.
func turnOrPlaceholder(
	ctx context.Context, box store.Box, conversation records.Conversation, number int,
) (sandbox.Turn, error) {
	turn, err := turnWithEvents(ctx, box, conversation, number)
	if errors.Is(err, store.ErrDamaged) {
		return sandbox.Turn{Events: []sandbox.Event{{Kind: sandbox.EventEnd, StopReason: "its record is lost"}}}, nil
	}
	return turn, err
}

func turnWithEvents(
	ctx context.Context, box store.Box, conversation records.Conversation, number int,
) (sandbox.Turn, error) {
	turn, err := box.Turn(ctx, conversation, number)
	if err != nil {
		return sandbox.Turn{}, err
	}
	return box.TurnWithEvents(ctx, turn)
}

// EndTurn ends a conversation's live turn, and thaws the container if need be. If the guest does not
// answer, the container is stopped.
func (e *Engine) EndTurn(
	ctx context.Context, record records.Sandbox, conversation records.Conversation, reason sandbox.StopReason,
) error {
	if err := e.Runtime.Thaw(ctx, record.Current.Container); err != nil {
		return err
	}
	in := guestapi.EndTurnInput{TurnID: NextTurn(conversation), Reason: reason}
	_, err := QuickCall(ctx, e, record.Current, guestapi.EndTurn, in)
	return e.stopIfTimedOut(ctx, record, err)
}
