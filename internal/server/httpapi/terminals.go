package httpapi

import (
	"context"
	"io"
	"net/http"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/service"
)

func (s *Server) addTerminals() {
	const post = "POST " + conversationRoute
	addOperation(s, post+"/terminal", "Open the agent's own terminal interface (attach)", s.openTerminal)
	addStream(s, post+"/terminal-stream", "Attach to that, in lines of JSON both ways",
		"application/x-ndjson", serveTerminal)
	addJSONStream[guestapi.Terminals](s, "GET "+sandboxRoute+"/terminals",
		"The state of each open terminal, by its conversation's id", serveTerminals)
}

func (s *Server) openTerminal(
	ctx context.Context, call service.Call, in *ConversationCall,
) (api.OpenedTerminal, error) {
	return s.Service.OpenTerminal(ctx, call, in.ref())
}

func serveTerminal(ctx context.Context, in *ConversationPath, x exchange) error {
	return x.relay(func() (io.ReadCloser, error) { return x.service.ViewTerminal(ctx, in.ref(), x.r.Body) })
}

func serveTerminals(ctx context.Context, in *SandboxPath, x exchange) error {
	terminals, err := x.service.Terminals(ctx, in.Sandbox)
	if err != nil {
		return err
	}
	route.Respond(x.w, http.StatusOK, terminals)
	return nil
}
