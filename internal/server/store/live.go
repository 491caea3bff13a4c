package store

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// While a turn lasts, its events and its agent's session are stored as they grow. They are read only
// if the sandbox is lost before the turn is recorded.

// liveFolder is the folder of the turn that a conversation has under way.
func (b Box) liveFolder(c records.Conversation) string {
	return fmt.Sprintf("%s/%06d", b.key(kindLive, c.ID), c.Turns+1)
}

func (b Box) liveEventsPrefix(c records.Conversation) string { return b.liveFolder(c) + "/events/" }

func (b Box) liveSessionKey(c records.Conversation) string { return b.liveFolder(c) + "/session.json" }

// SaveLiveEvents stores the next events of a live turn, under the number of the last.
func (b Box) SaveLiveEvents(ctx context.Context, c records.Conversation, events []sandbox.Event) error {
	var lines bytes.Buffer
	for _, event := range events {
		if err := json.NewEncoder(&lines).Encode(event); err != nil {
			return err
		}
	}
	key := fmt.Sprintf("%s%09d", b.liveEventsPrefix(c), events[len(events)-1].Seq)
	return b.store.saveBlob(ctx, key, &lines)
}

// LastLiveEvent returns the number of the last event of a live turn that is stored, or 0.
func (b Box) LastLiveEvent(ctx context.Context, c records.Conversation) (int, error) {
	pieces, err := b.store.list(ctx, b.liveEventsPrefix(c))
	if err != nil || len(pieces) == 0 {
		return 0, err
	}
	last := pieces[len(pieces)-1]
	return strconv.Atoi(strings.TrimPrefix(last.key, b.liveEventsPrefix(c)))
}

// EachLiveEvent visits the stored events of a live turn that come after a number, each once. It
// passes over a piece that is damaged.
func (b Box) EachLiveEvent(
	ctx context.Context, c records.Conversation, after int, visit func(sandbox.Event) error,
) error {
	pieces, err := b.store.list(ctx, b.liveEventsPrefix(c))
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		lines, err := ReadAll(b.store.openBlob(ctx, piece.key))
		if err != nil && !errors.Is(err, ErrDamaged) {
			return err
		}
		for line := range bytes.Lines(lines) {
			var event sandbox.Event
			if err := json.Unmarshal(line, &event); err != nil {
				continue
			}
			if event.Seq <= after {
				continue
			}
			after = event.Seq
			if err := visit(event); err != nil {
				return err
			}
		}
	}
	return nil
}

// SaveLiveSession stores the record of the session as it is in the middle of a turn.
func (b Box) SaveLiveSession(ctx context.Context, c records.Conversation, session records.SessionBlob) error {
	return writeJSON(ctx, b.store, b.liveSessionKey(c), session)
}

// LiveSession returns the newest session of a conversation that has a turn under way. If none from
// the middle of the turn can be read, that is the one from before it.
func (b Box) LiveSession(ctx context.Context, c records.Conversation) (records.SessionBlob, error) {
	session, err := readJSON[records.SessionBlob](ctx, b.store, b.liveSessionKey(c))
	if errors.Is(err, ErrDamaged) {
		return c.Session, nil
	}
	return session, err
}
