package starter

import (
	"context"
	"net/http"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/sandbox"
)

// uploadSpec checks a spec and uploads its local paths. It also returns what the user should know of them.
func (c *Client) uploadSpec(
	ctx context.Context, name string, spec sandbox.Spec, o options,
) (api.Settings, []string, error) {
	settings := api.Settings{Spec: spec.Canonical()}
	if err := sandbox.ValidateName(name); err != nil {
		return settings, nil, err
	}
	if err := settings.Spec.Validate(); err != nil {
		return settings, nil, err
	}
	if o.uploads != nil {
		settings.Uploads = *o.uploads
		return settings, nil, nil
	}

	localRepo := spec.Repo
	if spec.RepoIsURL() {
		localRepo = ""
	}
	files := []struct {
		path     string
		open     func(context.Context, string) (localfiles.Upload, error)
		checksum *string
	}{
		{spec.Setup, localfiles.Script, &settings.Uploads.Setup},
		{spec.AgentConfig, localfiles.AgentConfig, &settings.Uploads.AgentConfig},
		{localRepo, localfiles.Repository, &settings.Uploads.Repo},
	}
	var notices []string
	for _, file := range files {
		if file.path == "" {
			continue
		}
		content, err := file.open(ctx, file.path)
		if err != nil {
			return settings, nil, err
		}
		upload := httpRequest{method: http.MethodPost, path: api.SandboxPath(name) + "/uploads", body: content}
		uploaded, err := call[api.Uploaded](ctx, c, upload)
		if err != nil {
			return settings, nil, err
		}
		*file.checksum = uploaded.Checksum
		notices = append(notices, content.Notices...)
	}
	return settings, notices, nil
}
