package workflows

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// This file has the text that the Temporal UI shows. Replay compares none of it, so it may change freely.

// stepLog shows the steps that a workflow has begun, the local ones too, as its current details.
// A nil one shows nothing.
type stepLog struct{ entries []*stepLogEntry }

type stepLogEntry struct {
	label string
	state string
	began time.Time
}

// maxStepLog keeps the details within Temporal's limit.
const maxStepLog = 60

func (l *stepLog) begin(ctx workflow.Context, label string) *stepLogEntry {
	entry := &stepLogEntry{label: label, state: "under way", began: workflow.Now(ctx)}
	if l != nil {
		l.entries = append(l.entries, entry)
		l.entries = l.entries[max(0, len(l.entries)-maxStepLog):]
		l.show(ctx)
	}
	return entry
}

func (l *stepLog) end(ctx workflow.Context, entry *stepLogEntry, err error) {
	entry.state = workflow.Now(ctx).Sub(entry.began).Round(time.Millisecond).String()
	if err != nil {
		reason := fmt.Sprintf("%.150s", firstLine(wire.Cause(err).Message))
		entry.state = fmt.Sprintf("**failed** after %s: %s", entry.state, wire.Quoted(reason))
	}
	if l != nil {
		l.show(ctx)
	}
}

func (l *stepLog) show(ctx workflow.Context) {
	var text strings.Builder
	for _, entry := range l.entries {
		fmt.Fprintf(&text, "1. %s: %s\n", entry.label, entry.state)
	}
	workflow.SetCurrentDetails(ctx, text.String())
}

// details shows the entity's state, what it runs, its queue and its timers.
func (e *entity) details() string {
	var text strings.Builder
	watch := e.Clock.Watch
	fmt.Fprintf(&text, "- **State:** %s\n", cmp.Or(watch.State, "not read yet; see respawn status"))
	fmt.Fprintf(&text, "- **Running:** %s\n", listJobs(e.running))
	fmt.Fprintf(&text, "- **Queue:** %s\n", listJobs(e.Queue))
	next := "none"
	if idle := e.agenda().NextIdle; idle != nil {
		next = fmt.Sprintf("%s at %s UTC", idle.Action, idle.At.UTC().Format(time.DateTime))
	}
	fmt.Fprintf(&text, "- **Next idle step:** %s\n", next)
	if e.Clock.isKnown() {
		fmt.Fprintf(&text, "- **When idle:** pause %s, stop %s, recycle %s, archive %s\n",
			watch.Idle.Pause, watch.Idle.Stop, watch.Idle.Recycle, watch.Idle.Archive)
		fmt.Fprintf(&text, "- **Periodic checkpoint:** every %s\n", sandbox.Duration(watch.CheckpointEvery))
	}
	return text.String()
}

func listJobs(jobs []*job) string {
	const maxListed = 20
	var names []string
	for _, j := range jobs[:min(len(jobs), maxListed)] {
		names = append(names, string(j.Op)+" "+wire.Quoted(j.ID))
	}
	if len(jobs) > maxListed {
		names = append(names, fmt.Sprintf("and %d more", len(jobs)-maxListed))
	}
	return cmp.Or(strings.Join(names, ", "), "nothing")
}
