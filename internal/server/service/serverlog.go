package service

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

// followInterval is how often a follower asks for more. It asks afresh each time, since a stream from a
// guest would not outlast a lost connection, and could not be opened during a pause.
const followInterval = 250 * time.Millisecond

const droppedLine = "--- earlier output was dropped ---\n"

// serverLog writes what the servers of one run of setup have printed, from the guest or the bucket, each byte once.
type serverLog struct {
	service *Service
	record  records.Sandbox
	run     string
	// placement has the container that the run was in.
	placement records.Placement
	out       *lineTracker
	// next is the offset of the first byte that has not been written.
	next int64
}

func (s *Service) newServerLog(ctx context.Context, out *lineTracker, record records.Sandbox, run string) *serverLog {
	log := &serverLog{service: s, record: record, run: run, placement: record.Current, out: out}
	if record.Intent == nil || record.Intent.Making.Container == "" {
		return log
	}
	// Until an operation commits, its record does not name the container that it has made as the current one.
	_, err := s.Engine.ServerOutput(ctx, record.Intent.Making, guestapi.ServerOutputInput{Run: run})
	if err == nil {
		log.placement = record.Intent.Making
	}
	return log
}

// writeSoFar writes what the guest has or, if that cannot say, what was last stored.
func (l *serverLog) writeSoFar(ctx context.Context) error {
	piece, err := l.askGuest(ctx)
	if err != nil {
		return l.writeStored(ctx)
	}
	return l.write(piece)
}

// follow writes what comes after [serverLog.writeSoFar], through pauses, until the sandbox stops.
func (l *serverLog) follow(ctx context.Context) error {
	if l.placement.Host != l.service.Engine.Host && mayHaveGuest(l.record) {
		return sandbox.CodeUnavailable.Errorf("the output cannot be followed, as the worker of host %q cannot be reached",
			l.placement.Host)
	}
	for {
		piece, err := l.askGuest(ctx)
		switch {
		case errors.Is(err, guestapi.ErrUnknownCall):
			return sandbox.CodeConflict.Errorf("the sandbox's guest is too old to keep what setup's servers print; "+
				"give it a new one with: respawn recycle %s", l.record.Name)
		case engine.RunIsGone(err):
			// What the servers printed as they ended was stored before the container stopped.
			return l.writeStored(ctx)
		case err == nil:
			if err := l.write(piece); err != nil {
				return err
			}
		}
		// After any other failure, such as a pause, the guest may answer again.
		if err := pace.Sleep(ctx, followInterval); err != nil {
			return err
		}
	}
}

func (l *serverLog) askGuest(ctx context.Context) (guestapi.OutputPiece, error) {
	if l.placement.Container == "" || l.placement.Host != l.service.Engine.Host {
		return guestapi.OutputPiece{}, steps.ErrNotRunning
	}
	return l.service.Engine.ServerOutput(ctx, l.placement, guestapi.ServerOutputInput{Run: l.run, From: l.next})
}

func (l *serverLog) writeStored(ctx context.Context) error {
	stored, err := l.service.Store.Box(l.record.ID).OpenServerLog(ctx, l.run)
	if errors.Is(err, store.ErrDamaged) {
		return nil // None was stored.
	}
	if err != nil {
		return err
	}
	defer stored.Close()
	piece, err := guestapi.ReadOutputPiece(stored)
	if err != nil {
		return err
	}
	return l.write(piece)
}

// write leaves out what has been written before, and marks a gap.
func (l *serverLog) write(piece guestapi.OutputPiece) error {
	if piece.Offset < 0 || piece.End() <= l.next {
		return nil
	}
	if piece.Offset > l.next {
		if err := l.out.writeOnOwnLine(droppedLine); err != nil {
			return err
		}
		l.next = piece.Offset
	}
	_, err := l.out.Write(piece.Text[l.next-piece.Offset:])
	l.next = piece.End()
	return err
}

// lineTracker is a writer that knows whether it stands in the middle of a line.
type lineTracker struct {
	w       io.Writer
	midLine bool
}

func (t *lineTracker) Write(p []byte) (int, error) {
	if len(p) > 0 {
		t.midLine = p[len(p)-1] != '\n'
	}
	return t.w.Write(p)
}

func (t *lineTracker) writeOnOwnLine(line string) error {
	if t.midLine {
		line = "\n" + line
	}
	_, err := io.WriteString(t, line)
	return err
}
