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

// transferStallLimit is how long packing or unpacking may go with no byte moved and no file looked at.
const transferStallLimit = 2 * time.Minute

var errNoProgress = fmt.Errorf("the sandbox's guest has made no progress for %s", sandbox.Duration(transferStallLimit))

// transferProgress counts the bytes that are written to it, and tells its watchdog of them.
type transferProgress struct {
	*pace.Watchdog
	bytes atomic.Int64
}

func (t *transferProgress) Write(p []byte) (int, error) {
	t.bytes.Add(int64(len(p)))
	return t.Watchdog.Write(p)
}

// watchTransfer returns a context that ends once a transfer has stalled. Until then it reports the
// bytes moved so far, followed by suffix, as in "12MiB stored".
func watchTransfer(ctx context.Context, guest *guestapi.Client, suffix string) (context.Context, *transferProgress) {
	ctx, watchdog := pace.Watch(ctx, transferStallLimit, errNoProgress)
	progress := &transferProgress{Watchdog: watchdog}
	go progress.poll(ctx, guest, suffix)
	return ctx, progress
}

// poll also asks the guest how much work it has done, since it sends no byte while it looks at files
// that have not changed.
func (t *transferProgress) poll(ctx context.Context, guest *guestapi.Client, suffix string) {
	var lastWork int64
	for pace.Sleep(ctx, time.Second) == nil {
		if moved := t.bytes.Load(); moved > 0 {
			pace.Say(ctx, sandbox.Size(moved).String()+" "+suffix)
		}
		status, err := guestapi.GetStatus.Do(ctx, guest, guestapi.None{})
		// An older guest does not count its work, and is taken to be working as long as it answers.
		if err == nil && (status.Work != lastWork || status.Work == 0) {
			t.Moved()
		}
		lastWork = status.Work
	}
}
