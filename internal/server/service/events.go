package service

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/sandbox"
)

// EventFeed gives out the events of one turn.
type EventFeed struct {
	service *Service
	thread  thread
	turn    int
}

// Events returns the feed of a turn that is recorded, is live, or comes next.
func (s *Service) Events(ctx context.Context, ref sandbox.Ref, turn int) (*EventFeed, error) {
	t, err := s.findThread(ctx, ref)
	if err != nil {
		return nil, err
	}
	next := t.conversation.Turns + 1
	if turn > next {
		return nil, t.errNoTurn(ctx, turn)
	}
	if turn == next {
		if err := s.checkContainerHost(ctx, t.record); err != nil {
			return nil, err
		}
	}
	return &EventFeed{service: s, thread: t, turn: turn}, nil
}

// Follow visits each event after the one with a seq, to the turn's last. They come from the guest's
// journal while the turn is live, and from the transcript once it is recorded.
func (f *EventFeed) Follow(ctx context.Context, after int, visit func(sandbox.Event) error) error {
	visitNew := func(event sandbox.Event) error {
		// The end is always new, since a transcript may end sooner than a journal that was lost.
		if event.Seq <= after && event.Kind != sandbox.EventEnd {
			return nil
		}
		after = event.Seq
		return visit(event)
	}
	ref := sandbox.Ref{Sandbox: f.thread.record.Name, Conversation: f.thread.conversation.Name}
	backoff := pace.Backoff{Longest: time.Second}
	for f.turn > f.thread.conversation.Turns {
		if f.followJournal(ctx, visitNew) {
			return nil
		}
		if err := backoff.Sleep(ctx); err != nil {
			return err
		}
		var err error
		if f.thread, err = f.service.findThread(ctx, ref); err != nil {
			return err
		}
	}
	return f.readTranscript(ctx, visitNew)
}

// followJournal reports whether it got to the end of the turn. It does not if the turn has not been
// sent yet, or its guest cannot be reached from here.
func (f *EventFeed) followJournal(ctx context.Context, visit func(sandbox.Event) error) bool {
	placement := f.thread.record.Current
	if f.thread.conversation.Sent == nil || placement.Host != f.service.Engine.Host {
		return false
	}
	guest, err := f.service.Engine.AwaitGuest(ctx, placement)
	if err != nil {
		return false
	}
	return engine.FollowJournal(ctx, guest, f.thread.conversation, visit) == nil
}

func (f *EventFeed) readTranscript(ctx context.Context, visit func(sandbox.Event) error) error {
	turn, err := f.thread.box.Turn(ctx, f.thread.conversation, f.turn)
	if err != nil {
		return err
	}
	stored, err := f.thread.box.OpenTranscript(ctx, turn.Transcript)
	if err != nil {
		return err
	}
	defer stored.Close()
	return engine.ReadEvents(stored, visit)
}
