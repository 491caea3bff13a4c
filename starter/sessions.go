package starter

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/respawn/respawn/internal/agents/portable"
	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/localsessions"
	"github.com/respawn/respawn/sandbox"
)

// LastSession returns the file of the session that was used last in a folder on this machine. It is one of
// Claude Code or Codex, or only of agent if that is not "".
func LastSession(dir string, agent sandbox.AgentName) (string, error) {
	return localsessions.Newest(dir, agent)
}

// ImportOptions says what [Client.Import] imports.
type ImportOptions struct {
	// File is a session file of Claude Code or Codex; see [LastSession].
	File string
	// Model is by default the spec's, if the session is of the spec's agent.
	Model string
}

// Import makes a conversation from a session on this machine, in a sandbox that exists and need not be running.
// The conversation must be new, or have no turns.
func (c *Client) Import(ctx context.Context, ref sandbox.Ref, from ImportOptions, given ...Option) (Outcome, error) {
	o := collect(given)
	if err := validateRef(ref); err != nil {
		return Outcome{}, err
	}
	session, err := portable.Open(from.File)
	if err != nil {
		return Outcome{}, err
	}
	bundle := session.Bundle()
	defer bundle.Close()
	uploaded, err := call[api.Uploaded](ctx, c, httpRequest{
		method: http.MethodPost,
		path:   api.SandboxPath(ref.Sandbox) + "/uploads",
		query:  url.Values{"kind": {string(api.UploadSession)}},
		body:   localsessions.Logins().Reader(bundle),
	})
	if err != nil {
		return Outcome{}, err
	}
	op := onConversation(ref, "/import")
	op.body = api.ImportInputBody{Upload: uploaded.Checksum, Model: from.Model, Title: o.title}
	return c.operate(ctx, op, o)
}

// ExportOptions changes what [Client.Export] does.
type ExportOptions struct {
	// Dir is the folder in which the session is to go on, by default the working directory.
	Dir string
	// To takes the place of the agent's own state folder, such as ~/.claude.
	To string
}

// Exported is a session on this machine.
type Exported struct {
	Agent     sandbox.AgentName `json:"agent"`
	SessionID string            `json:"session_id"`
	File      string            `json:"file"`
	// Command resumes the session, in a POSIX shell in its folder.
	Command string `json:"command"`
	// Existed says that an earlier export had written the very same file.
	Existed bool     `json:"existed"`
	Notices []string `json:"notices,omitempty"`
}

// Export writes a conversation's session where Claude Code or Codex on this machine finds it. It reads only the
// bucket, and changes no file: if another session has the id, this one gets a new id.
func (c *Client) Export(ctx context.Context, ref sandbox.Ref, to ExportOptions) (Exported, error) {
	if err := validateRef(ref); err != nil {
		return Exported{}, err
	}
	ctx, cancel := c.whileWorkerAnswers(ctx)
	defer cancel()
	response, err := c.send(ctx, httpRequest{method: http.MethodGet, path: conversationPath(ref) + "/session"})
	if err != nil {
		return Exported{}, err
	}
	defer response.Body.Close()
	bundle, err := api.ReadResponse(response)
	if err != nil {
		return Exported{}, err
	}

	exported := Exported{Notices: response.Header.Values(api.NoticeHeader)}
	err = portable.Unpack(bundle, func(session portable.Session) error {
		added, err := localsessions.Add(session, cmp.Or(to.Dir, "."), to.To)
		if err != nil {
			return err
		}
		exported.Agent, exported.SessionID = session.Agent, added.ID
		exported.File, exported.Command, exported.Existed = added.File, added.Command, added.Existed
		if added.ID != session.ID {
			exported.Notices = append(exported.Notices,
				fmt.Sprintf("this is a copy with a new id, since the session %s here differs; that is kept", session.ID))
		}
		return nil
	})
	return exported, err
}
