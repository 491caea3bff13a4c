package starter

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/localfiles"
	"github.com/respawn/respawn/sandbox"
)

// uploadSpec checks a spec and uploads its local paths. It also returns what the user should know of them.
// The repository goes with the ignored files that match the spec's include, or storedInclude.
func (c *Client) uploadSpec(
	ctx context.Context, name string, spec sandbox.Spec, storedInclude []string, o options,
) (api.Settings, []string, error) {
	settings := api.Settings{Spec: spec.Canonical()}
	if err := sandbox.ValidateName(name); err != nil {
		return settings, nil, err
	}
	if err := settings.Spec.Validate(); err != nil {
		return settings, nil, err
	}
	if spec.Egress != nil {
		if err := c.requireGateway(ctx); err != nil {
			return settings, nil, err
		}
	}
	if o.uploads != nil {
		settings.Uploads = *o.uploads
		return settings, nil, nil
	}

	localRepo := spec.Repo
	if spec.RepoIsURL() {
		localRepo = ""
	}
	if localRepo == "" && len(spec.Include) > 0 {
		return settings, nil, sandbox.CodeInvalid.Errorf(
			"include takes files from the folder that is uploaded: name one on your machine with --repo")
	}
	openRepo := func(ctx context.Context, dir string) (localfiles.Upload, error) {
		return localfiles.Repository(ctx, dir, slices.Concat(storedInclude, spec.Include))
	}
	files := []struct {
		path     string
		open     func(context.Context, string) (localfiles.Upload, error)
		checksum *string
	}{
		{spec.Setup, localfiles.SetupScript, &settings.Uploads.Setup},
		{spec.Install.Script, localfiles.InstallScript, &settings.Uploads.Install},
		{spec.AgentConfig, localfiles.AgentConfig, &settings.Uploads.AgentConfig},
		{localRepo, openRepo, &settings.Uploads.Repo},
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
		_ = content.Close() // A temporary file that stays is no reason to fail.
		if err != nil {
			return settings, nil, err
		}
		*file.checksum = uploaded.Checksum
		notices = append(notices, content.Notices...)
	}
	return settings, notices, nil
}

// storedInclude returns the sandbox's include patterns that still hold for the folder that a change uploads.
// It refuses a change of patterns that uploads nothing, since the stored upload would go on having the old files.
func (c *Client) storedInclude(ctx context.Context, name string, change Change, o options) ([]string, error) {
	if o.uploads != nil || change.Replace || change.Spec.RepoIsURL() {
		return nil, nil
	}
	if change.Spec.Repo == "" {
		if changesInclude(change) && !slices.Contains(change.Unset, "repo") {
			return nil, sandbox.CodeInvalid.Errorf(
				"include changes only with a new upload: name the folder too, as in --repo .")
		}
		return nil, nil
	}
	current, err := c.Status(ctx, name)
	if err != nil {
		return nil, err
	}
	kept, err := current.Spec.Without(change.Unset)
	return kept.Include, err
}

func changesInclude(change Change) bool {
	unsetsInclude := func(field string) bool { return field == "include" || strings.HasPrefix(field, "include.") }
	return len(change.Spec.Include) > 0 || slices.ContainsFunc(change.Unset, unsetsInclude)
}
