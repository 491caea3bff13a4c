package starter

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"sync"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// Command is a command to run in a sandbox. A stream that is nil is empty, or discarded.
type Command struct {
	Args           []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, runs it on a terminal, whose later sizes come from Resize.
	Terminal *Terminal
	Resize   <-chan Terminal
}

// Terminal is the size of a terminal, and its type as in $TERM.
type Terminal struct {
	Rows, Cols uint16
	Term       string
}

// Exec runs a command in the project folder with the agent's environment, and returns its exit
// code. It resumes a sandbox that is not running. Cancelling ctx kills the command.
func (c *Client) Exec(ctx context.Context, name string, command Command) (int, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	frames, toFrames := io.Pipe()
	defer frames.Close()
	input, err := guestapi.WithLine(guestapi.ExecInput{Command: command.Args, Terminal: (*guestapi.Terminal)(command.Terminal)}, frames)
	if err != nil {
		return 0, err
	}
	context.AfterFunc(ctx, func() { _ = toFrames.Close() })
	output, err := c.open(ctx, http.MethodPost, sandboxPath(name)+"/exec-stream", nil, input)
	if err != nil {
		return 0, err
	}
	defer output.Close()
	go feed(ctx, command, toFrames)
	for decoder := json.NewDecoder(output); ; {
		var frame guestapi.Frame
		if err := decoder.Decode(&frame); err != nil {
			return 0, errors.Join(context.Cause(ctx), ignoreIf(ctx.Err() != nil, sandbox.CodeFailed.Errorf("the command was cut off, as its sandbox or the worker went away: %v", err)))
		}
		if frame.Exit != nil {
			return *frame.Exit, nil
		}
		if err := errors.Join(pass(command.Stdout, frame.Stdout), pass(command.Stderr, frame.Stderr)); err != nil {
			return 0, err
		}
	}
}

func pass(w io.Writer, p []byte) (err error) {
	if w != nil && len(p) > 0 {
		_, err = w.Write(p)
	}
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

// feed ends with the command, so its errors have nobody to tell.
func feed(ctx context.Context, command Command, w io.Writer) {
	frames := &frameWriter{encoder: json.NewEncoder(w)}
	go func() {
		if command.Stdin != nil {
			_, _ = io.Copy(frames, command.Stdin)
		}
		_ = frames.send(guestapi.Frame{CloseStdin: true})
	}()
	for {
		select {
		case size := <-command.Resize:
			_ = frames.send(guestapi.Frame{Resize: (*guestapi.Terminal)(&size)})
		case <-ctx.Done():
			return
		}
	}
}

// Forward joins a connection to a loopback port in a sandbox, until the far end closes. It resumes
// a sandbox that is not running.
func (c *Client) Forward(ctx context.Context, name string, port uint16, conn io.ReadWriter) error {
	input, toInput := io.Pipe()
	defer input.Close()
	go func() {
		_, err := io.Copy(toInput, conn)
		_ = toInput.CloseWithError(err)
	}()
	body, _ := guestapi.WithLine(port, input) // a number always encodes
	output, err := c.open(ctx, http.MethodPost, sandboxPath(name)+"/port-stream", nil, body)
	if err != nil {
		return err
	}
	defer output.Close()
	_, err = io.Copy(conn, output)
	return err
}

// CopyOut returns a path of a sandbox as a tar whose first entry, ".", is that path. A relative one
// starts in the project folder. From a sandbox that is not running, it reads the newest checkpoint.
// Trust the tar no more than the agent.
func (c *Client) CopyOut(ctx context.Context, name, path string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, sandboxPath(name)+"/files", url.Values{"path": {path}}, nil)
}

// CopyIn unpacks a tar at a path of a sandbox or, if that is a folder and base is set, as base within it.
func (c *Client) CopyIn(ctx context.Context, name, path, base string, archive io.Reader) error {
	_, err := call[struct{}](ctx, c, http.MethodPut, sandboxPath(name)+"/files", url.Values{"path": {path}, "name": {base}}, archive)
	return err
}

// Bundle writes a git bundle whose ref refs/heads/work has the sandbox's commits, and its uncommitted
// work as one more. It leaves out what is reachable from the commits in have.
func (c *Client) Bundle(ctx context.Context, w io.Writer, name string, have []string) error {
	return c.download(ctx, w, sandboxPath(name)+"/bundle", url.Values{"have": have})
}
