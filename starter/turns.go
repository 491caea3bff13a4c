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

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Reply is the turn that a prompt became.
type Reply struct {
	sandbox.Turn
	Ticket
	// Seeded says that the sandbox was rebuilt from the bucket for this turn.
	Seeded  bool     `json:"seeded"`
	Notices []string `json:"notices,omitempty"`
}

// Prompt runs one turn, and resumes the sandbox first if it is not running. A turn that reached
// the agent is returned even with an error, as when it was cancelled or its checkpoint failed.
func (c *Client) Prompt(ctx context.Context, ref sandbox.Ref, text string, given ...Option) (Reply, error) {
	o := collect(given)
	prompt, err := c.uploadPrompt(ctx, ref, text)
	if err != nil {
		return Reply{}, err
	}
	ticket, result, err := c.run(ctx, wire.Request{Op: wire.Turn, Sandbox: ref.Sandbox, Conversation: ref.Name(), Prompt: prompt}, o)
	reply := Reply{Ticket: ticket, Seeded: result.Seeded, Notices: result.Notices}
	if err != nil || o.detach {
		return reply, err
	}
	if reply.Turn = (sandbox.Turn{Turn: result.Turn, Memory: result.Memory}); !o.brief {
		reply.Turn, err = patiently(ctx, c, func() (sandbox.Turn, error) { return c.Turn(ctx, ref, result.Turn) })
	}
	if reply.Events = nil; result.Failure != nil {
		return reply, result.Failure
	}
	return reply, err
}

// Delivery is how a steering message reached the agent.
type Delivery string

// The kinds of delivery.
const (
	IntoTurn Delivery = "live_turn"
	NextTurn Delivery = "next_turn"
)

// Steered is what became of a steering message. After [Detach] it has no Delivery.
type Steered struct {
	Ticket
	Delivery Delivery `json:"delivery"`
	// Turn is the live turn that took the message, and NextRequestID the prompt that it otherwise became.
	Turn          int    `json:"turn,omitempty"`
	NextRequestID string `json:"next_request_id,omitempty"`
}

// Steer puts a message into the live turn, where the agent can take one, and otherwise makes it the very next turn.
func (c *Client) Steer(ctx context.Context, ref sandbox.Ref, text string, given ...Option) (Steered, error) {
	prompt, err := c.uploadPrompt(ctx, ref, text)
	if err != nil {
		return Steered{}, err
	}
	o := collect(given)
	ticket, result, err := c.run(ctx, wire.Request{Op: wire.Steer, Sandbox: ref.Sandbox, Conversation: ref.Name(), Prompt: prompt, OnlyIntoTurn: o.onlyIntoTurn}, o)
	steered := Steered{Ticket: ticket, Turn: result.Turn, NextRequestID: result.Next}
	switch {
	case result.Turn != 0:
		steered.Delivery = IntoTurn
	case result.Next != "":
		steered.Delivery = NextTurn
	}
	return steered, err
}

// Cancelled names the turn that was cancelled, or 0 if none had reached the agent.
type Cancelled struct {
	Ticket
	Turn    int      `json:"turn"`
	Notices []string `json:"notices,omitempty"`
}

// Cancel ends the prompt with a request id, wherever it is, or for "" the live turn. It returns
// once the turn is recorded and the tools that it started have ended.
func (c *Client) Cancel(ctx context.Context, ref sandbox.Ref, prompt string, given ...Option) (Cancelled, error) {
	ticket, result, err := c.run(ctx, wire.Request{Op: wire.Cancel, Sandbox: ref.Sandbox, Conversation: ref.Name(), Target: prompt}, collect(given))
	return Cancelled{ticket, result.Turn, result.Notices}, err
}

// Events calls visit with each event of a turn, to its last. It waits for a turn that has not
// begun, follows a live one, and carries on through a restart of the worker.
func (c *Client) Events(ctx context.Context, ref sandbox.Ref, turn int, visit func(sandbox.Event) error) error {
	return c.eventsAfter(ctx, ref, turn, 0, visit)
}

func (c *Client) eventsAfter(ctx context.Context, ref sandbox.Ref, turn, seq int, visit func(sandbox.Event) error) error {
	for ended := false; !ended; {
		var visitErr error
		_, err := patiently(ctx, c, func() (struct{}, error) {
			err := c.events(ctx, ref, turn, seq, func(event sandbox.Event) error {
				seq, ended, visitErr = event.Seq, event.Kind == sandbox.EventEnd, visit(event)
				return visitErr
			})
			return struct{}{}, err
		})
		if visitErr != nil || sandbox.CodeOf(err) != "" || ctx.Err() != nil {
			return err
		}
	}
	return nil
}

// events reads one connection's worth of server-sent events.
func (c *Client) events(ctx context.Context, ref sandbox.Ref, turn, after int, visit func(sandbox.Event) error) error {
	body, err := c.open(ctx, http.MethodGet, turnPath(ref, turn)+"/events", url.Values{"after": {strconv.Itoa(after)}}, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	for lines := bufio.NewReader(body); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return ignoreIf(errors.Is(err, io.EOF), err)
		}
		if data, isData := bytes.CutPrefix(line, []byte("data: ")); isData {
			var event sandbox.Event
			if err := json.Unmarshal(data, &event); err != nil {
				return err
			}
			if err := visit(event); err != nil {
				return err
			}
		}
	}
}

func turnPath(ref sandbox.Ref, turn int) string {
	return conversationPath(ref) + "/turns/" + strconv.Itoa(turn)
}
