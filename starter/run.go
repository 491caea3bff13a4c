package starter

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// operation is a call of a route that submits a request.
type operation struct {
	method, path string
	query        url.Values
	// body, if set, is sent as JSON.
	body any
	// subject is the sandbox, and for a turn the conversation, whose output the observer gets.
	subject  sandbox.Ref
	isPrompt bool
	// isTrial says that the request is a try, a bisect or a run.
	isTrial bool
}

// run has the worker submit a request and follow it, and returns its answer. After a failure the
// answer has what is known, and the ticket is set if the request may have been admitted.
func run[Answer any](ctx context.Context, c *Client, op operation, o options) (Answer, Ticket, error) {
	var answer Answer
	conn, err := c.newConnection(ctx, op, o)
	if err != nil {
		return answer, Ticket{}, err
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	conn.relay = newRelay(ctx, c, op, o, giveUp)
	defer conn.relay.stop()

	end, err := conn.awaitEnd(ctx)
	if err != nil {
		return answer, conn.relay.ticket, err
	}
	if err := json.Unmarshal(end.Answer, &answer); err != nil {
		return answer, conn.relay.ticket, err
	}
	if end.Error != nil {
		return answer, conn.relay.ticket, end.Error
	}
	return answer, conn.relay.ticket, conn.relay.finish(end)
}

// connection asks a worker for one request's progress, again and again until it has had the end.
// Every try has the same request id, so the request runs once.
type connection struct {
	client  *Client
	worker  api.Info
	op      operation
	options options
	body    []byte
	relay   *relay
	// lastHeard is when the worker last sent a line, or else when the first try began.
	lastHeard time.Time
}

func (c *Client) newConnection(ctx context.Context, op operation, o options) (*connection, error) {
	if err := api.ValidateRequestID(o.id); err != nil {
		return nil, err
	}
	var body bytes.Buffer
	if op.body != nil {
		encoder := json.NewEncoder(&body)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(op.body); err != nil {
			return nil, err
		}
	}
	worker, err := c.workerInfo(ctx)
	return &connection{client: c, worker: worker, op: op, options: o, body: body.Bytes()}, err
}

// request builds one try, with the flags that are true set in its query.
func (c *connection) request(flags map[string]bool) httpRequest {
	query := url.Values{}
	maps.Copy(query, c.op.query)
	for name, isSet := range flags {
		if isSet {
			query.Set(name, "true")
		}
	}
	const day = 24 * time.Hour
	seconds := min(max(c.client.config.Patience, time.Second), day) / time.Second
	query.Set("patience", strconv.Itoa(int(seconds)))
	header := http.Header{"Idempotency-Key": {c.options.id}, "Content-Type": {"application/json"}}
	return httpRequest{method: c.op.method, path: c.op.path, query: query, header: header, body: bytes.NewReader(c.body)}
}

func (c *connection) awaitEnd(ctx context.Context) (api.End, error) {
	if !c.worker.Follows {
		// A worker of an earlier release says nothing until the end, unless the call is detached.
		ticket, err := call[Ticket](ctx, c.client, c.request(map[string]bool{"detach": true}))
		if err != nil {
			return api.End{}, err
		}
		c.relay.admitted(ticket)
	}

	c.lastHeard = time.Now()
	for {
		began := time.Now()
		end, err := c.try(ctx)
		if ctx.Err() != nil {
			return end, context.Cause(ctx)
		}
		if sandbox.CodeOf(err) != sandbox.CodeUnavailable {
			return end, err
		}
		// One more try is always due after the worker has been heard, since it may be this process that slept.
		if c.lastHeard.Before(began) {
			if c.isPatienceSpent() {
				return end, sandbox.CodeUnavailable.Errorf("%v\n%s", err, api.HowToRejoin(c.options.id))
			}
			if c.worker.Follows {
				c.relay.workerAway()
			}
		}
		if err := pace.Sleep(ctx, 200*time.Millisecond); err != nil {
			return end, err
		}
	}
}

// isPatienceSpent reports whether to give up on a worker that is away. A request that is admitted is
// safe in Temporal, and is waited for however long that takes, unless Temporal went with the worker.
func (c *connection) isPatienceSpent() bool {
	away := time.Since(c.lastHeard)
	switch {
	case c.worker.TemporalInProcess:
		return away > c.client.config.Patience
	case c.relay.isAdmitted:
		return false
	default:
		return away > max(c.client.config.Patience, time.Minute)
	}
}

// try makes the call once, and passes its progress on. The error has [sandbox.CodeUnavailable] if
// the worker did not get to the end.
func (c *connection) try(ctx context.Context) (api.End, error) {
	ctx, watchdog := pace.Watch(ctx, c.longestSilence(), c.client.unreachable(errNoAnswer))
	defer watchdog.Stop()

	request := c.request(map[string]bool{
		"follow":    true,
		"detach":    c.options.detach,
		"brief":     c.options.brief,
		"fresh_key": !c.options.mayRepeat,
		"rejoin":    c.relay.isAdmitted,
	})
	if len(c.body) > 0 {
		request.body = io.TeeReader(request.body, watchdog)
	}
	response, err := c.client.send(ctx, request) //nolint:bodyclose // ReadResponse closes it, or hands it on
	if err != nil {
		return api.End{}, err
	}
	body, err := api.ReadResponse(response)
	if refusal, isWorkers := errors.AsType[*sandbox.Error](err); isWorkers {
		return api.End{Answer: json.RawMessage("null"), Error: refusal}, nil
	}
	if err != nil {
		return api.End{}, c.client.unreachable(err)
	}
	defer body.Close()

	lines := json.NewDecoder(io.TeeReader(body, watchdog))
	if response.Header.Get("Content-Type") != api.ProgressType {
		// This is a worker of an earlier release, and its answer is the end.
		var end api.End
		err := lines.Decode(&end.Answer)
		return end, c.asOutage(err)
	}
	for {
		var progress api.Progress
		if err := lines.Decode(&progress); err != nil {
			return api.End{}, c.asOutage(err)
		}
		c.lastHeard = time.Now()
		c.relay.workerHeard()
		if progress.End != nil {
			// Reading to the end lets the connection be used again.
			_, _ = io.Copy(io.Discard, body)
			return *progress.End, nil
		}
		c.relay.pass(progress)
	}
}

// longestSilence is when a worker or its connection counts as dead. One that is there sends lines
// all the time, once it has parsed the body, for which it gets a second a megabyte.
func (c *connection) longestSilence() time.Duration {
	usual := min(max(c.client.config.Patience/2, 4*api.KeepAliveEvery), 15*time.Second)
	return usual + time.Duration(len(c.body)>>20)*time.Second
}

// asOutage takes an answer that broke off for a worker that went away. One that makes no sense is final.
func (c *connection) asOutage(err error) error {
	_, malformed := errors.AsType[*json.SyntaxError](err)
	_, mistyped := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case malformed || mistyped:
		return sandbox.CodeFailed.Errorf("the answer from %s is not a worker's: %v", c.client.config.URL, err)
	case err == nil || sandbox.CodeOf(err) != "":
		return err
	}
	return c.client.unreachable(err)
}
