package starter

import (
	"context"
	"crypto/rand"
	"io"
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Option changes how one call behaves. One that means nothing to a call is passed over.
type Option func(*options)

type options struct {
	id string
	// mayRepeat says that the caller chose the id.
	mayRepeat     bool
	detach        bool
	brief         bool
	force         bool
	keepWorkspace bool
	noCache       bool
	title         string
	uploads       *sandbox.Uploads
	observer      Observer
	cancelOn      <-chan struct{}
	onlyIntoTurn  bool
	files         []sandbox.File
}

func collect(given []Option) options {
	var o options
	for _, option := range given {
		option(&o)
	}
	o.mayRepeat = o.id != ""
	if o.id == "" {
		o.id = strings.ToLower(rand.Text()[:16])
	}
	return o
}

// untilCancelled is for work that comes before a request, and so has nothing to be cancelled but itself.
func (o options) untilCancelled(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-o.cancelOn:
			cancel(sandbox.CodeCancelled.Errorf("it was cancelled before it began"))
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}

// RequestID names the request. A call that repeats an id repeats no effect, and gets the first
// one's outcome, failure included. With "" the id is random.
func RequestID(id string) Option { return func(o *options) { o.id = id } }

// Detach returns as soon as the request is admitted.
func Detach() Option { return func(o *options) { o.detach = true } }

// Brief saves the read that follows an operation. A [Reply] then has of its turn only the number and
// the memory, and an [Outcome] of its sandbox the name and, if the operation set it, the state.
func Brief() Option { return func(o *options) { o.brief = true } }

// Force lets a reset, recycle, archive, restore or drain go on when no checkpoint can be taken, an adoption replace
// later changes, and the removal of a sandbox's last conversation take the sandbox with it.
func Force() Option { return func(o *options) { o.force = true } }

// KeepWorkspace has a reset bring the files along.
func KeepWorkspace() Option { return func(o *options) { o.keepWorkspace = true } }

// NoCache has install.sh run for a new container, even if its result is cached.
func NoCache() Option { return func(o *options) { o.noCache = true } }

// CancelOn cancels a prompt, a try, a bisect or a run when a channel is closed. The call goes on, and returns the turn
// as it was recorded, or returns once the sandboxes are removed.
func CancelOn(closed <-chan struct{}) Option { return func(o *options) { o.cancelOn = closed } }

// OnlyIntoTurn drops a steering message that the live turn does not take. It is for a caller that
// then sends the message as a prompt itself.
func OnlyIntoTurn() Option { return func(o *options) { o.onlyIntoTurn = true } }

// Files adds images and text files to a prompt, within the limits that package sandbox states. The prompt's text may
// then be empty.
func Files(files ...sandbox.File) Option {
	return func(o *options) { o.files = append(o.files, files...) }
}

// Title gives a new conversation its title, in place of the start of its first prompt.
func Title(title string) Option { return func(o *options) { o.title = title } }

// Uploaded says that a spec's local paths have been uploaded already, so none is read. A server
// that passes on other people's specs must use it.
func Uploaded(uploads sandbox.Uploads) Option { return func(o *options) { o.uploads = &uploads } }

// Observe reports the operation's progress.
func Observe(observer Observer) Option { return func(o *options) { o.observer = observer } }

// Observer gets an operation's progress, one call at a time. Any field may be nil.
type Observer struct {
	// Admitted is called once the request is sure to run.
	Admitted func(Ticket)
	// Started is called when a request that was queued begins, and so has a page of its own.
	Started func(Ticket)
	Step    func(Step)
	// Setup gets the output of install.sh and setup.sh as it comes.
	Setup io.Writer
	// Event gets each event of a turn once, in order.
	Event func(sandbox.Event)
	// Attempts gets those of a try or a run whenever they have changed, without the output of their checks.
	Attempts func([]sandbox.Attempt)
}

// Step is news of a step: it began, it has a new Detail, or it Ended, perhaps as Failed.
type Step struct {
	Label  string
	Detail string
	Ended  bool
	Failed bool
}
