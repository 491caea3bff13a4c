package starter

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// Log returns a conversation's turns, with their events. [Client.EachTurn] holds only one at a time.
func (c *Client) Log(ctx context.Context, ref sandbox.Ref) ([]sandbox.Turn, error) {
	turns := []sandbox.Turn{}
	err := c.EachTurn(ctx, ref, func(turn sandbox.Turn) error {
		turns = append(turns, turn)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return turns, nil
}

// EachTurn calls visit with each of a conversation's turns, with its events, as it arrives.
func (c *Client) EachTurn(ctx context.Context, ref sandbox.Ref, visit func(sandbox.Turn) error) error {
	return c.decodeStream(ctx, conversationPath(ref)+"/turns", func(list *json.Decoder) error {
		if _, err := list.Token(); err != nil {
			return err
		}
		for list.More() {
			var turn sandbox.Turn
			if err := list.Decode(&turn); err != nil {
				return err
			}
			if err := visit(turn); err != nil {
				return err
			}
		}
		// Only the closing bracket tells a whole list from one that was cut short.
		_, err := list.Token()
		return err
	})
}

// Turn returns one turn, with its events.
func (c *Client) Turn(ctx context.Context, ref sandbox.Ref, turn int) (sandbox.Turn, error) {
	var found sandbox.Turn
	err := c.decodeStream(ctx, turnPath(ref, turn), func(answer *json.Decoder) error { return answer.Decode(&found) })
	return found, err
}

// decodeStream reads an answer of JSON that the worker may end with a failure after it has begun.
func (c *Client) decodeStream(ctx context.Context, path string, decode func(*json.Decoder) error) error {
	ctx, cancel := c.whileWorkerAnswers(ctx)
	defer cancel()
	body, err := c.open(ctx, httpRequest{method: http.MethodGet, path: path})
	if err != nil {
		return err
	}
	defer body.Close()
	answer := &streamedAnswer{client: c, body: body}
	err = decode(json.NewDecoder(answer))
	if answer.ended && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)) {
		return sandbox.CodeFailed.Errorf("the worker's answer is cut short; a proxy may have dropped the reason")
	}
	if err != nil {
		return err
	}
	// Reading to the end lets the connection be used again.
	_, err = io.Copy(io.Discard, answer)
	return err
}

// streamedAnswer keeps the worker's own failure as it is, and reports a broken connection as a worker that is gone.
type streamedAnswer struct {
	client *Client
	body   io.Reader
	ended  bool
}

func (a *streamedAnswer) Read(p []byte) (int, error) {
	n, err := a.body.Read(p)
	a.ended = errors.Is(err, io.EOF)
	if err != nil && !a.ended && sandbox.CodeOf(err) == "" {
		err = a.client.unreachable(err)
	}
	return n, err
}

// Editable returns the turns up to at, or all for nil, as text that a [Branch] takes after editing.
func (c *Client) Editable(ctx context.Context, ref sandbox.Ref, at *int) (string, error) {
	var text strings.Builder
	err := c.WriteEditable(ctx, &text, ref, at)
	return text.String(), err
}

// WriteEditable writes the text of [Client.Editable] as it arrives.
func (c *Client) WriteEditable(ctx context.Context, w io.Writer, ref sandbox.Ref, at *int) error {
	query := url.Values{}
	if at != nil {
		query.Set("at", strconv.Itoa(*at))
	}
	return c.download(ctx, w, conversationPath(ref)+"/editable", query)
}

// ServerLogOptions says how long [Client.ServerLog] goes on.
type ServerLogOptions struct {
	// Follow writes output as it comes, through pauses, until the sandbox stops.
	Follow bool
}

// ServerLog writes what [Client.SetupLog] does, and then the newest 4 MiB of what the servers that setup.sh
// left running have printed since. It wakes no sandbox, and keeps none from going idle.
func (c *Client) ServerLog(ctx context.Context, w io.Writer, name string, o ServerLogOptions) error {
	ctx, cancel := c.whileWorkerAnswers(ctx)
	defer cancel()
	query := url.Values{"servers": {"true"}, "follow": {strconv.FormatBool(o.Follow)}}
	body, err := c.open(ctx, httpRequest{method: http.MethodGet, path: api.SandboxPath(name) + "/setup-log", query: query})
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.Copy(w, &streamedAnswer{client: c, body: body})
	return err
}
