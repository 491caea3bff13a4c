package service

import (
	"context"
	"io"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// UploadFile stores a script or a tar as it is, for a sandbox that need not exist yet.
func (s *Service) UploadFile(ctx context.Context, name string, content io.Reader) (api.Uploaded, error) {
	return s.storeFile(ctx, s.nameOf(ctx, name), content)
}

// storeFile takes name for a name even if it is another sandbox's id, as that of a new sandbox may be.
func (s *Service) storeFile(ctx context.Context, name string, content io.Reader) (api.Uploaded, error) {
	if err := sandbox.ValidateName(name); err != nil {
		return api.Uploaded{}, err
	}
	checksum, err := s.upload(ctx, name, content)
	return api.Uploaded{Checksum: checksum}, err
}

// UploadText stores a prompt or an edited thread for a client that submits its request to Temporal itself.
func (s *Service) UploadText(ctx context.Context, name string, kind api.UploadKind, text string) (api.Uploaded, error) {
	return s.storeText(ctx, s.nameOf(ctx, name), destination{}, kind, text)
}

// storeText checks a prompt or an edited thread, masks its destination's secrets in it, and stores it.
func (s *Service) storeText(
	ctx context.Context, name string, to destination, kind api.UploadKind, text string,
) (api.Uploaded, error) {
	if err := checkText(kind, text); err != nil {
		return api.Uploaded{}, err
	}
	masks, err := s.masksFor(ctx, name, to)
	if err != nil {
		return api.Uploaded{}, err
	}
	return s.storeMasked(ctx, name, masks, text)
}

func (s *Service) storeMasked(ctx context.Context, name string, masks mask.Set, text string) (api.Uploaded, error) {
	const byteOrderMark = "\ufeff"
	text = masks.String(strings.TrimPrefix(text, byteOrderMark))
	checksum, err := s.upload(ctx, name, strings.NewReader(text))
	return api.Uploaded{Checksum: checksum, Preview: transcript.Title(text)}, err
}

func checkText(kind api.UploadKind, text string) error {
	if err := api.CheckText(kind, text); err != nil {
		return err
	}
	if kind == api.UploadThread {
		_, err := transcript.Parse([]byte(text))
		return err
	}
	if strings.TrimSpace(text) == "" {
		return sandbox.CodeInvalid.Errorf("the prompt is empty")
	}
	return nil
}

// upload stores what only the caller, an admin or a viewer can read, whoever has the name now or later.
func (s *Service) upload(ctx context.Context, name string, content io.Reader) (string, error) {
	return s.Store.UploadAs(ctx, tokens.CallerOf(ctx).Owner(), name, content)
}

// OpenUpload reads an upload.
func (s *Service) OpenUpload(ctx context.Context, name, checksum string) (io.ReadCloser, error) {
	if !store.IsUploadOf(tokens.CallerOf(ctx).Owner(), checksum) {
		return nil, store.ErrNoUpload
	}
	return s.Store.OpenUpload(ctx, s.nameOf(ctx, name), checksum)
}
