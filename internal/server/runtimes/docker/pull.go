package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"

	"github.com/respawn/respawn/sandbox"
)

func (r *Runtime) pull(ctx context.Context, name string, progress func(string)) error {
	start := func(ctx context.Context) (io.ReadCloser, error) {
		login, err := registryLogin(name)
		if err != nil {
			return nil, err
		}
		return r.client.ImagePull(ctx, name, image.PullOptions{RegistryAuth: login})
	}
	layers := map[string]jsonmessage.JSONProgress{}
	err := followProgress(ctx, r.timeouts.pull, start, func(m jsonmessage.JSONMessage) {
		if m.Status == "Downloading" && m.Progress != nil {
			layers[m.ID] = *m.Progress
		}
		var done, total int64
		for _, layer := range layers {
			done += layer.Current
			total += layer.Total
		}
		progress(fmt.Sprintf("pulling %s: %s of %s", name, sandbox.Size(done), sandbox.Size(total)))
	})
	switch {
	case err == nil || ctx.Err() != nil || sandbox.CodeOf(err) != "":
		return err
	case isFullDisk(err) || mayRecover(err):
		return fmt.Errorf("pull %s: %w", name, err)
	}
	return sandbox.CodeFailed.Errorf(
		"the image %s is not on this host and cannot be pulled: %s; check its name, or run: docker login",
		name, daemonMessage(err))
}

// transientFailure matches a download that was cut, and a registry's 429 or 5xx. Only the text tells
// them, since the engine itself answers 500 for most of a registry's failures, final ones too.
var transientFailure = regexp.MustCompile(`unexpected EOF|connection reset|toomanyrequests` +
	`|(HTTP|status|status code):? (429|5\d\d)\b| (429|5\d\d) [A-Z]`)

// mayRecover reports whether a pull that failed is worth another try.
func mayRecover(err error) bool {
	return errors.Is(err, errNoProgress) || client.IsErrConnectionFailed(err) || transientFailure.MatchString(err.Error())
}

// registryLogin returns what `docker login` stored for an image's registry.
func registryLogin(name string) (string, error) {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return "", sandbox.CodeFailed.Errorf("the image %s is not on this host", name)
	}
	host := reference.Domain(named)
	if host == "docker.io" {
		host = "https://index.docker.io/v1/"
	}
	// The error is ignored, so that public images can still be pulled when a credential helper is broken.
	login, _ := dockerConfig().GetAuthConfig(host)
	return registry.EncodeAuthConfig(registry.AuthConfig{
		Username:      login.Username,
		Password:      login.Password,
		Auth:          login.Auth,
		ServerAddress: login.ServerAddress,
		IdentityToken: login.IdentityToken,
		RegistryToken: login.RegistryToken,
	})
}
