// Package demo runs respawn's main workflows on a throwaway installation, and checks each step.
// It is part of dev.
package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/dev"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/runtimes/docker"
	"github.com/respawn/respawn/internal/server/runtimes/process"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/starter"
	"github.com/respawn/respawn/worker"
)

// Options configures the demo.
type Options struct {
	Screen   display.Screen
	Temporal dev.Starter
	Image    string
	// Stay keeps the installation up until the context ends.
	Stay bool
}

// Run tells the story, and leaves nothing behind.
func Run(ctx context.Context, options Options) error {
	dir, err := os.MkdirTemp("", "respawn-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := &story{Options: options, home: home.Dir(dir)}
	config, err := s.chooseRuntime(ctx)
	if err != nil {
		return err
	}
	return options.Temporal.Serve(ctx, dev.Options{Home: s.home}, func(server *dev.Server, token string) error {
		working, stop := context.WithCancel(context.WithoutCancel(ctx)) // it has the cleaning up to do after a Ctrl-C
		ready, ended := make(chan string, 1), make(chan error, 1)
		config.Ready = func(api string) { ready <- api }
		config.Temporal = client.Options{HostPort: server.Address, Namespace: dev.Namespace}
		config.TemporalUI = server.UI
		config.TemporalInProcess = true
		config.Token = token
		go func() { ended <- worker.Run(working, config) }()
		select {
		case err := <-ended:
			stop()
			return err
		case api := <-ready:
			s.client = starter.New(starter.Config{URL: api, Token: token})
		}
		err := s.tell(ctx, server.UI)
		_, removeErr := s.client.Remove(working, name)
		s.client.Close()
		stop()
		if err != nil {
			removeErr = nil // there may be nothing to remove
		}
		return errors.Join(err, removeErr, <-ended)
	})
}

// chooseRuntime also gives the story its own way to the engine, to destroy things behind the worker's back.
func (s *story) chooseRuntime(ctx context.Context) (worker.Config, error) {
	config := worker.Config{
		Home:   string(s.home),
		Host:   "local",
		Bucket: "file://" + s.home.Path("bucket"),
		Logger: slog.New(slog.DiscardHandler),
	}
	bucket, err := store.Open(ctx, config.Bucket)
	if err != nil {
		return config, err
	}
	defer bucket.Close()
	if s.engine, err = withImage(ctx, bucket.Installation(), s.Image); err == nil {
		s.Screen.Printf("The sandbox is a Docker container of %s.\n", s.Image)
		return config, nil
	}
	s.Screen.Printf("Docker cannot be used: %s\n", display.SafeLine(err.Error()))
	s.Screen.Printf("So the sandbox is a local process in a folder, with no isolation.\n")
	config.Runtime = worker.Process
	s.engine = &process.Runtime{Dir: s.home.Path("sandboxes", bucket.Installation())}
	return config, ctx.Err()
}

func withImage(ctx context.Context, installation, image string) (runtimes.Runtime, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, fmt.Errorf("%s did not arrive within a minute", image))
	defer cancel()
	engine, err := docker.New(docker.Options{Installation: installation})
	if err == nil {
		err = engine.Ping(ctx)
	}
	if err == nil {
		_, err = engine.Prepare(ctx, image, func(string) {})
	}
	return engine, err
}
