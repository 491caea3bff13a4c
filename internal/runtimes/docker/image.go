package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"

	"github.com/respawn/respawn/sandbox"
)

//go:embed sandbox.Dockerfile
var dockerfile []byte

// DefaultBase is what the default image is built on, unless the worker is given another.
const DefaultBase = "node:22-bookworm"

// Prepare implements [runtimes.Runtime].
func (r *Runtime) Prepare(ctx context.Context, name string, progress func(string)) (string, error) {
	if name != "" {
		return r.obtain(ctx, name, func() error { return r.pull(ctx, name, progress) })
	}
	base := cmp.Or(r.BaseImage, DefaultBase)
	name = fmt.Sprintf("respawn-sandbox:%.6x", sha256.Sum256(append([]byte(base), dockerfile...)))
	return r.obtain(ctx, name, func() error {
		if _, err := r.Prepare(ctx, base, progress); err != nil {
			return err
		}
		return r.build(ctx, name, base, progress)
	})
}

// obtain returns an image's id, and calls get first if the engine does not have it.
func (r *Runtime) obtain(ctx context.Context, name string, get func() error) (string, error) {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return "", sandbox.CodeInvalid.Errorf("image: %q is not the name of an image: %v", name, err)
	}
	stored, _ := r.preparing.LoadOrStore(name, &sync.Mutex{})
	lock, _ := stored.(*sync.Mutex)
	lock.Lock()
	defer lock.Unlock()
	found, err := r.engine.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		if err = get(); err == nil {
			found, err = r.engine.ImageInspect(ctx, name)
		}
	}
	return found.ID, err
}

func (r *Runtime) pull(ctx context.Context, name string, progress func(string)) error {
	login, err := registryLogin(name)
	if err != nil {
		return err
	}
	messages, err := r.engine.ImagePull(ctx, name, image.PullOptions{RegistryAuth: login})
	if err == nil {
		layers := map[string]jsonmessage.JSONProgress{}
		err = readMessages(messages, func(m jsonmessage.JSONMessage) {
			if m.Status == "Downloading" && m.Progress != nil {
				layers[m.ID] = *m.Progress
			}
			var done, total int64
			for _, layer := range layers {
				done, total = done+layer.Current, total+layer.Total
			}
			progress(fmt.Sprintf("pulling %s: %s of %s", name, sandbox.Size(done), sandbox.Size(total)))
		})
	}
	if err == nil || ctx.Err() != nil || client.IsErrConnectionFailed(err) || brokeOff(err) {
		return err
	}
	return sandbox.CodeFailed.Errorf("the image %s is not on this host and cannot be pulled: %s; check its name, or run: docker login", name, reason(err))
}

// brokeOff reports whether a download that had begun was cut.
func brokeOff(err error) bool {
	return slices.ContainsFunc([]string{"unexpected EOF", "connection reset"}, func(s string) bool { return strings.Contains(err.Error(), s) })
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
	login, _ := dockerConfig().GetAuthConfig(host) // with a broken credential helper, public images still work
	return registry.EncodeAuthConfig(registry.AuthConfig{
		Username: login.Username, Password: login.Password, Auth: login.Auth, ServerAddress: login.ServerAddress,
		IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken,
	})
}

func (r *Runtime) build(ctx context.Context, name, base string, progress func(string)) error {
	response, err := r.engine.ImageBuild(ctx, oneFile("Dockerfile", dockerfile), build.ImageBuildOptions{
		Tags: []string{name}, BuildArgs: map[string]*string{"BASE": &base}, Remove: true, ForceRemove: true,
	})
	if err != nil {
		return err
	}
	var said []string
	err = readMessages(response.Body, func(m jsonmessage.JSONMessage) {
		if line := strings.TrimSpace(m.Stream); line != "" {
			said = append(said[max(0, len(said)-5):], line)
			progress("building the default image, once: " + line)
		}
	})
	if _, failed := errors.AsType[*jsonmessage.JSONError](err); failed {
		return sandbox.CodeFailed.Errorf("the default image could not be built on %s: %v\n%s", base, err, strings.Join(said, "\n"))
	}
	return err
}

func readMessages(body io.ReadCloser, visit func(jsonmessage.JSONMessage)) error {
	defer body.Close()
	for decoder := json.NewDecoder(body); ; {
		var message jsonmessage.JSONMessage
		switch err := decoder.Decode(&message); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != nil:
			return message.Error
		}
		visit(message)
	}
}

// oneFile returns a tar of one executable file.
func oneFile(name string, content []byte) io.Reader {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))}) // a buffer takes all
	_, _ = archive.Write(content)
	_ = archive.Close()
	return &packed
}
