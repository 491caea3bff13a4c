package engine

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// maxEventLine is the longest line of a journal: a prompt at its limit, with every byte escaped as \u00XX,
// and the names of its files.
const maxEventLine = 6*sandbox.MaxPromptBytes + 128<<10

var errTurnCutShort = sandbox.CodeFailed.Errorf("the sandbox stopped during the turn")

// FollowJournal calls visit with each event of the turn that a guest has under way.
func FollowJournal(
	ctx context.Context, guest *guestapi.Client, conversation records.Conversation, visit func(sandbox.Event) error,
) error {
	journal, err := guestapi.Journal.Open(ctx, guest, NextTurn(conversation), nil)
	if err != nil {
		return err
	}
	defer journal.Close()
	return ReadEvents(journal, visit)
}

// ReadEvents calls visit with each event of a journal or a transcript, up to the one that ends the
// turn. It returns a [sandbox.Error] if that one never comes.
func ReadEvents(journal io.Reader, visit func(sandbox.Event) error) error {
	lines := bufio.NewReader(failAfter(journal, sandbox.MaxTurnBytes+maxEventLine))
	for seq := 1; ; seq++ {
		event, err := guestapi.ReadLine[sandbox.Event](lines, maxEventLine)
		if errors.Is(err, io.EOF) || isNotAnEvent(err) {
			return errTurnCutShort
		}
		if err != nil {
			return err
		}
		event.Seq = seq
		if err := visit(event); err != nil {
			return err
		}
		if event.Kind == sandbox.EventEnd {
			return nil
		}
	}
}

// isNotAnEvent reports whether a line was read and could not be decoded, which no retry would change.
func isNotAnEvent(err error) bool {
	_, malformed := errors.AsType[*json.SyntaxError](err)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	return malformed || mistyped
}
