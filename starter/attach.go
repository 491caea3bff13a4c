package starter

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// OpenTerminal readies the agent's own terminal interface on a conversation for [Client.Attach], unless it is open
// already. It resumes a sandbox that is not running, and waits for a prompt's turn to end.
func (c *Client) OpenTerminal(ctx context.Context, ref sandbox.Ref, given ...Option) (notices []string, _ error) {
	opened, _, err := runOn[api.OpenedTerminal](ctx, c, onConversation(ref, "/terminal"), collect(given))
	return opened.Notices, err
}

// Viewer is a terminal, in raw mode, from which to attach.
type Viewer struct {
	// Keys is what is typed. Its end detaches.
	Keys   io.Reader
	Screen io.Writer
	// Terminal is the size at the start, and later ones come from Resize.
	Terminal Terminal
	Resize   <-chan Terminal
	// Reconnecting, if set, is called when the connection is lost. What is typed until it is back is dropped.
	Reconnecting func()
}

// Attach shows a conversation's open terminal, in the place of any other viewer, and connects again if it is cut off.
// It returns the agent's exit code if that has ended, and nil if the viewer has left it running.
func (c *Client) Attach(ctx context.Context, ref sandbox.Ref, viewer Viewer) (exitCode *int, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &attachment{client: c, ref: ref, viewer: viewer, id: rand.Text(), keys: make(chan []byte)}
	go a.readKeys(ctx)

	for {
		exitCode, wasConnected, err := a.view(ctx)
		code := sandbox.CodeOf(err)
		if err == nil || ctx.Err() != nil || (code != "" && code != sandbox.CodeUnavailable) {
			return exitCode, err
		}
		if wasConnected {
			a.lostAt = time.Now()
		}
		if time.Since(a.lostAt) > c.config.Patience {
			return nil, sandbox.CodeUnavailable.Errorf("%v\nThe terminal goes on; come back with: respawn attach %s", err, ref)
		}
		if wasConnected && viewer.Reconnecting != nil {
			viewer.Reconnecting()
		}
		if detached := a.dropKeysFor(reconnectPause); detached {
			return nil, nil
		}
	}
}

const (
	reconnectPause = 500 * time.Millisecond
	// maxDetachWait is how long the guest gets to confirm a detach. Once it has, a prompt is no longer refused.
	maxDetachWait = 2 * time.Second
)

// attachment is one call of [Client.Attach], through all of its connections.
type attachment struct {
	client *Client
	ref    sandbox.Ref
	viewer Viewer
	id     string
	// lostAt is when the last connection ended, and is zero until one has.
	lostAt time.Time
	// keys is closed when the viewer detaches.
	keys chan []byte
}

func (a *attachment) readKeys(ctx context.Context) {
	defer close(a.keys)
	buffer := make([]byte, 32<<10)
	for {
		n, err := a.viewer.Keys.Read(buffer)
		if n > 0 {
			select {
			case a.keys <- bytes.Clone(buffer[:n]):
			case <-ctx.Done():
				return
			}
		}
		if err != nil {
			return
		}
	}
}

func (a *attachment) dropKeysFor(pause time.Duration) (detached bool) {
	over := time.After(pause)
	for {
		select {
		case _, isOpen := <-a.keys:
			if !isOpen {
				return true
			}
		case <-over:
			return false
		}
	}
}

var errDetached = errors.New("the viewer has detached")

// view makes one connection, and lasts as long as that does.
func (a *attachment) view(ctx context.Context) (exitCode *int, wasConnected bool, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	frames, toFrames := io.Pipe()
	context.AfterFunc(ctx, func() { _ = frames.Close() })
	in := guestapi.ViewInput{Terminal: guestapi.Terminal(a.viewer.Terminal), Viewer: a.id, Reconnect: !a.lostAt.IsZero()}
	body, err := guestapi.WithLine(in, frames)
	if err != nil {
		cancel(err)
		return nil, false, err
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if detached := a.sendInput(ctx, json.NewEncoder(toFrames)); detached {
			time.AfterFunc(maxDetachWait, func() { cancel(errDetached) })
			_ = toFrames.Close()
		}
	}()
	defer func() {
		cancel(nil)
		<-sent
	}()

	path := conversationPath(a.ref) + "/terminal-stream"
	output, err := a.client.open(ctx, httpRequest{method: http.MethodPost, path: path, body: body})
	if err == nil {
		defer output.Close()
		wasConnected = true
		exitCode, err = a.showOutput(output)
	}
	if errors.Is(context.Cause(ctx), errDetached) {
		return nil, wasConnected, nil
	}
	return exitCode, wasConnected, err
}

// sendInput sends keys, sizes and heartbeats, until the connection ends or the viewer detaches.
func (a *attachment) sendInput(ctx context.Context, frames *json.Encoder) (detached bool) {
	heartbeat := time.NewTicker(guestapi.ViewerHeartbeat)
	defer heartbeat.Stop()
	for {
		var frame guestapi.Frame
		select {
		case keys, isOpen := <-a.keys:
			if !isOpen {
				return true
			}
			frame.Stdin = keys
		case a.viewer.Terminal = <-a.viewer.Resize:
			frame.Resize = new(guestapi.Terminal(a.viewer.Terminal))
		case <-heartbeat.C:
		case <-ctx.Done():
			return false
		}
		if err := frames.Encode(frame); err != nil {
			return false
		}
	}
}

// showOutput returns no exit code for a stream that ends in order without one, as it does after a detach.
func (a *attachment) showOutput(output io.Reader) (exitCode *int, _ error) {
	frames := json.NewDecoder(output)
	for {
		var frame guestapi.Frame
		err := frames.Decode(&frame)
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil || frame.Exit != nil {
			return frame.Exit, err
		}
		if _, err := a.viewer.Screen.Write(frame.Stdout); err != nil {
			return nil, sandbox.CodeFailed.Errorf("the terminal cannot be written to: %v", err)
		}
	}
}
