package process

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// Create implements [runtimes.Runtime].
func (r *Runtime) Create(_ context.Context, container runtimes.Container) (string, error) {
	description, err := json.Marshal(container)
	if err != nil {
		return "", err
	}
	dirs := []string{
		r.path(runtimes.Volumes, container.Workspace),
		r.path(runtimes.Volumes, container.State),
		r.path(runtimes.Containers, container.Name),
	}
	for _, dir := range dirs {
		if err := os.MkdirAll(filepath.Join(dir, dataDir), 0o700); err != nil {
			return "", err
		}
		err := renameio.WriteFile(filepath.Join(dir, descriptionFile), description, 0o600, renameio.WithTempDir(dir))
		if err != nil {
			return "", err
		}
	}
	return container.Name, nil
}

// readDescription returns nil for a resource that does not exist.
func (r *Runtime) readDescription(kind runtimes.Kind, name string) (*runtimes.Container, error) {
	data, err := os.ReadFile(r.path(kind, name, descriptionFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var description *runtimes.Container
	err = json.Unmarshal(data, &description)
	return description, err
}

// names lists the folders of one kind. The folder that holds them is missing until there is one.
func (r *Runtime) names(kind runtimes.Kind) []string {
	entries, _ := os.ReadDir(r.path(kind))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// Inspect implements [runtimes.Runtime].
func (r *Runtime) Inspect(_ context.Context, kind runtimes.Kind, name string) (sandbox.State, error) {
	description, err := r.readDescription(kind, name)
	switch {
	case description == nil:
		return runtimes.Absent, err
	case kind != runtimes.Containers || r.guestPID(name) == 0:
		return sandbox.Stopped, nil
	case r.isPaused(name):
		return sandbox.Paused, nil
	}
	return sandbox.Running, nil
}

// List implements [runtimes.Runtime]. With an error, it returns the resources that it could read.
func (r *Runtime) List(ctx context.Context, kind runtimes.Kind) ([]runtimes.Resource, error) {
	var resources []runtimes.Resource
	var firstErr error
	for _, name := range r.names(kind) {
		description, readErr := r.readDescription(kind, name)
		state, inspectErr := r.Inspect(ctx, kind, name)
		firstErr = cmp.Or(firstErr, readErr, inspectErr)
		if description != nil && state != runtimes.Absent {
			resources = append(resources, runtimes.Resource{
				Name:          name,
				SandboxID:     description.SandboxID,
				State:         state,
				BehindGateway: kind == runtimes.Containers && description.BehindGateway,
			})
		}
	}
	return resources, firstErr
}

// Remove implements [runtimes.Runtime].
func (r *Runtime) Remove(ctx context.Context, kind runtimes.Kind, name string) error {
	if name == "" {
		return nil
	}
	root, err := os.OpenRoot(r.path(kind))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer root.Close()
	if kind == runtimes.Containers {
		if err := r.Stop(ctx, name); err != nil {
			return err
		}
	}
	if kind == runtimes.Volumes && r.isInUse(name) {
		return fmt.Errorf("the volume %s is in use", name)
	}
	return checkpoint.RemoveAll(root, name)
}

func (r *Runtime) isInUse(volume string) bool {
	return slices.ContainsFunc(r.names(runtimes.Containers), func(name string) bool {
		// A container whose description cannot be read cannot start, so it uses no volume.
		container, _ := r.readDescription(runtimes.Containers, name)
		return container != nil && (container.Workspace == volume || container.State == volume)
	})
}
