// Package editor makes a sandbox an ACP agent, whose sessions are its conversations.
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

// Serve answers one editor until it hangs up.
func Serve(ctx context.Context, client *starter.Client, name string, dir home.Dir, stdin io.Reader, stdout io.WriteCloser) {
	a := &agent{client: client, sandbox: name, home: dir}
	conn := acp.NewConn(ctx, stdin, stdout, map[string]acp.Handler{
		acp.MethodInitialize: acp.Handle(initialize),
		acp.MethodNew:        acp.Handle(a.newSession),
		acp.MethodLoad:       acp.Handle(a.load),
		acp.MethodList:       acp.Handle(a.list),
		acp.MethodPrompt:     acp.Handle(a.prompt),
		acp.MethodCancel:     acp.Handle(a.cancel),
	}, acp.AfterAnswer(func(conn *acp.Conn, method string, params, result json.RawMessage) {
		a.advertise(ctx, conn, method, params, result)
	}))
	select {
	case <-conn.Done():
	case <-ctx.Done():
	}
}

type agent struct {
	client   *starter.Client
	sandbox  string
	home     home.Dir
	sessions sync.Map // *session by id
}

func initialize(context.Context, *acp.Conn, acp.InitializeParams) (acp.InitializeResult, error) {
	result := acp.InitializeResult{ProtocolVersion: acp.Version, AgentInfo: acp.Info{Name: "respawn", Version: api.Version()}}
	capabilities := &result.AgentCapabilities
	capabilities.LoadSession, capabilities.Prompt.EmbeddedContext, capabilities.Session.List = true, true, &acp.Empty{}
	return result, nil
}

// advertise lists our commands and the agent's own, since an editor refuses any other. It follows the
// answer that opens a session, as an editor drops news of one that it does not know, and each turn,
// as the agent may only then have run.
func (a *agent) advertise(ctx context.Context, conn *acp.Conn, method string, params, result json.RawMessage) {
	var named acp.SessionParams
	if !slices.Contains([]string{acp.MethodNew, acp.MethodLoad, acp.MethodPrompt}, method) ||
		json.Unmarshal(params, &named) != nil || json.Unmarshal(result, &named) != nil {
		return
	}
	s, err := a.session(named.SessionID)
	if err != nil {
		return
	}
	var commands []sandbox.Command
	for _, command := range slash.Commands {
		commands = append(commands, sandbox.Command{Name: command.Name, Description: command.Description})
	}
	offered, _ := a.client.Commands(ctx, s.current().Ref) // ours are better than none
	for _, command := range offered {
		if _, _, isOurs := slash.Parse("/" + command.Name); !isOurs {
			commands = append(commands, command)
		}
	}
	if method != acp.MethodPrompt || len(offered) > 0 {
		_ = conn.Update(ctx, s.id, acp.Update{Kind: acp.Commands, Commands: commands}) // the editor has left
	}
}

func (a *agent) open(id, cwd string, ref sandbox.Ref) *session {
	s := &session{id: id, folder: folder(cwd), thread: slash.Thread{Client: a.client, Ref: ref}}
	a.sessions.Store(id, s)
	return s
}

func (a *agent) newSession(ctx context.Context, _ *acp.Conn, in acp.SessionParams) (acp.SessionResult, error) {
	for {
		ref, err := (&slash.Thread{Client: a.client, Ref: sandbox.Ref{Sandbox: a.sandbox}}).Unused(ctx, "editor")
		if err != nil {
			return acp.SessionResult{}, err
		}
		outcome, err := a.client.New(ctx, ref, starter.Lineage{})
		if outcome.Made != nil {
			return acp.SessionResult{SessionID: a.open(outcome.Made.ID, in.CWD, ref).id}, nil
		}
		// Another window may have taken the name meanwhile.
		if box, _ := a.client.Status(ctx, a.sandbox); sandbox.CodeOf(err) != sandbox.CodeConflict || box.State == sandbox.Archived {
			return acp.SessionResult{}, err
		}
	}
}

// A session's id is its conversation's id or name. After /new or /fork the editor keeps that id for
// another conversation, and a file in the home says which.
func movedFile(sessionID string) string { return "editor/" + url.PathEscape(sessionID) + ".moved" }

func (a *agent) movedTo(sessionID string) string {
	id, _ := a.home.Read(movedFile(sessionID)) // then it has not moved
	return id
}

func (a *agent) load(ctx context.Context, conn *acp.Conn, in acp.SessionParams) (acp.Empty, error) {
	box, err := a.client.Status(ctx, a.sandbox)
	if err != nil {
		return acp.Empty{}, err
	}
	for _, wanted := range []string{a.movedTo(in.SessionID), in.SessionID} {
		for _, c := range box.Conversations {
			if c.ID == wanted || c.Name == wanted {
				return acp.Empty{}, a.open(in.SessionID, in.CWD, sandbox.Ref{Sandbox: a.sandbox, Conversation: c.Name}).replay(ctx, conn)
			}
		}
	}
	return acp.Empty{}, acp.NotFound(in.SessionID)
}

func (a *agent) list(ctx context.Context, _ *acp.Conn, in acp.SessionParams) (acp.ListResult, error) {
	box, err := a.client.Status(ctx, a.sandbox)
	result := acp.ListResult{Sessions: []acp.SessionInfo{}}
	for _, c := range slices.Backward(box.Conversations) {
		info := acp.SessionInfo{SessionID: c.ID, CWD: cmp.Or(in.CWD, sandbox.ProjectDir), Title: cmp.Or(c.Title, c.Name), UpdatedAt: c.UpdatedAt.Format(time.RFC3339)}
		if a.movedTo(c.ID) != "" {
			info.SessionID = c.Name
		}
		result.Sessions = append(result.Sessions, info)
	}
	return result, err
}

func (a *agent) session(id string) (*session, error) {
	stored, _ := a.sessions.Load(id)
	s, ok := stored.(*session)
	if !ok {
		return nil, acp.NotFound(id)
	}
	return s, nil
}

func (a *agent) prompt(ctx context.Context, conn *acp.Conn, in acp.PromptParams) (acp.PromptResult, error) {
	s, err := a.session(in.SessionID)
	if err != nil {
		return acp.PromptResult{}, err
	}
	text := s.folder.inward(textOf(in.Prompt))
	command, args, isCommand := slash.Parse(text)
	if !isCommand {
		return s.prompt(ctx, conn, text)
	}
	moved, err := s.run(ctx, conn, command, args)
	if err == nil && moved != "" {
		err = a.home.Write(movedFile(s.id), moved)
	}
	return acp.PromptResult{StopReason: string(sandbox.EndTurn)}, err
}

func (a *agent) cancel(_ context.Context, _ *acp.Conn, in acp.SessionParams) (acp.Empty, error) {
	s, err := a.session(in.SessionID)
	if err == nil {
		s.cancel()
	}
	return acp.Empty{}, err
}
