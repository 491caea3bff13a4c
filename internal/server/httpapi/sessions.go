package httpapi

import (
	"context"
	"io"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/service"
)

// addSessions adds the routes by which an agent's own session goes between a sandbox and a user's machine.
func (s *Server) addSessions() {
	addOperation(s, "POST "+conversationRoute+"/import", "Make a conversation from an uploaded session", s.importSession)
	addStream(s, "GET "+conversationRoute+"/session", "The agent's own session as a tar (export)", anyBytes, serveSession)
}

type importInput struct {
	ConversationCall
	Body api.ImportInputBody
}

func (s *Server) importSession(ctx context.Context, call service.Call, in *importInput) (outcome, error) {
	return withStatus(s.Service.Import(ctx, call, in.ref(), in.Body))
}

func serveSession(ctx context.Context, in *ConversationPath, x exchange) error {
	export, err := x.service.Export(ctx, in.ref())
	if err != nil {
		return err
	}
	for _, notice := range export.Notices {
		x.w.Header().Add(api.NoticeHeader, notice)
	}
	return x.stream(func(w io.Writer) error { return export.WriteBundle(ctx, w) })
}
