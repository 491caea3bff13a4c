package httpapi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

type uploadInput struct {
	SandboxPath
	Kind         api.UploadKind `query:"kind" enum:"file,prompt,thread" default:"file"`
	Conversation string         `query:"conversation" doc:"The conversation that a prompt or a thread is for"`
	From         string         `query:"from" doc:"The sandbox that the conversation is forked from"`
}

const maxThreadBytes = 64 << 20

func (s *Server) upload(ctx context.Context, in *uploadInput, x exchange) error {
	save := s.uploadText
	if in.Kind == api.UploadFile {
		save = s.uploadFile
	}
	uploaded, err := save(ctx, in, x)
	if err != nil {
		return err
	}
	respond(x.w, http.StatusOK, uploaded)
	return nil
}

func (s *Server) uploadFile(ctx context.Context, in *uploadInput, x exchange) (api.Uploaded, error) {
	name := s.name(ctx, in.SandboxPath)
	if err := sandbox.ValidateName(name); err != nil {
		return api.Uploaded{}, err
	}
	const limit = sandbox.MaxWorkspaceBytes
	checksum, err := s.Host.Store.Upload(ctx, name, http.MaxBytesReader(x.w, x.r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		err = sandbox.CodeInvalid.Errorf("the upload is over the limit of %s", sandbox.Size(limit))
	}
	return api.Uploaded{Checksum: checksum}, err
}

func (s *Server) uploadText(ctx context.Context, in *uploadInput, x exchange) (api.Uploaded, error) {
	text, err := readText(x.r.Body, in.Kind)
	if err != nil {
		return api.Uploaded{}, err
	}
	name, masks, err := s.masksFor(ctx, in.Sandbox, api.Destination{Conversation: in.Conversation, From: in.From})
	if err != nil {
		return api.Uploaded{}, err
	}
	text = masks.String(text)
	checksum, err := s.Host.Store.Upload(ctx, name, strings.NewReader(text))
	return api.Uploaded{Checksum: checksum, Preview: transcript.Title(text)}, err
}

func readText(body io.Reader, kind api.UploadKind) (string, error) {
	limit := sandbox.MaxPromptBytes
	if kind == api.UploadThread {
		limit = maxThreadBytes
	}
	text, err := io.ReadAll(io.LimitReader(body, int64(limit)+1))
	switch {
	case err != nil:
		return "", err
	case len(text) > limit:
		return "", sandbox.CodeInvalid.Errorf("the %s is over the limit of %s", kind, sandbox.Size(limit))
	case !utf8.Valid(text):
		return "", sandbox.CodeInvalid.Errorf("the %s is not UTF-8 text: save it as UTF-8", kind)
	case kind == api.UploadThread:
		_, err = transcript.Parse(text)
	case strings.TrimSpace(string(text)) == "":
		err = sandbox.CodeInvalid.Errorf("the prompt is empty")
	}
	return strings.TrimPrefix(string(text), "\ufeff"), err
}

type readUploadInput struct {
	SandboxPath
	Checksum string `path:"checksum"`
}

func (s *Server) readUpload(ctx context.Context, in *readUploadInput, x exchange) error {
	return relay(x, func() (io.ReadCloser, error) {
		return s.Host.Store.OpenUpload(ctx, s.name(ctx, in.SandboxPath), in.Checksum)
	})
}
