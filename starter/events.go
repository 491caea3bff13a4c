package starter

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// Events calls visit with each event of a turn, to its last. It waits for a turn that has not
// begun, follows a live one, and carries on through a restart of the worker.
func (c *Client) Events(ctx context.Context, ref sandbox.Ref, turn int, visit func(sandbox.Event) error) error {
	return c.eventsAfter(ctx, ref, turn, 0, visit)
}

// eventsAfter connects again whenever the stream breaks off, until it has had the turn's last event.
func (c *Client) eventsAfter(
	ctx context.Context, ref sandbox.Ref, turn, seq int, visit func(sandbox.Event) error,
) error {
	for {
		stream, err := c.openEvents(ctx, ref, turn, seq)
		if err != nil {
			return err
		}
		var ended bool
		var visitErr error
		err = readEvents(stream, func(event sandbox.Event) (more bool) {
			seq = event.Seq
			ended = event.Kind == sandbox.EventEnd
			visitErr = visit(event)
			return visitErr == nil
		})
		_ = stream.Close()
		code := sandbox.CodeOf(err)
		switch {
		case visitErr != nil || ended:
			return visitErr
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case code != "" && code != sandbox.CodeUnavailable:
			return err
		}
	}
}

// openEvents waits, for as long as the client's patience, for a worker that is restarting.
func (c *Client) openEvents(ctx context.Context, ref sandbox.Ref, turn, after int) (io.ReadCloser, error) {
	request := httpRequest{
		method: http.MethodGet,
		path:   turnPath(ref, turn) + "/events",
		query:  url.Values{"after": {strconv.Itoa(after)}},
	}
	deadline := time.Now().Add(c.config.Patience)
	for {
		stream, err := c.open(ctx, request)
		if sandbox.CodeOf(err) != sandbox.CodeUnavailable || time.Now().After(deadline) {
			return stream, err
		}
		if pace.Sleep(ctx, 100*time.Millisecond) != nil {
			return nil, err
		}
	}
}

// readEvents reads one connection's worth of server-sent events.
func readEvents(stream io.Reader, visit func(sandbox.Event) (more bool)) error {
	lines := bufio.NewReader(stream)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		data, isData := bytes.CutPrefix(line, []byte("data: "))
		if !isData {
			continue
		}
		var event sandbox.Event
		if err := json.Unmarshal(data, &event); err != nil {
			return err
		}
		if !visit(event) {
			return nil
		}
	}
}
