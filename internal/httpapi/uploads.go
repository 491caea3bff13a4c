package httpapi

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/respawn/respawn/internal/secrets"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/internal/wire"
	"github.com/respawn/respawn/sandbox"
)

type uploadInput struct {
	SandboxPath
	Kind wire.UploadKind `query:"kind" enum:"file,prompt,thread" default:"file"`
}

const maxThreadBytes = 64 << 20

func (s *Server) upload(ctx context.Context, in *uploadInput, x exchange) (err error) {
	record, _ := s.find(ctx, in.Sandbox) // a sandbox that is about to be made has none
	name := cmp.Or(record.Name, in.Sandbox)
	if err := sandbox.ValidateName(name); err != nil {
		return err
	}
	var uploaded wire.Uploaded
	content := io.Reader(http.MaxBytesReader(x.w, x.r.Body, sandbox.MaxWorkspaceBytes))
	if in.Kind != wire.UploadFile {
		text, err := readText(x.r.Body, in.Kind)
		if err != nil {
			return err
		}
		spec := record.Settings.Spec.Merge(record.Wanted().Spec).WithDefaults()
		masks, err := s.Host.Secrets.Masks(ctx, secrets.Subject{Sandbox: name, Spec: spec}, spec.Agent)
		if err != nil {
			return err
		}
		text = masks.String(text)
		content, uploaded.Preview = strings.NewReader(text), transcript.Title(text)
	}
	uploaded.Checksum, err = s.Host.Store.Upload(ctx, name, content)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return sandbox.CodeInvalid.Errorf("the upload is over the limit of %s", sandbox.Size(sandbox.MaxWorkspaceBytes))
	}
	if err == nil {
		respond(x.w, http.StatusOK, uploaded)
	}
	return err
}

func readText(body io.Reader, kind wire.UploadKind) (string, error) {
	limit := sandbox.MaxPromptBytes
	if kind == wire.UploadThread {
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
	case kind == wire.UploadThread:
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
