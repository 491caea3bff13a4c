package api

import (
	"context"
	"encoding/json"
	"io"
	"sync"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// Command is a command to run in a sandbox. A stream that is nil is empty, or discarded.
type Command struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, runs it on a terminal. NextSize then waits for that to be resized, and
	// reports false once there will be no more sizes.
	Terminal *guestapi.Terminal
	NextSize func(context.Context) (guestapi.Terminal, bool)
}

// Run runs the command through an exec-stream route, which open is to call with the request's body.
// It returns the exit code. Cancelling ctx kills the command.
func (c Command) Run(ctx context.Context, open func(context.Context, io.Reader) (io.ReadCloser, error)) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	frames, toFrames := io.Pipe()
	defer frames.Close()
	context.AfterFunc(ctx, func() { _ = toFrames.Close() })

	firstLine := guestapi.ExecInput{Command: c.Args, Terminal: c.Terminal}
	body, err := guestapi.WithLine(firstLine, frames)
	if err != nil {
		return 0, err
	}
	output, err := open(ctx, body)
	if err != nil {
		return 0, err
	}
	defer output.Close()

	// Sending fails only once the command has ended, so its errors are of no interest.
	input := &frameWriter{encoder: json.NewEncoder(toFrames)}
	go c.sendStdin(input)
	if c.Terminal != nil {
		go c.sendSizes(ctx, input)
	}
	return c.copyOutput(ctx, output)
}

func (c Command) sendStdin(input *frameWriter) {
	if c.Stdin != nil {
		_, _ = io.Copy(input, c.Stdin)
	}
	_ = input.send(guestapi.Frame{CloseStdin: true})
}

func (c Command) sendSizes(ctx context.Context, input *frameWriter) {
	for {
		size, ok := c.NextSize(ctx)
		if !ok {
			return
		}
		_ = input.send(guestapi.Frame{Resize: &size})
	}
}

func (c Command) copyOutput(ctx context.Context, output io.Reader) (int, error) {
	decoder := json.NewDecoder(output)
	for {
		var frame guestapi.Frame
		if err := decoder.Decode(&frame); err != nil {
			if ctx.Err() != nil {
				return 0, context.Cause(ctx)
			}
			if sandbox.CodeOf(err) == sandbox.CodeDenied {
				return 0, err
			}
			return 0, sandbox.CodeFailed.Errorf("the command was cut off, as its sandbox or the worker went away: %v", err)
		}
		if frame.Exit != nil {
			return *frame.Exit, nil
		}
		if err := writeIfWanted(c.Stdout, frame.Stdout); err != nil {
			return 0, err
		}
		if err := writeIfWanted(c.Stderr, frame.Stderr); err != nil {
			return 0, err
		}
	}
}

func writeIfWanted(w io.Writer, p []byte) error {
	if w == nil || len(p) == 0 {
		return nil
	}
	_, err := w.Write(p)
	return err
}

// frameWriter sends what is written to it as standard input.
type frameWriter struct {
	mu      sync.Mutex
	encoder *json.Encoder
}

func (f *frameWriter) send(frame guestapi.Frame) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.encoder.Encode(frame)
}

func (f *frameWriter) Write(p []byte) (int, error) { return len(p), f.send(guestapi.Frame{Stdin: p}) }
