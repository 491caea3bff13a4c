package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// runFunc is the type of a cobra command's RunE.
type runFunc = func(command *cobra.Command, args []string) error

// run makes a RunE of a command's body. It gives each of the body's errors a code, by which [Main] tells them from
// cobra's own.
func run(body func(ctx context.Context, args []string) error) runFunc {
	return func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		err := body(ctx, args)
		if err == nil {
			return nil
		}
		if _, isStatus := errors.AsType[exitStatus](err); isStatus {
			return err
		}
		if ctx.Err() != nil && sandbox.CodeOf(err) == "" {
			return sandbox.CodeCancelled.Errorf("interrupted")
		}
		return sandbox.Public(err)
	}
}

// withClient is [run] for a command that talks to a worker.
func withClient(body func(ctx context.Context, client *starter.Client, args []string) error) runFunc {
	return run(func(ctx context.Context, args []string) error {
		client, err := starter.FromEnvironment()
		if err != nil {
			return err
		}
		defer client.Close()
		return body(ctx, client, args)
	})
}

// withRef is [withClient] for a command whose first argument is a conversation.
func withRef(body func(ctx context.Context, client *starter.Client, ref sandbox.Ref, rest []string) error) runFunc {
	return withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		ref, err := sandbox.ParseRef(args[0])
		if err != nil {
			return err
		}
		return body(ctx, client, ref, args[1:])
	})
}
