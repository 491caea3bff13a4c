package service

import (
	"context"
	"io"

	"github.com/respawn/respawn/internal/agents/portable"
	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// UploadSession masks a session's bundle, and stores its session files and nothing else.
func (s *Service) UploadSession(ctx context.Context, name string, bundle io.Reader) (api.Uploaded, error) {
	// This waits for a sandbox that is being made.
	masks, err := s.masksFor(ctx, s.nameOf(ctx, name), destination{})
	if err != nil {
		return api.Uploaded{}, err
	}
	record, err := s.find(ctx, name)
	if err != nil {
		return api.Uploaded{}, err
	}
	// The session may be of an agent that no conversation runs yet. A user's masks have all that it may read.
	if !tokens.CallerOf(ctx).IsUser() {
		masks = masks.With(s.anyLogin(ctx, subjectOf(record))...)
	}

	var uploaded api.Uploaded
	err = portable.Unpack(masks.Reader(bundle), func(session portable.Session) error {
		checked := session.Bundle()
		defer checked.Close()
		uploaded, err = s.storeFile(ctx, record.Name, checked)
		return err
	})
	return uploaded, err
}

// Import makes a conversation from an uploaded session.
func (s *Service) Import(ctx context.Context, call Call, ref sandbox.Ref, in api.ImportInputBody) (api.Outcome, error) {
	if in.Upload == "" {
		return api.Outcome{}, sandbox.CodeInvalid.Errorf("upload is missing: first send the session to the uploads route")
	}
	request := s.requestTo(ctx, wire.Import, ref)
	request.Origin = wire.Origin{Session: in.Upload, Model: in.Model}
	return s.operate(ctx, call, request, func(request *wire.Request) (err error) {
		request.Origin.Title, err = s.maskTitle(ctx, request.Sandbox, destinationOf(*request), in.Title)
		return err
	})
}
