// Package cli is the respawn command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/dev"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// app is what the commands share. Results go to out and progress to err.
type app struct {
	out, err display.Screen
	json     bool
	temporal dev.Starter
}

// exitStatus ends the program with a code and no more words.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprint("exit status ", int(e)) }

var exitCodes = map[sandbox.Code]int{
	sandbox.CodeInvalid: 2, sandbox.CodeNotFound: 3, sandbox.CodeConflict: 4, sandbox.CodeCapacity: 4, sandbox.CodeUnavailable: 5, sandbox.CodeDenied: 5,
}

// Main runs a command line and returns its exit code.
func Main(ctx context.Context, args []string, temporal dev.Starter) int {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the program
	a := &app{out: display.NewScreen(os.Stdout), err: display.NewScreen(os.Stderr), temporal: temporal}
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	if sandbox.CodeOf(err) == "" { // cobra's own
		own := args[:len(args)-len(afterDashes(args))]
		a.json, err = slices.Contains(own, "--json"), sandbox.CodeInvalid.Errorf("%v\nUsage: %s\nSee: %s --help", err, command.UseLine(), command.CommandPath())
	}
	failure := sandbox.Public(err)
	a.complain(failure)
	if a.json {
		_ = display.JSON(a.out, api.Failure{Cause: failure}, "  ") // the exit code says it too
	}
	return exitCode(failure)
}

func afterDashes(args []string) []string {
	if at := slices.Index(args, "--"); at >= 0 {
		return args[at:]
	}
	return nil
}

func exitCode(err error) int { return cmp.Or(exitCodes[sandbox.CodeOf(err)], 1) }

func (a *app) complain(err error) {
	a.err.Printf("%s %s\n", a.err.Paint(display.Red, "Error:"), display.Safe(err.Error()))
}

// Root returns the command tree, for its documentation.
func Root() *cobra.Command { return new(app).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "respawn",
		Short: "Run coding agents in sandboxes that can be thrown away",
		Long: "respawn runs coding agents in Docker sandboxes, and keeps their conversations and files\n" +
			"when a sandbox is restarted, reset or lost.\n\n" +
			"BOX is a sandbox. CONV is a conversation: BOX/NAME, or BOX for BOX/main.",
		Example:       "  respawn dev &\n  respawn create web --agent claude --repo .\n  respawn prompt web \"Add a health check\"",
		SilenceErrors: true, SilenceUsage: true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as one JSON value")
	sandboxes := []*cobra.Command{a.create(), a.set(), a.ls(), a.status()}
	sandboxes = append(sandboxes, a.lifecycle()...)
	sandboxes = append(sandboxes, a.abort(), a.rm())
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Sandboxes:", sandboxes},
		{"Conversations:", []*cobra.Command{a.prompt(), a.chat(), a.log(), a.steer(), a.cancel(), a.newConversation(), a.fork(), a.acp()}},
		{"Files and processes:", []*cobra.Command{a.exec(), a.port(), a.cp(), a.diff(), a.pull(), a.checkpoint(), a.checkpoints(), a.restore()}},
		{"Running respawn:", []*cobra.Command{a.dev(), a.worker(), a.demo(), a.doctor(), a.hosts(), a.drain(), a.version()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID, command.SuggestFor = group.title, otherWords[command.Name()]
			nameArgs(command)
			root.AddCommand(command)
		}
	}
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // it was just added
	completion.Example = "  source <(respawn completion bash)"
	return root
}

func init() { cobra.EnableCommandSorting = false }

// action is the body of a command.
type action func(ctx context.Context, args []string) error

// run gives every error of a command's own a code, which tells it from cobra's.
func run(do action) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		err := do(command.Context(), args)
		if _, isStatus := errors.AsType[exitStatus](err); err == nil || isStatus {
			return err
		}
		if command.Context().Err() != nil && sandbox.CodeOf(err) == "" {
			return sandbox.CodeCancelled.Errorf("interrupted")
		}
		return sandbox.Public(err)
	}
}

// withClient is [run] for a command that talks to a worker.
func withClient(do func(ctx context.Context, client *starter.Client, args []string) error) func(*cobra.Command, []string) error {
	return run(func(ctx context.Context, args []string) error {
		client, err := starter.FromEnvironment()
		if err != nil {
			return err
		}
		defer client.Close()
		return do(ctx, client, args)
	})
}

// withRef is [withClient] for a command whose first argument is a conversation.
func withRef(do func(ctx context.Context, client *starter.Client, ref sandbox.Ref, rest []string) error) func(*cobra.Command, []string) error {
	return withClient(func(ctx context.Context, client *starter.Client, args []string) error {
		ref, err := sandbox.ParseRef(args[0])
		if err != nil {
			return err
		}
		return do(ctx, client, ref, args[1:])
	})
}

// show prints a result: as JSON if that was asked for, and otherwise through plain.
func show[T any](a *app, result T, plain func()) error {
	if a.json {
		return display.JSON(a.out, result, "  ")
	}
	plain()
	return nil
}
