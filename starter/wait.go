package starter

import (
	"context"
	"net/url"
	"strconv"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// WaitOptions say when [Client.Wait] returns.
type WaitOptions struct {
	// Any returns once one of the conversations is not working.
	Any bool
	// Timeout, if set, returns them as they are after so long. That is no error.
	Timeout time.Duration
	// Waiting, if set, is called about once a second with the conversations, for as long as the wait is not over.
	Waiting func([]sandbox.Waited)
}

// Wait returns some conversations, in order, once none has a turn that is live or queued. A turn that failed is no
// error: see their Activity. The wait outlasts an outage of the worker, as an operation's does.
func (c *Client) Wait(ctx context.Context, refs []sandbox.Ref, o WaitOptions) ([]sandbox.Waited, error) {
	deadline := time.Now().Add(o.Timeout)
	timeLeft := func() time.Duration {
		if o.Timeout == 0 {
			return api.MaxWait
		}
		return max(time.Until(deadline), 0)
	}
	worker, err := c.workerInfo(ctx)
	if err != nil {
		return nil, err
	}

	// failingSince is zero unless the last call met an outage that counts against the client's patience.
	var failingSince time.Time
	for {
		timeout := timeLeft()
		if o.Waiting != nil {
			timeout = min(timeout, time.Second)
		}
		conversations, err := get[[]sandbox.Waited](ctx, c, "/wait", waitQuery(refs, o.Any, timeout))
		stillWorking := err == nil && !api.IsWaitOver(conversations, o.Any)
		if stillWorking && o.Waiting != nil {
			o.Waiting(conversations)
		}
		if stillWorking && timeLeft() > 0 {
			failingSince = time.Time{}
			continue
		}
		if sandbox.CodeOf(err) != sandbox.CodeUnavailable || timeLeft() == 0 {
			return conversations, err
		}
		// Turns go on while a worker is away, unless Temporal went with it.
		if failingSince.IsZero() || (!worker.TemporalInProcess && c.isWorkerAway(ctx)) {
			failingSince = time.Now()
		}
		if time.Since(failingSince) > c.config.Patience {
			return nil, err
		}
		if err := pace.Sleep(ctx, 200*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func waitQuery(refs []sandbox.Ref, forAny bool, timeout time.Duration) url.Values {
	query := url.Values{}
	query.Set("any", strconv.FormatBool(forAny))
	query.Set("timeout", strconv.FormatFloat(timeout.Seconds(), 'f', 3, 64))
	for _, ref := range refs {
		query.Add("conversation", ref.String())
	}
	return query
}

func (c *Client) isWorkerAway(ctx context.Context) bool {
	_, err := get[api.Info](ctx, c, "/info", nil)
	return err != nil
}
