package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

// stillLimit is how long packing or unpacking may go with no byte moved and no file looked at.
const stillLimit = 2 * time.Minute

var errNoProgress = fmt.Errorf("the sandbox's guest has made no progress for %s", sandbox.Duration(stillLimit))

// transfer counts the bytes that are written to it as progress.
type transfer struct {
	*pace.Watchdog
	bytes atomic.Int64
}

func (t *transfer) Write(p []byte) (int, error) {
	t.bytes.Add(int64(len(p)))
	return t.Watchdog.Write(p)
}

// watchTransfer returns a context that ends once neither bytes nor the guest's count of its work
// move. Meanwhile it says how many bytes have, in front of what.
func watchTransfer(ctx context.Context, guest *guestapi.Client, what string) (context.Context, *transfer) {
	ctx, watchdog := pace.Watch(ctx, stillLimit, errNoProgress)
	t := &transfer{Watchdog: watchdog}
	go func() {
		for work := int64(0); pace.Sleep(ctx, time.Second) == nil; {
			if moved := t.bytes.Load(); moved > 0 {
				pace.Say(ctx, sandbox.Size(moved).String()+" "+what)
			}
			status, err := guestapi.GetStatus.Do(ctx, guest, guestapi.None{})
			if err == nil && (status.Work != work || status.Work == 0) { // a guest that does not count is believed
				watchdog.Moved()
			}
			work = status.Work
		}
	}()
	return ctx, t
}
