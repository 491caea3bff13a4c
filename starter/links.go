package starter

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/wire"
)

// links gives a request's pages in the Temporal UI. They are "" if the worker knows of no UI.
type links struct {
	temporal dispatch.Client
	info     api.Info
	request  wire.Request
}

func (l links) page(workflowID string) string {
	if l.info.TemporalUI == "" {
		return ""
	}
	return l.info.TemporalUI + "/namespaces/" + url.PathEscape(l.info.TemporalNamespace) + "/workflows/" + url.PathEscape(workflowID)
}

// queued is the page of the entity, which shows the queue.
func (l links) queued() string { return l.page(wire.EntityID(l.request.Sandbox)) }

// started is the page of the request's own workflow. The UI finds its run by a query that a quote
// or a backslash in the id breaks, so for such an id the link names the run.
func (l links) started(ctx context.Context) string {
	id := l.request.WorkflowID()
	if l.info.TemporalUI == "" || !strings.ContainsAny(id, `"\`) {
		return l.page(id)
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	for again := (pace.Backoff{Longest: 100 * time.Millisecond}); again.Sleep(ctx) == nil; {
		if progress, _ := l.temporal.Describe(ctx, id); progress.RunID != "" { // it starts just after its admission
			return l.page(id) + "/" + progress.RunID + "/history"
		}
	}
	return l.queued()
}
