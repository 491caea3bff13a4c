package guest

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/respawn/respawn/internal/guest/screen"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

var (
	errViewerLeft   = errors.New("the viewer has left")
	errViewerSilent = errors.New("the viewer has been silent for too long")
)

func (s *server) viewTerminal(ctx context.Context, in guestapi.ViewInput, input io.Reader, output io.Writer) error {
	leave, err := s.gate.enterIfReady()
	if err != nil {
		return err
	}
	ctx, drop := context.WithCancelCause(ctx)
	defer drop(nil)
	ctx, silence := pace.Watch(ctx, guestapi.ViewerTimeout, errViewerSilent)
	defer silence.Stop()
	// A write to a viewer that has gone may block for long, so what it holds is released as soon as ctx ends.
	context.AfterFunc(ctx, leave)

	t := s.conversation(in.Conversation).terminal.Load()
	viewer, err := t.view(in, drop)
	if err != nil {
		return err
	}
	shown := t.currentScreen()
	defer shown.Leave(viewer)
	context.AfterFunc(ctx, func() { shown.Leave(viewer) })
	if err := startResponse(output); err != nil {
		return err
	}

	go forwardInput(io.TeeReader(input, silence), shown, func(frame guestapi.Frame) {
		if frame.Resize != nil {
			shown.Resize(*frame.Resize)
		}
		if frame.CloseStdin {
			drop(errViewerLeft)
		}
	})
	err = t.sendOutput(ctx, viewer, json.NewEncoder(output))
	if errors.Is(err, errViewerLeft) {
		return nil
	}
	return err
}

// view adds a viewer, and starts the program for the first. The terminal may be nil.
func (t *terminal) view(in guestapi.ViewInput, drop context.CancelCauseFunc) (*screen.Viewer, error) {
	if t == nil {
		return nil, guestapi.ErrNoTerminal
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closing {
		return nil, guestapi.ErrNoTerminal
	}
	if in.Reconnect && in.Viewer != t.lastViewer {
		return nil, guestapi.ErrTakenOver
	}
	t.lastViewer = in.Viewer
	if t.screen == nil {
		return t.start(in.Terminal, drop)
	}
	return t.screen.View(in.Terminal, drop), nil
}

// sendOutput returns when the viewer is dropped, or once it has told the viewer how the terminal ended.
func (t *terminal) sendOutput(ctx context.Context, viewer *screen.Viewer, frames *json.Encoder) error {
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case output, isOpen := <-viewer.Output:
			if !isOpen {
				return t.sendEnding(frames)
			}
			if err := frames.Encode(guestapi.Frame{Stdout: output}); err != nil {
				return err
			}
		}
	}
}

func (t *terminal) sendEnding(frames *json.Encoder) error {
	<-t.closed
	if t.closedFor != nil {
		return sandbox.CodeFailed.Errorf("the terminal was closed: %s", t.closedFor.describe())
	}
	return frames.Encode(guestapi.Frame{Exit: new(exitCode(t.cmd.ProcessState))})
}
