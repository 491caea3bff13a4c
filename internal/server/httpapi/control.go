package httpapi

import (
	"context"
	"net/http"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

type abortInput struct {
	Lifecycle
	Request string `query:"request" doc:"The id of a running or queued request; by default the running lifecycle operation"`
}

func (s *Server) addControls() {
	handle(s, "POST "+sandboxRoute+"/abort", "Cancel an operation, which undoes itself",
		func(ctx context.Context, in *abortInput) (starter.Aborted, error) {
			return s.Starter.Abort(ctx, s.name(ctx, in.SandboxPath), in.Request, in.options()...)
		})
	handleStream(s, "GET "+conversationRoute+"/commands", "The slash commands of the agent, once it has run", "application/json", s.commands)
}

// commands lists none where the guest cannot say. It wakes no sandbox.
func (s *Server) commands(ctx context.Context, in *ConversationPath, x exchange) error {
	t, err := s.thread(ctx, *in)
	if err != nil || (t.record.Current.Container != "" && s.passedOn(ctx, x, t.record.Current.Host)) {
		return err
	}
	var offered []sandbox.Command
	if _, err := s.admitting(ctx, t.record); err == nil {
		agent, _ := t.AgentAndModel(t.record.Settings.Spec)
		offered, _ = engine.Ask(ctx, s.Host, t.record.Current, guestapi.Commands, agent.String())
	}
	respond(x.w, http.StatusOK, append([]sandbox.Command{}, offered...))
	return nil
}
