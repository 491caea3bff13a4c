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
	"regexp"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
	"golang.org/x/sync/semaphore"

	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

//go:embed sandbox.Dockerfile
var dockerfile []byte

// DefaultBase is what the default image is built on, unless the worker is given another.
const DefaultBase = "node:22-bookworm"

// Prepare implements [runtimes.Runtime].
func (r *Runtime) Prepare(ctx context.Context, name string, progress func(string)) (string, error) {
	id, err := r.prepare(ctx, name, progress)
	return id, explainFullDisk(err)
}

func (r *Runtime) prepare(ctx context.Context, name string, progress func(string)) (string, error) {
	if name != "" {
		return r.obtain(ctx, name, func() error { return r.pull(ctx, name, progress) })
	}
	base := cmp.Or(r.BaseImage, DefaultBase)
	name = fmt.Sprintf("respawn-sandbox:%.6x", sha256.Sum256(append([]byte(base), dockerfile...)))
	return r.obtain(ctx, name, func() error {
		if _, err := r.prepare(ctx, base, progress); err != nil {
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
	// Looking before the lock is taken keeps callers from queueing for an engine that is silent.
	if found, err := r.inspectImage(ctx, name); !errdefs.IsNotFound(err) {
		return found.ID, err
	}
	stored, _ := r.preparing.LoadOrStore(name, semaphore.NewWeighted(1))
	lock, _ := stored.(*semaphore.Weighted)
	if err := lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer lock.Release(1)
	found, err := r.inspectImage(ctx, name)
	if errdefs.IsNotFound(err) {
		if err = get(); err == nil {
			found, err = r.inspectImage(ctx, name)
		}
	}
	return found.ID, err
}

func (r *Runtime) inspectImage(ctx context.Context, name string) (image.InspectResponse, error) {
	return within(ctx, r.timeouts.read, func(ctx context.Context) (image.InspectResponse, error) {
		return r.engine.ImageInspect(ctx, name)
	})
}

func (r *Runtime) pull(ctx context.Context, name string, progress func(string)) error {
	start := func(ctx context.Context) (io.ReadCloser, error) {
		login, err := registryLogin(name)
		if err != nil {
			return nil, err
		}
		return r.engine.ImagePull(ctx, name, image.PullOptions{RegistryAuth: login})
	}
	layers := map[string]jsonmessage.JSONProgress{}
	err := follow(ctx, r.timeouts.pull, start, func(m jsonmessage.JSONMessage) {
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
		name, reason(err))
}

// passingFailure matches a download that was cut, and a registry's 429 or 5xx. Only the text tells
// them, since the engine itself answers 500 for most of a registry's failures, final ones too.
var passingFailure = regexp.MustCompile(`unexpected EOF|connection reset|toomanyrequests` +
	`|(HTTP|status|status code):? (429|5\d\d)\b| (429|5\d\d) [A-Z]`)

// mayRecover reports whether a pull that failed is worth another try.
func mayRecover(err error) bool {
	return errors.Is(err, errNoProgress) || client.IsErrConnectionFailed(err) || passingFailure.MatchString(err.Error())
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
	start := func(ctx context.Context) (io.ReadCloser, error) {
		arguments := dockerConfig().ParseProxyConfig(r.engine.DaemonHost(), map[string]*string{"BASE": &base})
		response, err := r.engine.ImageBuild(ctx, oneFile("Dockerfile", dockerfile), build.ImageBuildOptions{
			Tags: []string{name}, BuildArgs: arguments, Remove: true, ForceRemove: true,
		})
		return response.Body, err
	}
	var said []string
	err := follow(ctx, r.timeouts.build, start, func(m jsonmessage.JSONMessage) {
		if line := strings.TrimSpace(m.Stream); line != "" {
			said = append(said[max(0, len(said)-5):], line)
			progress("building the default image, once: " + line)
		}
	})
	if _, failed := errors.AsType[*jsonmessage.JSONError](err); failed {
		return sandbox.CodeFailed.Errorf("the default image could not be built on %s: %v\n%s",
			base, err, strings.Join(said, "\n"))
	}
	return err
}

var errNoProgress = errors.New("the Docker engine did not answer with any progress")

// follow starts a pull or a build and visits its messages. It fails once limit passes with no progress.
func follow(
	ctx context.Context, limit time.Duration,
	start func(context.Context) (io.ReadCloser, error), visit func(jsonmessage.JSONMessage),
) error {
	ctx, watchdog := pace.Watch(ctx, limit, fmt.Errorf("%w for %s", errNoProgress, limit))
	defer watchdog.Stop()
	body, err := await(ctx, start)
	if err != nil {
		return err
	}
	defer body.Close()
	latest := map[string]layerState{}
	for decoder := json.NewDecoder(body); ; {
		var message jsonmessage.JSONMessage
		switch err := decoder.Decode(&message); {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != nil:
			return message.Error
		}
		// An engine may repeat the state of a download that stands still.
		state := layerStateOf(message)
		if message.ID == "" || state != latest[message.ID] {
			watchdog.Moved()
		}
		latest[message.ID] = state
		visit(message)
	}
}

// layerState is how far the pull of one layer has come.
type layerState struct {
	status string
	bytes  int64
}

func layerStateOf(message jsonmessage.JSONMessage) layerState {
	state := layerState{status: message.Status}
	if message.Progress != nil {
		state.bytes = message.Progress.Current
	}
	return state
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
