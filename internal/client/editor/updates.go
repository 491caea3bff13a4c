package editor

import (
	"cmp"
	"context"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// updater tells the editor what happens in a session, as ACP updates.
type updater struct {
	conn      *acp.Conn
	sessionID string
	folder    folder
	// knownCalls has the ids of the tool calls that the editor has been told of in this turn.
	knownCalls map[string]bool
}

func (s *session) newUpdater(conn *acp.Conn) updater {
	return updater{conn: conn, sessionID: s.id, folder: s.folder, knownCalls: map[string]bool{}}
}

func (u updater) send(ctx context.Context, update acp.Update) {
	_ = u.conn.Update(context.WithoutCancel(ctx), u.sessionID, update) // It fails only when the editor has left.
}

func (u updater) sendEvent(ctx context.Context, event sandbox.Event) {
	text := u.folder.toEditor(event.Text)
	switch event.Kind {
	case sandbox.EventPrompt, sandbox.EventSteer:
		for _, file := range event.Files {
			text += "\n\nAttached: " + file.String()
		}
		u.send(ctx, acp.TextUpdate(acp.UserMessage, text))
	case sandbox.EventMessage:
		u.send(ctx, acp.TextUpdate(acp.AgentMessage, text))
	case sandbox.EventThought:
		u.send(ctx, acp.TextUpdate(acp.AgentThought, text))
	case sandbox.EventTool:
		u.sendToolCall(ctx, event.Tool)
	case sandbox.EventPlan:
		plan := acp.Update{Kind: acp.Plan, Entries: []acp.PlanEntry{}}
		for _, item := range event.Plan {
			plan.Entries = append(plan.Entries, acp.PlanEntry{PlanItem: item, Priority: "medium"})
		}
		u.send(ctx, plan)
	case sandbox.EventEnd:
		clear(u.knownCalls)
	}
}

func (u updater) sendToolCall(ctx context.Context, call sandbox.ToolCall) {
	kind := acp.ToolUpdate
	if !u.knownCalls[call.ID] {
		u.knownCalls[call.ID] = true
		kind = acp.ToolCall
		call.Title = cmp.Or(call.Title, "Tool call")
	}
	call.Title = u.folder.toEditor(call.Title)
	call.Output = u.folder.toEditor(call.Output)
	call.Edit.Path = u.folder.toEditor(call.Edit.Path)
	u.send(ctx, acp.ToolCallUpdate(kind, call))
}

// stepObserver returns a function that shows the steps of respawn's own work, such as a resume, as tool calls.
func (u updater) stepObserver(ctx context.Context) func(starter.Step) {
	idPrefix := uuid.NewString()
	return func(step starter.Step) {
		if display.IsRoutineStep(step.Label) || step.Detail != "" {
			return
		}
		call := sandbox.ToolCall{ID: idPrefix + step.Label, Title: "Sandbox: " + step.Label, Kind: "other"}
		switch {
		case step.Failed:
			call.Status = sandbox.Failed
		case step.Ended:
			call.Status = sandbox.Completed
		default:
			call.Status = sandbox.InProgress
		}
		u.sendToolCall(ctx, call)
	}
}
