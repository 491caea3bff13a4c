package openhands

import (
	"context"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/sandbox"
)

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
	SandboxStatus   SandboxStatus   `json:"sandbox_status"`
	ExecutionStatus executionStatus `json:"execution_status"`
	CreatedAt       time.Time       `json:"created_at"`
	UpdatedAt       time.Time       `json:"updated_at"`
	Name            string          `json:"name" doc:"BOX/NAME, as respawn's own routes and commands know it"`

	ref      sandbox.Ref
	archived bool
}

// withoutDashes writes a UUID as OpenHands does.
func withoutDashes(id string) string { return strings.ReplaceAll(id, "-", "") }

func conversationsOf(box sandbox.Sandbox) []appConversation {
	var all []appConversation
	for _, conversation := range box.Conversations {
		ref := sandbox.Ref{Sandbox: box.Name, Conversation: conversation.Name}
		app := appConversation{
			ID:              withoutDashes(conversation.ID),
			SandboxID:       box.ID,
			Title:           conversation.Title,
			Model:           conversation.Model,
			SandboxStatus:   StatusOf(box),
			ExecutionStatus: executionIdle,
			CreatedAt:       conversation.CreatedAt,
			UpdatedAt:       conversation.UpdatedAt,
			Name:            ref.String(),
			ref:             ref,
			archived:        box.State == sandbox.Archived,
		}
		if conversation.Parent != "" {
			app.Parent = new(withoutDashes(conversation.Parent))
		}
		if conversation.Live {
			app.ExecutionStatus = executionRunning
		}
		all = append(all, app)
	}
	return all
}

func (r routes) conversation(ctx context.Context, id string) (appConversation, error) {
	// What is no UUID names no sandbox.
	parsed, _ := uuid.Parse(id)
	box, err := r.service.Status(ctx, records.SandboxOf(parsed))
	if err != nil && sandbox.CodeOf(err) != sandbox.CodeNotFound {
		return appConversation{}, err
	}
	for _, app := range conversationsOf(box) {
		if app.ID == withoutDashes(parsed.String()) {
			return app, nil
		}
	}
	return appConversation{}, sandbox.CodeNotFound.Errorf("there is no conversation %.40q", id)
}

func (r routes) allConversations(ctx context.Context) ([]appConversation, error) {
	boxes, err := r.service.List(ctx, nil)
	var all []appConversation
	for _, box := range boxes {
		all = append(all, conversationsOf(box)...)
	}
	return all, err
}

func (r routes) conversationsByID(ctx context.Context, in *idsInput) ([]*appConversation, error) {
	return readEach(ctx, in.IDs, r.conversation)
}

func (r routes) searchConversations(ctx context.Context, in *pageInput) (page[appConversation], error) {
	all, err := r.allConversations(ctx)
	return cutPage(all, in, func(app appConversation) string { return newestFirst(app.CreatedAt, app.ID) }), err
}

func (r routes) countConversations(ctx context.Context, _ *struct{}) (int, error) {
	all, err := r.allConversations(ctx)
	return len(all), err
}

// ConversationCall is an operation on a conversation, by its id. It is exported because huma reads
// no embedded type that is not.
type ConversationCall struct {
	ID  string `path:"id"`
	Key string `header:"Idempotency-Key"`
}

func (c ConversationCall) call() service.Call {
	return service.Call{RequestID: c.Key, MayRepeat: c.Key != ""}
}

type success struct {
	Success       bool          `json:"success"`
	SandboxStatus SandboxStatus `json:"sandbox_status,omitempty" doc:"As it was when a message was queued"`
	api.Ticket
}

func (r routes) clear(ctx context.Context, in *ConversationCall) (appConversation, error) {
	parent, err := r.conversation(ctx, in.ID)
	if err != nil {
		return appConversation{}, err
	}
	call := in.call()
	body := api.NewInputBody{Name: call.MadeUpName(ctx, "thread-"), Parent: parent.ref.Conversation}
	outcome, err := r.service.NewConversation(ctx, call, parent.ref.Sandbox, body)
	if err != nil {
		return appConversation{}, err
	}
	if outcome.Made == nil {
		return appConversation{}, sandbox.CodeNotFound.Errorf("request %s made no conversation", outcome.RequestID)
	}
	return r.conversation(ctx, outcome.Made.ID)
}

func (r routes) remove(ctx context.Context, in *ConversationCall) (success, error) {
	app, err := r.conversation(ctx, in.ID)
	if err != nil {
		return success{}, err
	}
	const evenIfLast = true
	outcome, err := r.service.RemoveConversation(ctx, in.call(), app.ref, evenIfLast)
	return success{Success: true, Ticket: outcome.Ticket}, err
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
	ConversationCall
	Body message
}

func (r routes) sendMessage(ctx context.Context, in *messageInput) (success, error) {
	app, err := r.conversation(ctx, in.ID)
	if err != nil {
		return success{}, err
	}
	if run := in.Body.Run; run != nil && !*run {
		return success{}, sandbox.CodeInvalid.Errorf(
			"run: false is not served, since every message starts a turn; send this text with the next one that is to run")
	}
	// The prompt is not waited for, so a sandbox that may refuse to resume is resumed now, to say why.
	if app.SandboxStatus == statusError || app.archived {
		if _, err := r.service.Resume(ctx, service.Call{}, app.ref.Sandbox); err != nil {
			return success{}, err
		}
	}
	call := in.call()
	call.Detach = true
	queued, err := r.service.Prompt(ctx, call, app.ref, in.Body.text())
	return success{Success: true, SandboxStatus: app.SandboxStatus, Ticket: queued.Ticket}, err
}
