package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/gc"
	"github.com/respawn/respawn/internal/dev"
	"github.com/respawn/respawn/internal/dev/demo"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/worker"
)

func (a *app) dev() *cobra.Command {
	command := &cobra.Command{
		Use:   "dev",
		Short: "Run Temporal, its UI and a worker in one process",
		Long: "Run an embedded Temporal, its UI and a worker, with all that they store in RESPAWN_HOME. Other\n" +
			"commands with the same RESPAWN_HOME find them. Sandboxes keep running when this ends." + variablesNote,
		Example:           "  respawn dev\n  respawn dev --port 0 --ui-port 0 --max-running 4",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var options dev.Options
	command.Flags().IntVar(&options.Port, "port", 7233, "Temporal's port, or 0 for any free one")
	command.Flags().IntVar(&options.UIPort, "ui-port", 8233, "the UI's port, or 0 for any free one")
	flags := addWorkerFlags(command)
	noWorker := command.Flags().Bool("no-worker", false, "run Temporal and its UI alone, for workers that you start")
	command.RunE = run(func(ctx context.Context, _ []string) error {
		config, err := flags.read(command)
		if err != nil {
			return err
		}
		gc.Set(gc.Server)
		options.Home = home.Default()
		options.Token = config.Token
		return a.temporal.Serve(ctx, options, func(server *dev.Server, token string) error {
			ready := fmt.Sprintf("ready: Temporal at %s, its UI at %s", server.Address, server.UI)
			if *noWorker {
				a.stdout.Printf("%s\n", ready)
				<-ctx.Done()
				return nil
			}
			config.Ready = func(api string) { a.stdout.Printf("%s and the API at %s\n", ready, api) }
			config.Temporal.HostPort = server.Address
			config.Temporal.Namespace = dev.Namespace
			config.TemporalUI = server.UI
			config.TemporalInProcess = true
			config.Token = token
			// A laptop's own name changes with its network, and a host's must not.
			config.Host = cmp.Or(config.Host, "local")
			return worker.Run(ctx, config)
		})
	})
	return command
}

func (a *app) demo() *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch a conversation survive a restart, a reset and a lost sandbox",
		Long: "Restart, reset, recycle, rewind and try on a throwaway installation, and check each step. It needs\n" +
			"no key. It uses Docker if it can get the image, and otherwise the process runtime.",
		Example:           "  respawn demo\n  respawn demo --stay",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	options := demo.Options{Screen: a.stdout, Temporal: a.temporal}
	image := cmp.Or(os.Getenv("RESPAWN_DEMO_IMAGE"), "busybox:1.37")
	command.Flags().StringVar(&options.Image, "image", image, "any Linux image with sh")
	command.Flags().BoolVar(&options.Stay, "stay", false, "keep the Temporal UI up afterwards, until Ctrl-C")
	command.RunE = run(func(ctx context.Context, _ []string) error {
		if a.json {
			options.Screen = a.stderr
		}
		gc.Set(gc.Server)
		if err := demo.Run(ctx, options); err != nil {
			return err
		}
		return show(a, map[string]bool{"passed": true}, func() {})
	})
	return command
}
