package engine

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// NextTurn names the turn that a conversation has under way, or will have next.
func NextTurn(c records.Conversation) guestapi.TurnID {
	return guestapi.TurnID{Conversation: c.ID, Turn: c.Turns + 1}
}

// Thawed returns a container's guest, or [ErrNotRunning]. While the container is paused either this
// waits, or a call to the guest does.
func (e *Engine) Thawed(ctx context.Context, p records.Placement) (*guestapi.Client, error) {
	if guest := e.Runtime.Connected(p.Container); guest != nil {
		return guest, nil
	}
	for {
		state, err := e.Runtime.Inspect(ctx, runtimes.Containers, p.Container)
		switch {
		case err != nil:
			return nil, err
		case state == sandbox.Running:
			return e.Runtime.Guest(ctx, p.Container)
		case state != sandbox.Paused:
			return nil, steps.ErrNotRunning
		}
		if err := pace.Sleep(ctx, 250*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// Send gives a prompt to an agent that knows the turns up to knows, unless it has had that turn's.
// If the container is not running, nobody can say whether it had, and it is not sent.
func (e *Engine) Send(ctx context.Context, r records.Sandbox, c records.Conversation, knows int, prompt string) (started guestapi.Started, err error) {
	guest, err := e.Thawed(ctx, r.Current)
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return started, nil
	}
	if err != nil {
		return started, err
	}
	in := guestapi.TurnInput{TurnID: NextTurn(c), Prompt: prompt, Timeout: r.Settings.Spec.TurnTimeout}
	if in.Preamble, err = e.preamble(ctx, r, c, knows); err != nil {
		return started, err
	}
	if in.GitToken, err = e.Secrets.GitToken(ctx, secretsSubject(r)); err != nil {
		e.Log.Warn("the turn keeps the earlier git token", "sandbox", r.Name, "error", err)
	}
	started, err = guestapi.StartTurn.Do(ctx, guest, in)
	if _, refused := errors.AsType[guestapi.Refusal](err); refused || sandbox.CodeOf(err) == sandbox.CodeFailed {
		return started, steps.CodeNotSent.Errorf("the sandbox did not take the prompt: %v", err)
	}
	return started, err
}

// preamble has the turns that the agent lacks, and what has changed around it since its last.
func (e *Engine) preamble(ctx context.Context, r records.Sandbox, c records.Conversation, knows int) (text string, err error) {
	if knows < c.Turns {
		box := e.Store.Box(r.ID)
		text, err = transcript.Bootstrap(knows+1, c.Turns, c.Edited, func(n int) (whole sandbox.Turn, err error) {
			turn, err := box.Turn(ctx, c, n)
			if err == nil {
				whole, err = box.Whole(ctx, turn)
			}
			if errors.Is(err, store.ErrDamaged) {
				return sandbox.Turn{Events: []sandbox.Event{{Kind: sandbox.EventEnd, StopReason: "its record is lost"}}}, nil
			}
			return whole, err
		})
	}
	if news := r.UntoldNotices(c); len(news) > 0 {
		text += guestapi.SystemNote(strings.Join(news, " "))
	}
	return text, err
}

// EndTurn ends a live turn, thawing it if need be. A guest that does not answer loses its container.
func (e *Engine) EndTurn(ctx context.Context, r records.Sandbox, in guestapi.EndTurnInput) error {
	if err := e.Runtime.Thaw(ctx, r.Current.Container); err != nil {
		return err
	}
	_, err := Ask(ctx, e, r.Current, guestapi.EndTurn, in)
	return e.stopIfStalled(ctx, r, err)
}

// Probe stops a running container whose guest does not answer, and so keeps no deadline.
func (e *Engine) Probe(ctx context.Context, r records.Sandbox) error {
	if state, err := e.Runtime.Inspect(ctx, runtimes.Containers, r.Current.Container); state != sandbox.Running {
		return err
	}
	_, err := Ask(ctx, e, r.Current, guestapi.GetStatus, guestapi.None{})
	return e.stopIfStalled(ctx, r, err)
}

func (e *Engine) stopIfStalled(ctx context.Context, r records.Sandbox, err error) error {
	switch {
	case sandbox.CodeOf(err) != "":
		return nil
	case ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded):
		return err
	}
	if state, err := e.Runtime.Inspect(ctx, runtimes.Containers, r.Current.Container); state != sandbox.Running {
		return err // it was paused meanwhile
	}
	e.Log.Warn("stopping a container whose guest does not answer", "sandbox", r.Name)
	return e.Stop(ctx, r)
}
