package httpapi

import (
	"context"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/sandbox"
)

func (s *Server) addRewind() {
	addOperation(s, "POST "+conversationRoute+"/rewind", "Take files and memory back to an earlier turn", s.rewind)
	route.JSON(s.router, "GET "+conversationRoute+"/rewind-plan", "What a rewind would do", s.planRewind)
}

type rewindInput struct {
	ConversationCall
	Force bool `query:"force" doc:"Go on even if no checkpoint can be taken"`
	Body  *api.RewindInputBody
}

func (s *Server) rewind(ctx context.Context, call service.Call, in *rewindInput) (outcome, error) {
	var body api.RewindInputBody
	if in.Body != nil {
		body = *in.Body
	}
	return withStatus(s.Service.Rewind(ctx, call, in.ref(), body, in.Force))
}

type rewindPlanInput struct {
	ConversationPath
	To        int  `query:"to" minimum:"-1" default:"-1" doc:"The last turn that stays; -1 is the one before the last"`
	KeepFiles bool `query:"keep_files" doc:"Rewind the memory alone"`
}

func (s *Server) planRewind(ctx context.Context, in *rewindPlanInput) (sandbox.RewindPlan, error) {
	body := api.RewindInputBody{KeepFiles: in.KeepFiles}
	if in.To >= 0 {
		body.To = &in.To
	}
	return s.Service.PlanRewind(ctx, in.ref(), body)
}
