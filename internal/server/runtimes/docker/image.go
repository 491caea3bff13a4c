package docker

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/build"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/pkg/jsonmessage"
	"golang.org/x/sync/semaphore"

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
		return r.ensureImage(ctx, name, func() error { return r.pull(ctx, name, progress) })
	}
	base := cmp.Or(r.BaseImage, DefaultBase)
	name = r.defaultImage()
	return r.ensureImage(ctx, name, func() error {
		if _, err := r.prepare(ctx, base, progress); err != nil {
			return err
		}
		return r.build(ctx, name, base, progress)
	})
}

// defaultImage has a tag that comes from the base and the recipe, so that a change to either builds a new image.
func (r *Runtime) defaultImage() string {
	base := cmp.Or(r.BaseImage, DefaultBase)
	return fmt.Sprintf("respawn-sandbox:%.6x", sha256.Sum256(append([]byte(base), dockerfile...)))
}

// DescribeImage implements [runtimes.Runtime]. Each host builds the default image itself, so that goes by its name.
func (r *Runtime) DescribeImage(ctx context.Context, name string) (string, error) {
	found, err := r.inspectImage(ctx, cmp.Or(name, r.defaultImage()))
	if name == "" {
		found.ID = r.defaultImage()
	}
	return found.ID + " for " + found.Architecture, finalIfRefused(err)
}

// ensureImage returns an image's id, and calls get first if the engine does not have it.
func (r *Runtime) ensureImage(ctx context.Context, name string, get func() error) (string, error) {
	if _, err := reference.ParseAnyReference(name); err != nil {
		return "", sandbox.CodeInvalid.Errorf("image: %q is not the name of an image: %v", name, err)
	}
	// Looking before the lock is taken keeps callers from queueing for an engine that is silent.
	if found, err := r.inspectImage(ctx, name); !errdefs.IsNotFound(err) {
		return found.ID, err
	}
	stored, _ := r.imageLocks.LoadOrStore(name, semaphore.NewWeighted(1))
	lock, _ := stored.(*semaphore.Weighted)
	if err := lock.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer lock.Release(1)
	// Whoever held the lock before may have got the image.
	if found, err := r.inspectImage(ctx, name); !errdefs.IsNotFound(err) {
		return found.ID, err
	}
	if err := get(); err != nil {
		return "", err
	}
	found, err := r.inspectImage(ctx, name)
	return found.ID, err
}

func (r *Runtime) inspectImage(ctx context.Context, name string) (image.InspectResponse, error) {
	return callWithin(ctx, r.timeouts.read, func(ctx context.Context) (image.InspectResponse, error) {
		return r.client.ImageInspect(ctx, name)
	})
}

func (r *Runtime) build(ctx context.Context, name, base string, progress func(string)) error {
	start := func(ctx context.Context) (io.ReadCloser, error) {
		arguments := dockerConfig().ParseProxyConfig(r.client.DaemonHost(), map[string]*string{"BASE": &base})
		response, err := r.client.ImageBuild(ctx, tarOfOneFile("Dockerfile", dockerfile), build.ImageBuildOptions{
			Tags:        []string{name},
			BuildArgs:   arguments,
			Remove:      true,
			ForceRemove: true,
		})
		return response.Body, err
	}
	const linesInError = 6
	var lastLines []string
	err := followProgress(ctx, r.timeouts.build, start, func(m jsonmessage.JSONMessage) {
		if line := strings.TrimSpace(m.Stream); line != "" {
			lastLines = append(lastLines, line)
			if len(lastLines) > linesInError {
				lastLines = lastLines[1:]
			}
			progress("building the default image, once: " + line)
		}
	})
	if _, failed := errors.AsType[*jsonmessage.JSONError](err); failed {
		return sandbox.CodeFailed.Errorf("the default image could not be built on %s: %v\n%s",
			base, err, strings.Join(lastLines, "\n"))
	}
	return err
}

// tarOfOneFile returns a tar of one executable file.
func tarOfOneFile(name string, content []byte) io.Reader {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	// Writes to a buffer cannot fail.
	_ = archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content))})
	_, _ = archive.Write(content)
	_ = archive.Close()
	return &packed
}
