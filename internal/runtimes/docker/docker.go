// Package docker runs sandboxes as Docker containers.
package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/docker/cli/cli/config"
	"github.com/docker/cli/cli/config/configfile"
	"github.com/docker/cli/cli/connhelper"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"

	"github.com/respawn/respawn/internal/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Labels on all that respawn makes. What sandboxes share has no sandbox label.
const (
	labelInstallation = "respawn.installation"
	labelSandbox      = "respawn.sandbox"
	// labelUser has the image's user, since the container's is root. It carries into snapshots.
	labelUser = "respawn.user"
)

const namePrefix = "respawn-"

// Options configures the runtime.
type Options struct {
	Installation string
	// Guest is the guest binary; by default it is looked for.
	Guest string
	// BaseImage is what the default image is built on.
	BaseImage string
}

// Runtime implements [runtimes.Runtime].
type Runtime struct {
	Options
	engine *client.Client
	// preparing lets one image be pulled or built at a time, by name.
	preparing sync.Map
	// attached has, by container, the stream that was opened at its start and has not been dialled yet.
	attached sync.Map

	// creating keeps Release from removing what a container is about to use.
	creating sync.RWMutex

	mu sync.Mutex
	// filled is the volume that this process has seen hold all of the guest.
	filled string
}

var _ runtimes.Runtime = (*Runtime)(nil)

// New finds the engine as the docker command does. It does not call it.
func New(options Options) (*Runtime, error) {
	host, err := engineAddress(dockerConfig())
	if err != nil {
		return nil, err
	}
	settings := []client.Opt{client.WithTLSClientConfigFromEnv(), client.WithVersionFromEnv(), client.WithAPIVersionNegotiation()}
	helper, err := connhelper.GetConnectionHelper(host)
	switch {
	case err != nil:
		return nil, err
	case helper != nil:
		settings = append(settings, client.WithHost(helper.Host), client.WithDialContext(helper.Dialer))
	default:
		settings = append(settings, client.WithHost(host))
	}
	engine, err := client.NewClientWithOpts(settings...)
	return &Runtime{Options: options, engine: engine}, err
}

func dockerConfig() *configfile.ConfigFile { return config.LoadDefaultConfigFile(os.Stderr) }

// engineAddress honours Docker contexts, which is how Docker Desktop and Colima are found.
func engineAddress(file *configfile.ConfigFile) (string, error) {
	if host := os.Getenv(client.EnvOverrideHost); host != "" {
		return host, nil
	}
	name := cmp.Or(os.Getenv("DOCKER_CONTEXT"), file.CurrentContext, "default")
	if name == "default" {
		return client.DefaultDockerHost, nil
	}
	var meta struct {
		Endpoints struct{ Docker struct{ Host string } }
	}
	data, err := os.ReadFile(filepath.Join(config.ContextStoreDir(), "meta", fmt.Sprintf("%x", sha256.Sum256([]byte(name))), "meta.json"))
	if err == nil {
		err = json.Unmarshal(data, &meta)
	}
	if err != nil {
		return "", fmt.Errorf("read the Docker context %q: %w", name, err)
	}
	return meta.Endpoints.Docker.Host, nil
}

// Ping implements [runtimes.Runtime].
func (r *Runtime) Ping(ctx context.Context) error {
	if _, err := r.engine.Ping(ctx); err != nil {
		return fmt.Errorf("the Docker engine does not answer at %s: start it, or set DOCKER_HOST: %w", r.engine.DaemonHost(), err)
	}
	return nil
}

func (r *Runtime) labels(sandboxID string) map[string]string {
	return map[string]string{labelInstallation: r.Installation, labelSandbox: sandboxID}
}

func (r *Runtime) mine() filters.Args {
	return filters.NewArgs(filters.Arg("label", labelInstallation+"="+r.Installation))
}

func (r *Runtime) owns(name string, labels map[string]string) bool {
	return strings.HasPrefix(name, namePrefix) && labels[labelInstallation] == r.Installation
}

// whole returns a context for a call that changes something. The engine carries out such a call
// even when its caller has left, so leaving would only hide the outcome.
func whole(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Minute)
}

// final marks the engine's refusal of a request that will never succeed.
func final(err error) error {
	if errdefs.IsInvalidArgument(err) || errdefs.IsNotFound(err) || errdefs.IsPermissionDenied(err) {
		return sandbox.CodeFailed.Errorf("Docker refused: %s", reason(err))
	}
	return err
}

func reason(err error) string { return strings.TrimPrefix(err.Error(), "Error response from daemon: ") }

func ignoreMissing(err error) error {
	if errdefs.IsNotFound(err) {
		return nil
	}
	return err
}
