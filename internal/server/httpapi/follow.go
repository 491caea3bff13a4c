package httpapi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

type eventsInput struct {
	TurnPath
	LastEventID int `header:"Last-Event-ID" doc:"The seq of the last event that the client has"`
	After       int `query:"after" doc:"The same, for a client that cannot set a header"`
}

// events sends a turn from its transcript or, while it is live, from its guest's journal. It waits
// for the turn that comes next.
func (s *Server) events(ctx context.Context, in *eventsInput, x exchange) error {
	t, err := s.thread(ctx, in.ConversationPath)
	if err == nil && in.Turn > t.Turns+1 {
		_, err = t.box.Turn(ctx, t.Conversation, in.Turn)
	}
	if err != nil || (in.Turn > t.Turns && t.record.Current.Container != "" && s.passedOn(ctx, x, t.record.Current.Host)) {
		return err
	}
	x.w.Header().Set("Cache-Control", "no-store")
	return guestapi.WriteStream(x.w, func(w io.Writer) error {
		if _, err := w.Write(nil); err != nil {
			return err
		}
		seen := max(in.LastEventID, in.After)
		send := func(event sandbox.Event) error {
			if event.Seq <= seen && event.Kind != sandbox.EventEnd { // a transcript may end sooner than a journal that was lost
				return nil
			}
			seen = event.Seq
			data, _ := json.Marshal(event) // it was just parsed
			_, err := fmt.Fprintf(w, "id: %d\ndata: %s\n\n", event.Seq, data)
			return err
		}
		for again := (pace.Backoff{Longest: time.Second}); in.Turn > t.Turns; {
			if t.Sent != nil && t.record.Current.Host == s.Host.Name {
				if guest, err := s.Host.Thawed(ctx, t.record.Current); err == nil && engine.FollowJournal(ctx, guest, t.Conversation, send) == nil {
					return nil
				}
			}
			if err := again.Sleep(ctx); err != nil {
				return err
			}
			if t, err = s.thread(ctx, in.ConversationPath); err != nil {
				return err
			}
		}
		return replay(ctx, t, in.Turn, send)
	})
}

func replay(ctx context.Context, t thread, n int, send func(sandbox.Event) error) error {
	turn, err := t.box.Turn(ctx, t.Conversation, n)
	if err != nil {
		return err
	}
	stored, err := t.box.OpenTranscript(ctx, turn.Transcript)
	if err != nil {
		return err
	}
	defer stored.Close()
	return engine.ReadEvents(stored, send)
}

type setupLogInput struct {
	SandboxPath
	Run string `query:"run" doc:"One run. By default, the live one, or those of the last operation that had any."`
}

func (s *Server) setupLog(ctx context.Context, in *setupLogInput, x exchange) error {
	record, err := s.find(ctx, in.Sandbox)
	if err != nil || (record.Intent != nil && s.passedOn(ctx, x, record.Intent.Making.Host)) {
		return err
	}
	runs := record.SetupRuns
	if in.Run == "" && record.Intent != nil {
		progress, _ := s.Host.Ops.Describe(ctx, wire.Request{Sandbox: record.Name, ID: record.Intent.Request}.WorkflowID()) // then no run is known to be live
		in.Run = progress.Step.SetupRun
	}
	if in.Run != "" {
		runs = []string{in.Run}
	}
	return guestapi.WriteStream(x.w, func(w io.Writer) error {
		for i, run := range runs {
			if i > 0 {
				_, _ = io.WriteString(w, "\n--- setup ran again, to bring the sandbox back ---\n") // a failure shows in the copy
			}
			if err := s.copySetupRun(ctx, w, record, run); err != nil {
				return err
			}
		}
		return nil
	})
}

// copySetupRun takes a run's output from the bucket or a guest. A run that printed nothing is not stored.
func (s *Server) copySetupRun(ctx context.Context, w io.Writer, record records.Sandbox, run string) error {
	box := s.Host.Store.Box(record.ID)
	for again := (pace.Backoff{Longest: time.Second}); ; {
		output, err := box.Open(ctx, store.SetupLogs, run)
		if errors.Is(err, store.ErrDamaged) {
			if record.Intent == nil || slices.Contains(record.SetupRuns, run) {
				return nil
			}
			output, err = s.liveSetupRun(ctx, record, run)
		}
		if err == nil {
			defer output.Close()
			_, err = io.Copy(w, io.LimitReader(output, guestapi.MaxSetupOutput))
			return err
		}
		if err := again.Sleep(ctx); err != nil {
			return err
		}
		if record, err = s.find(ctx, record.Name); err != nil {
			return err
		}
	}
}

func (s *Server) liveSetupRun(ctx context.Context, record records.Sandbox, run string) (output io.ReadCloser, err error) {
	for _, p := range slices.Compact([]records.Placement{record.Intent.Making, record.Current}) {
		var guest *guestapi.Client
		if guest, err = s.Host.Guest(ctx, p); err == nil {
			if output, err = guestapi.SetupOutput.Open(ctx, guest, run, nil); err == nil {
				break
			}
		}
	}
	return output, err
}
