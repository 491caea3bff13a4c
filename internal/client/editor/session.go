package editor

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/client/slash"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// session is an editor's thread.
type session struct {
	id     string
	folder folder

	mu     sync.Mutex
	thread slash.Thread
	// stop cancels the prompt that is running.
	stop context.CancelFunc
}

// folder is the editor's folder, which stands for the project folder.
type folder string

// inward rewrites the editor's paths as the sandbox's, and outward the other way.
func (f folder) inward(text string) string  { return swapPath(text, string(f), sandbox.ProjectDir) }
func (f folder) outward(text string) string { return swapPath(text, sandbox.ProjectDir, string(f)) }

func swapPath(text, from, to string) string {
	if len(from) < 2 || len(to) < 2 {
		return text
	}
	whole := regexp.MustCompile(`(^|[^\w./-]|//)` + regexp.QuoteMeta(strings.TrimSuffix(from, "/")) + `($|[^\w-])`)
	return whole.ReplaceAllString(text, "${1}"+strings.ReplaceAll(strings.TrimSuffix(to, "/"), "$", "$$")+"${2}")
}

// textOf joins a prompt's blocks. A file that the editor links becomes its path, and one that it embeds is quoted too.
func textOf(blocks []acp.Block) string {
	var text, embedded strings.Builder
	for _, block := range blocks {
		text.WriteString(block.Text)
		if uri := cmp.Or(block.URI, block.Resource.URI); uri != "" {
			if u, err := url.Parse(uri); err == nil && u.Scheme == "file" {
				uri = strings.TrimSuffix(u.Path+"#"+u.Fragment, "#") // the fragment has the lines, as in #L10:20
			}
			text.WriteString(" " + uri + " ")
			if block.Resource.Text != "" {
				fmt.Fprintf(&embedded, "\n\n<file path=%q>\n%s\n</file>", uri, block.Resource.Text)
			}
		}
	}
	return strings.TrimSpace(text.String()) + embedded.String()
}

// updates turns events into updates for one editor.
type updates struct {
	*session
	conn  *acp.Conn
	calls map[string]bool
}

func (s *session) updates(conn *acp.Conn) updates { return updates{s, conn, map[string]bool{}} }

func (u updates) send(ctx context.Context, update acp.Update) {
	_ = u.conn.Update(context.WithoutCancel(ctx), u.id, update) // the editor has left
}

func (u updates) event(ctx context.Context, event sandbox.Event) {
	text := u.folder.outward(event.Text)
	switch event.Kind {
	case sandbox.EventPrompt, sandbox.EventSteer:
		u.send(ctx, acp.Say(acp.UserMessage, text))
	case sandbox.EventMessage:
		u.send(ctx, acp.Say(acp.AgentMessage, text))
	case sandbox.EventThought:
		u.send(ctx, acp.Say(acp.AgentThought, text))
	case sandbox.EventTool:
		u.tool(ctx, event.Tool)
	case sandbox.EventPlan:
		plan := acp.Update{Kind: acp.Plan, Entries: []acp.PlanEntry{}}
		for _, item := range event.Plan {
			plan.Entries = append(plan.Entries, acp.PlanEntry{PlanItem: item, Priority: "medium"})
		}
		u.send(ctx, plan)
	case sandbox.EventEnd:
		clear(u.calls)
	}
}

func (u updates) tool(ctx context.Context, call sandbox.ToolCall) {
	kind := acp.ToolUpdate
	if !u.calls[call.ID] {
		kind, u.calls[call.ID], call.Title = acp.ToolCall, true, cmp.Or(call.Title, "Tool call")
	}
	call.Title, call.Output = u.folder.outward(call.Title), u.folder.outward(call.Output)
	call.Edit.Path = u.folder.outward(call.Edit.Path)
	u.send(ctx, acp.ToolNews(kind, call))
}

// steps shows respawn's own work, such as a resume, as tool calls.
func (u updates) steps(ctx context.Context) func(starter.Step) {
	series := uuid.NewString()
	return func(step starter.Step) {
		call := sandbox.ToolCall{ID: series + step.Label, Title: "Sandbox: " + step.Label, Kind: "other", Status: sandbox.InProgress}
		switch {
		case display.Routine(step.Label) || step.Detail != "":
			return
		case step.Failed:
			call.Status = sandbox.Failed
		case step.Ended:
			call.Status = sandbox.Completed
		}
		u.tool(ctx, call)
	}
}

func (s *session) current() slash.Thread {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.thread
}

func (s *session) replay(ctx context.Context, conn *acp.Conn) error {
	thread, u := s.current(), s.updates(conn)
	turns, err := thread.Client.Log(ctx, thread.Ref)
	for _, turn := range turns {
		for _, event := range turn.Events {
			u.event(ctx, event)
		}
	}
	return err
}

func (s *session) cancel() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		s.stop()
	}
}

func (s *session) prompt(ctx context.Context, conn *acp.Conn, text string) (acp.PromptResult, error) {
	wanted, stop := context.WithCancel(context.WithoutCancel(ctx)) // an editor that closes leaves the turn running
	s.mu.Lock()
	thread, u := s.thread, s.updates(conn)
	s.stop = stop
	s.mu.Unlock()
	reply, err := thread.Client.Prompt(ctx, thread.Ref, text, starter.CancelOn(wanted.Done()), starter.Observe(starter.Observer{
		Step: u.steps(ctx),
		Event: func(event sandbox.Event) {
			if event.Kind != sandbox.EventPrompt {
				u.event(ctx, event)
			}
		},
	}))
	for _, notice := range reply.Notices {
		u.send(ctx, acp.Say(acp.AgentMessage, "\n\n> respawn: "+notice))
	}
	if sandbox.CodeOf(err) == sandbox.CodeCancelled {
		return acp.PromptResult{StopReason: string(sandbox.Cancelled)}, nil
	}
	if slices.Contains([]sandbox.StopReason{sandbox.Refusal, sandbox.MaxTokens, sandbox.MaxTurnRequests}, reply.StopReason) {
		err = nil // an editor has its own way to show these
	}
	return acp.PromptResult{StopReason: string(reply.StopReason)}, err
}

// run returns the id of the conversation that the command moved the session to, if it did.
func (s *session) run(ctx context.Context, conn *acp.Conn, command slash.Command, args []string) (moved string, err error) {
	was, u := s.current(), s.updates(conn)
	thread := was
	said, err := command.Run(ctx, &thread, args, starter.Observer{Step: u.steps(ctx)})
	if err != nil {
		return "", err
	}
	u.send(ctx, acp.Say(acp.AgentMessage, said))
	if thread.Ref == was.Ref {
		return "", nil
	}
	s.mu.Lock()
	s.thread = thread
	s.mu.Unlock()
	box, err := thread.Client.Status(ctx, thread.Ref.Sandbox)
	conversation, _ := box.Conversation(thread.Ref.Name())
	return conversation.ID, err
}
