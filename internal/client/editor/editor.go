// Package editor presents a sandbox to an editor as an ACP agent, whose sessions are the sandbox's conversations.
// It is the part of the client behind respawn acp.
package editor

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/slash"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// Serve answers one editor until it closes the connection.
func Serve(ctx context.Context, client *starter.Client, name string, dir home.Dir, in io.Reader, out io.WriteCloser) {
	a := &agent{client: client, sandbox: name, home: dir}
	handlers := map[string]acp.Handler{
		acp.MethodInitialize: acp.Handle(initialize),
		acp.MethodNew:        acp.Handle(a.newSession),
		acp.MethodLoad:       acp.Handle(a.loadSession),
		acp.MethodList:       acp.Handle(a.listSessions),
		acp.MethodPrompt:     acp.Handle(a.prompt),
		acp.MethodCancel:     acp.Handle(a.cancel),
	}
	advertise := func(conn *acp.Conn, method string, params, result json.RawMessage) {
		a.advertiseCommands(ctx, conn, method, params, result)
	}
	conn := acp.NewConn(ctx, in, out, handlers, acp.AfterAnswer(advertise))
	select {
	case <-conn.Done():
	case <-ctx.Done():
	}
}

// agent answers the editor's requests.
type agent struct {
	client   *starter.Client
	sandbox  string
	home     home.Dir
	sessions sync.Map // It maps a session's id to its *session.
}

func initialize(context.Context, *acp.Conn, acp.InitializeParams) (acp.InitializeResult, error) {
	result := acp.InitializeResult{
		ProtocolVersion: acp.Version,
		AgentInfo:       acp.Info{Name: "respawn", Version: api.Version()},
	}
	result.AgentCapabilities.LoadSession = true
	result.AgentCapabilities.Prompt.Image = true
	result.AgentCapabilities.Prompt.EmbeddedContext = true
	result.AgentCapabilities.Session.List = &acp.Empty{}
	return result, nil
}

// advertiseCommands sends the list of respawn's slash commands and the agent's own, since an editor refuses any
// command that is not listed.
//
// The list follows the answer that opens a session, because an editor drops updates for a session that it does not
// know yet. It also follows each turn, because the agent's commands are known only once the agent has run.
func (a *agent) advertiseCommands(ctx context.Context, conn *acp.Conn, method string, params, result json.RawMessage) {
	if method != acp.MethodNew && method != acp.MethodLoad && method != acp.MethodPrompt {
		return
	}
	// The session's id is in the result of session/new, and in the parameters of the other two.
	var named acp.SessionParams
	if json.Unmarshal(params, &named) != nil || json.Unmarshal(result, &named) != nil {
		return
	}
	s, err := a.findSession(named.SessionID)
	if err != nil {
		return
	}
	// If the agent's commands cannot be read, respawn's own are still worth listing.
	agentCommands, _ := a.client.Commands(ctx, s.currentThread().Ref)
	if method == acp.MethodPrompt && len(agentCommands) == 0 {
		return
	}
	update := acp.Update{Kind: acp.Commands, Commands: withSlashCommands(agentCommands)}
	_ = conn.Update(ctx, s.id, update) // It fails only when the editor has left.
}

// withSlashCommands returns respawn's commands, followed by those of the agent that have other names.
func withSlashCommands(agentCommands []sandbox.Command) []sandbox.Command {
	var commands []sandbox.Command
	for _, command := range slash.Commands {
		commands = append(commands, sandbox.Command{Name: command.Name, Description: command.Description})
	}
	for _, command := range agentCommands {
		if _, _, isOurs := slash.Parse("/" + command.Name); !isOurs {
			commands = append(commands, command)
		}
	}
	return commands
}

func (a *agent) openSession(id, cwd string, ref sandbox.Ref) *session {
	s := &session{id: id, folder: folder(cwd), thread: slash.Thread{Client: a.client, Ref: ref}}
	a.sessions.Store(id, s)
	return s
}

func (a *agent) findSession(id string) (*session, error) {
	stored, _ := a.sessions.Load(id)
	s, ok := stored.(*session)
	if !ok {
		return nil, acp.NotFound(id)
	}
	return s, nil
}

func (a *agent) newSession(ctx context.Context, _ *acp.Conn, in acp.SessionParams) (acp.SessionResult, error) {
	thread := slash.Thread{Client: a.client, Ref: sandbox.Ref{Sandbox: a.sandbox}}
	for {
		ref, err := thread.UnusedRef(ctx, "editor")
		if err != nil {
			return acp.SessionResult{}, err
		}
		outcome, err := a.client.New(ctx, ref, starter.Lineage{})
		if outcome.Made != nil {
			s := a.openSession(outcome.Made.ID, in.CWD, ref)
			return acp.SessionResult{SessionID: s.id}, nil
		}
		if !a.nameWasTaken(ctx, err) {
			return acp.SessionResult{}, err
		}
	}
}

// nameWasTaken reports whether a conversation could not be made because another window took its name first.
// An archived sandbox gives a conflict too, and there no other name would help.
func (a *agent) nameWasTaken(ctx context.Context, err error) bool {
	if sandbox.CodeOf(err) != sandbox.CodeConflict {
		return false
	}
	box, _ := a.client.Status(ctx, a.sandbox) // The next attempt reports a sandbox that cannot be read.
	return box.State != sandbox.Archived
}

// movedFile names the file in the home that says which conversation a session has moved to. A session's id is its
// conversation's id or name, but after /new or /fork the editor keeps that id for another conversation.
func movedFile(sessionID string) string { return "editor/" + url.PathEscape(sessionID) + ".moved" }

// movedTo returns the id of the conversation that a session has moved to, or "" if it has not moved.
func (a *agent) movedTo(sessionID string) string {
	id, _ := a.home.Read(movedFile(sessionID))
	return id
}

func (a *agent) loadSession(ctx context.Context, conn *acp.Conn, in acp.SessionParams) (acp.Empty, error) {
	box, err := a.client.Status(ctx, a.sandbox)
	if err != nil {
		return acp.Empty{}, err
	}
	for _, wanted := range []string{a.movedTo(in.SessionID), in.SessionID} {
		if name, found := conversationOf(box, wanted); found {
			s := a.openSession(in.SessionID, in.CWD, sandbox.Ref{Sandbox: a.sandbox, Conversation: name})
			return acp.Empty{}, s.replay(ctx, conn)
		}
	}
	return acp.Empty{}, acp.NotFound(in.SessionID)
}

func (a *agent) listSessions(ctx context.Context, _ *acp.Conn, in acp.SessionParams) (acp.ListResult, error) {
	box, err := a.client.Status(ctx, a.sandbox)
	if err != nil {
		return acp.ListResult{}, err
	}
	result := acp.ListResult{Sessions: []acp.SessionInfo{}}
	for _, conversation := range slices.Backward(box.Conversations) {
		info := acp.SessionInfo{
			SessionID: conversation.ID,
			CWD:       cmp.Or(in.CWD, sandbox.ProjectDir),
			Title:     cmp.Or(conversation.Title, conversation.Name),
			UpdatedAt: conversation.UpdatedAt.Format(time.RFC3339),
		}
		if a.movedTo(conversation.ID) != "" || conversation.FormerName != "" {
			// The id now leads to another conversation, so this one is listed by its name.
			info.SessionID = conversation.Name
		}
		result.Sessions = append(result.Sessions, info)
	}
	return result, nil
}

func (a *agent) prompt(ctx context.Context, conn *acp.Conn, in acp.PromptParams) (acp.PromptResult, error) {
	s, err := a.findSession(in.SessionID)
	if err != nil {
		return acp.PromptResult{}, err
	}
	files, err := promptFiles(in.Prompt)
	if err != nil {
		return acp.PromptResult{}, err
	}
	text := s.folder.toSandbox(promptText(in.Prompt))
	command, args, isCommand := slash.Parse(text)
	if !isCommand {
		return s.prompt(ctx, conn, text, files)
	}
	if len(files) > 0 {
		return acp.PromptResult{}, sandbox.CodeInvalid.Errorf(
			"/%s takes no files: send them in a prompt of their own", command.Name)
	}
	movedTo, err := s.runCommand(ctx, conn, command, args)
	if err != nil {
		return acp.PromptResult{}, err
	}
	if movedTo != "" {
		if err := a.home.Write(movedFile(s.id), movedTo); err != nil {
			return acp.PromptResult{}, err
		}
	}
	return acp.PromptResult{StopReason: string(sandbox.EndTurn)}, nil
}

func (a *agent) cancel(_ context.Context, _ *acp.Conn, in acp.SessionParams) (acp.Empty, error) {
	s, err := a.findSession(in.SessionID)
	if err != nil {
		return acp.Empty{}, err
	}
	s.cancel()
	return acp.Empty{}, nil
}
