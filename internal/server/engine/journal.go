package engine

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// maxEvent is the longest line of a journal: a prompt at its limit, with every byte escaped.
const maxEvent = 6*sandbox.MaxPromptBytes + 1<<10

// ReadEvents calls visit with each event of a journal or a transcript, up to the last. It returns
// a [sandbox.Error] if that never comes.
func ReadEvents(r io.Reader, visit func(sandbox.Event) error) error {
	lines := bufio.NewReader(bounded(r, sandbox.MaxTurnBytes+maxEvent))
	for seq := 1; ; seq++ {
		event, err := guestapi.ReadLine[sandbox.Event](lines, maxEvent)
		_, malformed := errors.AsType[*json.SyntaxError](err)
		_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
		if errors.Is(err, io.EOF) || malformed || mistyped {
			return errCutShort
		}
		if err != nil {
			return err
		}
		event.Seq = seq
		if err := visit(event); err != nil || event.Kind == sandbox.EventEnd {
			return err
		}
	}
}

var errCutShort = sandbox.CodeFailed.Errorf("the sandbox stopped during the turn")

// FollowJournal calls visit with each event of the turn that a guest has under way.
func FollowJournal(ctx context.Context, guest *guestapi.Client, c records.Conversation, visit func(sandbox.Event) error) error {
	journal, err := guestapi.Journal.Open(ctx, guest, NextTurn(c), nil)
	if err != nil {
		return err
	}
	defer journal.Close()
	return ReadEvents(journal, visit)
}

// stopLag is how long after its streams break an engine may still call a container running.
const stopLag = 500 * time.Millisecond

// recorder writes a turn's events to a spool.
type recorder struct {
	spool *store.Spool
	last  sandbox.Event
}

func (r *recorder) add(event sandbox.Event) error {
	event.Seq, event.Edited = r.last.Seq+1, false
	r.last = event
	return json.NewEncoder(r.spool).Encode(event)
}

// Collect follows the turn that was sent to its end, and stores its events. One whose journal is
// cut short or gone has those that reached the bucket, and ends as interrupted. With gone set, the
// sandbox's host is not asked.
func (e *Engine) Collect(ctx context.Context, r records.Sandbox, c records.Conversation, prompt string, gone bool) (steps.TurnEnd, error) {
	ended, err := e.transcribe(ctx, r, c, prompt, func(events *recorder) error {
		if gone {
			return nil
		}
		return e.follow(ctx, r, c, events)
	})
	if err != nil || time.Since(c.Sent.StartedAt) < liveEvery/2 {
		return ended, err
	}
	session, err := e.Store.Box(r.ID).LiveSession(ctx, c)
	if !slices.Equal(session.Layers, c.Session.Layers) {
		ended.Session = &session
	}
	return ended, err
}

// transcribe stores the events that read gives, and makes up a start and an end where it gives none.
func (e *Engine) transcribe(ctx context.Context, r records.Sandbox, c records.Conversation, prompt string, read func(*recorder) error) (steps.TurnEnd, error) {
	spool, err := store.NewSpool()
	if err != nil {
		return steps.TurnEnd{}, err
	}
	defer spool.Close()
	box, events := e.Store.Box(r.ID), &recorder{spool: spool}
	if err := read(events); err != nil && sandbox.CodeOf(err) == "" {
		return steps.TurnEnd{}, err
	}
	if events.last.Kind != sandbox.EventEnd {
		err = box.EachLiveEvent(ctx, c, events.last.Seq, events.add)
	}
	if err == nil && events.last.Seq == 0 {
		err = events.add(sandbox.Event{Kind: sandbox.EventPrompt, Text: prompt})
	}
	if err == nil && events.last.Kind != sandbox.EventEnd {
		err = events.add(sandbox.Event{Kind: sandbox.EventEnd, StopReason: sandbox.Interrupted, Text: errCutShort.Error()})
	}
	if err != nil {
		return steps.TurnEnd{}, err
	}
	end := events.last
	ended := steps.TurnEnd{StopReason: sandbox.StopReason(fmt.Sprintf("%.100s", end.StopReason)), Error: fmt.Sprintf("%.2000s", end.Text), Usage: end.Usage}
	ended.Transcript, err = box.SaveTranscript(ctx, spool)
	return ended, err
}

// readTurn follows a turn in a guest's journal. One that the agent began gets its number first.
func readTurn(ctx context.Context, guest *guestapi.Client, r records.Sandbox, c records.Conversation, events *recorder) error {
	if c.Sent.Origin == sandbox.OriginAgent {
		in := guestapi.NumberInput{TurnID: NextTurn(c), Timeout: r.Settings.Spec.TurnTimeout}
		if _, err := guestapi.NumberOwnTurn.Do(ctx, guest, in); err != nil {
			return err
		}
	}
	return FollowJournal(ctx, guest, c, events.add)
}

func (e *Engine) follow(ctx context.Context, r records.Sandbox, c records.Conversation, events *recorder) error {
	guest, err := e.Thawed(ctx, r.Current)
	if sandbox.CodeOf(err) == guestapi.CodeNotReady {
		return e.reading(ctx, r, func(helper *guestapi.Client) error { return readTurn(ctx, helper, r, c, events) })
	}
	if err == nil {
		keeping, stop := context.WithCancel(ctx)
		defer stop()
		go e.keepEventsOfLongTurn(keeping, guest, r, c)
		err = readTurn(ctx, guest, r, c, events)
	}
	if err == nil || events.last.Seq == 0 || sandbox.CodeOf(err) != "" || ctx.Err() != nil {
		return err
	}
	// If the container has gone, its volumes may go next, and the events so far are all there will be.
	if pace.Sleep(ctx, stopLag) == nil {
		if state, inspectErr := e.Runtime.Inspect(ctx, runtimes.Containers, r.Current.Container); inspectErr == nil && (state == "" || state == sandbox.Stopped) {
			return errCutShort
		}
	}
	return err
}
