package engine

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// stopLag is how long after a container's streams break its runtime may still say that it is running.
const stopLag = 500 * time.Millisecond

// CollectTurn follows the turn that was sent to its end, and stores its transcript. A turn whose journal
// is cut short or gone has the events that reached the bucket, and ends as interrupted. With hostLost,
// no journal is looked for.
func (e *Engine) CollectTurn(
	ctx context.Context, record records.Sandbox, conversation records.Conversation, prompt sandbox.Event, hostLost bool,
) (steps.TurnEnd, error) {
	box := e.Store.Box(record.ID)
	end, err := saveTranscript(ctx, box, conversation, prompt, func(events *eventWriter) error {
		if hostLost {
			return nil
		}
		return e.followTurn(ctx, record, conversation, events)
	})
	if err != nil {
		return steps.TurnEnd{}, err
	}
	if time.Since(conversation.Sent.StartedAt) < shortTurn {
		return end, nil
	}

	// A checkpoint during the turn may have stored a newer session.
	liveSession, err := box.LiveSession(ctx, conversation)
	if err != nil {
		return steps.TurnEnd{}, err
	}
	if !slices.Equal(liveSession.Layers, conversation.Session.Layers) {
		end.Session = &liveSession
	}
	return end, nil
}

// followTurn copies a turn's journal from the sandbox's own guest or, if that is not running, from a helper's.
func (e *Engine) followTurn(
	ctx context.Context, record records.Sandbox, conversation records.Conversation, events *eventWriter,
) error {
	guest, err := e.AwaitGuest(ctx, record.Current)
	if isNotRunning(err) {
		err := e.readVolumes(ctx, record, func(helper *guestapi.Client) error {
			return e.copyJournal(ctx, helper, record, conversation, events)
		})
		if sandbox.CodeOf(err) == sandbox.CodeCapacity {
			// With its code, the error would have the turn recorded without its journal, which is only out of reach.
			return errors.New(err.Error())
		}
		return err
	}
	if err != nil {
		return err
	}
	savingCtx, stopSaving := context.WithCancel(ctx)
	defer stopSaving()
	go e.saveLiveEventsOfLongTurn(savingCtx, guest, record, conversation)

	err = e.copyJournal(ctx, guest, record, conversation, events)
	brokeMidway := err != nil && sandbox.CodeOf(err) == "" && ctx.Err() == nil && events.last.Seq > 0
	// A retry would read the journal anew. But if the container has gone, its volumes may go next, and
	// then the events so far are all there will be.
	if brokeMidway && e.hasJustStopped(ctx, record.Current.Container) {
		return errTurnCutShort
	}
	return err
}

// hasJustStopped reports whether a container whose stream has broken is known to have no processes.
func (e *Engine) hasJustStopped(ctx context.Context, container string) bool {
	if pace.Sleep(ctx, stopLag) != nil {
		return false
	}
	state, err := e.containerState(ctx, container)
	return err == nil && (state == runtimes.Absent || state == sandbox.Stopped)
}

// copyJournal follows a turn in a guest's journal. One that the agent began gets its number first.
func (e *Engine) copyJournal(
	ctx context.Context, guest *guestapi.Client,
	record records.Sandbox, conversation records.Conversation, events *eventWriter,
) error {
	if conversation.Sent.Origin != "" {
		in := guestapi.NumberInput{TurnID: NextTurn(conversation), Timeout: record.Settings.Spec.TurnTimeout}
		if conversation.Sent.Origin == sandbox.OriginAttach {
			in.GitToken = e.renewGitToken(ctx, record)
		}
		if _, err := guestapi.NumberOwnTurn.Do(ctx, guest, in); err != nil {
			return err
		}
	}
	return FollowJournal(ctx, guest, conversation, events.add)
}
