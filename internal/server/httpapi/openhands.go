package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// The routes of OpenHands' app server, with its field names and status words.

type sandboxStatus string

const (
	statusStarting sandboxStatus = "STARTING"
	statusRunning  sandboxStatus = "RUNNING"
	statusPaused   sandboxStatus = "PAUSED"
	statusError    sandboxStatus = "ERROR"
	statusMissing  sandboxStatus = "MISSING"
)

func statusOf(s sandbox.Sandbox) sandboxStatus {
	starting := []wire.Op{wire.Create, wire.Fork, wire.Resume, wire.Restart, wire.Reset, wire.Restore}
	if s.State == "" || (s.Operation != nil && slices.Contains(starting, wire.Op(s.Operation.Name))) {
		return statusStarting
	}
	return cmp.Or(statusByState[s.State], statusMissing)
}

// statusByState calls every sandbox that can resume paused. To OpenHands, one that is missing is gone for good.
var statusByState = map[sandbox.State]sandboxStatus{
	sandbox.Running:  statusRunning,
	sandbox.Paused:   statusPaused,
	sandbox.Stopped:  statusPaused,
	sandbox.Recycled: statusPaused,
	sandbox.Errored:  statusError,
}

type sandboxInfo struct {
	sandbox.Sandbox
	Status sandboxStatus `json:"status"`
}

type executionStatus string

const (
	executionIdle    executionStatus = "idle"
	executionRunning executionStatus = "running"
)

type appConversation struct {
	ID              string          `json:"id"`
	SandboxID       string          `json:"sandbox_id"`
	Title           string          `json:"title"`
	Model           string          `json:"llm_model"`
	Parent          *string         `json:"parent_conversation_id"`
	SandboxStatus   sandboxStatus   `json:"sandbox_status"`
	ExecutionStatus executionStatus `json:"execution_status"`
	CreatedAt       time.Time       `json:"created_at"`
	UpdatedAt       time.Time       `json:"updated_at"`
	Name            string          `json:"name" doc:"BOX/NAME, as respawn's own routes and commands know it"`

	ref      sandbox.Ref
	archived bool
}

func (c appConversation) pageKey() string { return newestFirst(c.CreatedAt, c.ID) }

func undashed(id string) string { return strings.ReplaceAll(id, "-", "") }

func appConversations(box sandbox.Sandbox) (all []appConversation) {
	for _, c := range box.Conversations {
		ref := sandbox.Ref{Sandbox: box.Name, Conversation: c.Name}
		app := appConversation{
			ID: undashed(c.ID), SandboxID: box.ID, Title: c.Title, Model: c.Model, SandboxStatus: statusOf(box), ExecutionStatus: executionIdle,
			CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt, Name: ref.String(), ref: ref, archived: box.State == sandbox.Archived,
		}
		if c.Parent != "" {
			app.Parent = new(undashed(c.Parent))
		}
		if c.Live {
			app.ExecutionStatus = executionRunning
		}
		all = append(all, app)
	}
	return all
}

func (s *Server) appConversation(ctx context.Context, id string) (appConversation, error) {
	parsed, _ := uuid.Parse(id) // what is no UUID names no sandbox
	box, err := s.status(ctx, records.SandboxOf(parsed))
	for _, app := range appConversations(box) {
		if app.ID == undashed(parsed.String()) {
			return app, nil
		}
	}
	if err == nil || sandbox.CodeOf(err) == sandbox.CodeNotFound {
		err = sandbox.CodeNotFound.Errorf("there is no conversation %.40q", id)
	}
	return appConversation{}, err
}

// Paging asks for a page.
type Paging struct {
	PageID string `query:"page_id"`
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"100"`
}

type page[T any] struct {
	Items      []T     `json:"items"`
	NextPageID *string `json:"next_page_id"`
}

// newestFirst returns a key that sorts before those of all that was created earlier.
func newestFirst(createdAt time.Time, id string) string {
	return fmt.Sprintf("%020d-%s", math.MaxInt64-uint64(createdAt.UnixMicro()), id)
}

// paged sorts items by key, and cuts a page from them. A page's id is the key of its first item, so
// it holds while items come and go.
func paged[T any](items []T, paging *Paging, key func(T) string) ([]T, *string) {
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	from, _ := slices.BinarySearchFunc(items, paging.PageID, func(item T, id string) int { return cmp.Compare(key(item), id) })
	if items = items[from:]; len(items) > paging.Limit {
		return items[:paging.Limit], new(key(items[paging.Limit]))
	}
	return append([]T{}, items...), nil
}

// batch reads each id, with null for one that is unknown.
func batch[T any](ctx context.Context, ids []string, read func(context.Context, string) (T, error)) ([]*T, error) {
	found := make([]*T, len(ids))
	for i, id := range ids {
		if item, err := read(ctx, id); err == nil {
			found[i] = &item
		} else if sandbox.CodeOf(err) != sandbox.CodeNotFound {
			return nil, err
		}
	}
	return found, nil
}

type idsInput struct {
	IDs []string `query:"ids,explode" maxItems:"100"`
}

type sandboxIDsInput struct {
	IDs []string `query:"id,explode" maxItems:"100"`
}

// AppCall is an operation on a conversation, by its id.
type AppCall struct {
	ID  string `path:"id"`
	Key string `header:"Idempotency-Key"`
}

type message struct {
	_       struct{} `additionalProperties:"true"`
	Content []struct {
		_    struct{} `additionalProperties:"true"`
		Type string   `json:"type,omitempty" enum:"text"`
		Text string   `json:"text"`
	} `json:"content"`
	// OpenHands runs an initial message whatever this says.
	Run *bool `json:"run,omitempty" nullable:"true" doc:"send-message refuses false"`
}

func (m message) text() string {
	var parts []string
	for _, part := range m.Content {
		parts = append(parts, part.Text)
	}
	return strings.Join(parts, "\n")
}

type messageInput struct {
	AppCall
	Body message
}

type success struct {
	Success       bool          `json:"success"`
	SandboxStatus sandboxStatus `json:"sandbox_status,omitempty" doc:"As it was when a message was queued"`
	starter.Ticket
}

func (s *Server) addOpenHands() {
	handle(s, "GET /sandboxes/search", "A page of sandboxes", s.searchSandboxes)
	handle(s, "GET /sandboxes", "Sandboxes by id", func(ctx context.Context, in *sandboxIDsInput) ([]*sandboxInfo, error) {
		if len(in.IDs) == 0 {
			return nil, sandbox.CodeInvalid.Errorf("name sandboxes with ?id=, or list them with %s/sandboxes/search", api.Prefix)
		}
		return batch(ctx, in.IDs, func(ctx context.Context, id string) (sandboxInfo, error) {
			box, err := s.status(ctx, id)
			return sandboxInfo{box, statusOf(box)}, err
		})
	})
	handle(s, "POST /app-conversations", "Start a conversation, in a new sandbox unless one is named", s.start)
	handle(s, "GET /app-conversations/start-tasks", "Start tasks by id", func(ctx context.Context, in *idsInput) ([]*startTask, error) {
		return batch(ctx, in.IDs, s.startTask)
	})
	handle(s, "GET /app-conversations", "Conversations by id", func(ctx context.Context, in *idsInput) ([]*appConversation, error) {
		return batch(ctx, in.IDs, s.appConversation)
	})
	handle(s, "GET /app-conversations/search", "A page of conversations", func(ctx context.Context, in *Paging) (found page[appConversation], _ error) {
		all, err := s.allAppConversations(ctx)
		found.Items, found.NextPageID = paged(all, in, appConversation.pageKey)
		return found, err
	})
	handle(s, "GET /app-conversations/count", "The number of conversations", func(ctx context.Context, _ *struct{}) (int, error) {
		all, err := s.allAppConversations(ctx)
		return len(all), err
	})
	handle(s, "POST /app-conversations/{id}/clear", "A new conversation in the same sandbox", s.clear)
	handle(s, "POST /app-conversations/{id}/send-message", "Queue a prompt", s.sendMessage)
	handle(s, "DELETE /app-conversations/{id}", "Remove a conversation, and with the last its sandbox", func(ctx context.Context, in *AppCall) (success, error) {
		app, err := s.appConversation(ctx, in.ID)
		if err != nil {
			return success{}, err
		}
		removed, err := s.Starter.RemoveConversation(ctx, app.ref, starter.RequestID(in.Key), starter.Force())
		return success{Success: true, Ticket: removed.Ticket}, err
	})
}

func (s *Server) sendMessage(ctx context.Context, in *messageInput) (success, error) {
	app, err := s.appConversation(ctx, in.ID)
	if err != nil {
		return success{}, err
	}
	if run := in.Body.Run; run != nil && !*run {
		return success{}, sandbox.CodeInvalid.Errorf(
			"run: false is not served, since every message starts a turn; send this text with the next one that is to run")
	}
	if app.SandboxStatus == statusError || app.archived {
		// A resume refuses, and says why.
		if _, err := s.Starter.Resume(ctx, app.ref.Sandbox); err != nil {
			return success{}, err
		}
	}
	queued, err := s.Starter.Prompt(ctx, app.ref, in.Body.text(), starter.RequestID(in.Key), starter.Detach())
	return success{Success: true, SandboxStatus: app.SandboxStatus, Ticket: queued.Ticket}, err
}

func (s *Server) searchSandboxes(ctx context.Context, in *Paging) (page[sandboxInfo], error) {
	found := page[sandboxInfo]{Items: []sandboxInfo{}}
	all, err := s.Host.Store.All(ctx)
	if err != nil {
		return found, err
	}
	all, found.NextPageID = paged(all, in, func(r records.Sandbox) string { return newestFirst(r.CreatedAt, r.ID) })
	views, err := s.views(ctx, all)
	for _, view := range views {
		found.Items = append(found.Items, sandboxInfo{view, statusOf(view)})
	}
	return found, err
}

func (s *Server) allAppConversations(ctx context.Context) (all []appConversation, err error) {
	boxes, err := s.list(ctx, nil)
	for _, box := range boxes {
		all = append(all, appConversations(box)...)
	}
	return all, err
}

func (s *Server) clear(ctx context.Context, in *AppCall) (appConversation, error) {
	parent, err := s.appConversation(ctx, in.ID)
	if err != nil {
		return parent, err
	}
	call := Call{Key: in.Key}
	ref := sandbox.Ref{Sandbox: parent.ref.Sandbox, Conversation: call.madeUp("thread-")}
	made, err := s.Starter.New(ctx, ref, starter.Lineage{Parent: parent.ref}, call.options()...)
	if err != nil {
		return parent, err
	}
	return s.appConversation(ctx, cmp.Or(made.Made, &sandbox.Conversation{}).ID)
}
