package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// maxRoomWait is how long a trial waits for room while it has nothing else under way.
const maxRoomWait = time.Hour

// room is where a trial's requests wait while every host is full. They leave it one at a time, so that the history
// grows no faster with sixteen of them than with one.
type room struct {
	queue workflow.Mutex
	// interval is the time until the next one tries again, unless the trial frees a slot before that.
	interval   time.Duration
	freedSlots int
	// underWay counts the trial's requests that are running, and progressAt is when one last found room and ended.
	underWay   int
	progressAt time.Time
}

func newRoom(ctx workflow.Context) room {
	return room{queue: workflow.NewMutex(ctx), interval: time.Second, progressAt: workflow.Now(ctx)}
}

// requestWithRoom makes a request again and again while it finds no room. Such a request has had no effect: a prompt
// has not been sent, and a creation is undone.
func (t *trial) requestWithRoom(s step, request wire.Request, isWaiting *bool) (wire.Result, error) {
	for {
		t.room.underWay++
		result, err := t.request(s, request)
		t.room.underWay--
		now := workflow.Now(s.ctx)
		if !foundNoRoom(err) {
			t.room.progressAt = now
			return result, err
		}
		if t.room.underWay == 0 && now.Sub(t.room.progressAt) > maxRoomWait {
			return result, err
		}
		*isWaiting = true
		err = t.room.awaitNextTry(s.ctx)
		*isWaiting = false
		if err != nil {
			return result, wire.Cause(err)
		}
	}
}

// foundNoRoom is false for a user who is over the quota, since sandboxes that are stopped count towards that too.
func foundNoRoom(err error) bool {
	return sandbox.CodeOf(err) == sandbox.CodeCapacity && sandbox.AsError(err).Step != labelCheckingQuota
}

func (r *room) awaitNextTry(ctx workflow.Context) error {
	if err := r.queue.Lock(ctx); err != nil {
		return err
	}
	defer r.queue.Unlock()
	wasFreed, err := workflow.AwaitWithTimeout(ctx, r.interval, func() bool { return r.freedSlots > 0 })
	if wasFreed {
		r.freedSlots--
	} else {
		r.interval = min(2*r.interval, time.Minute)
	}
	return err
}
