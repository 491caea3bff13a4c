// Package cli is the respawn command, and the entry point of the client. Most commands are in a file of their own
// name, and root.go lists them all.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/dev"
	"github.com/respawn/respawn/sandbox"
)

// app is what the commands share.
type app struct {
	// stdout gets results, and stderr gets progress and errors.
	stdout, stderr display.Screen
	// json is the --json flag.
	json     bool
	temporal dev.Starter
}

// Main runs a command line and returns its exit code.
func Main(ctx context.Context, args []string, temporal dev.Starter) int {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // After the first signal, a second one ends the program at once.

	a := &app{stdout: display.NewScreen(os.Stdout), stderr: display.NewScreen(os.Stderr), temporal: temporal}
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if sandbox.CodeOf(err) == "" {
		// An error with no code is cobra's, about the command line. Cobra may have stopped before it read --json.
		a.json = hasJSONFlag(args)
		err = sandbox.CodeInvalid.Errorf("%v\nUsage: %s\nSee: %s --help", err, command.UseLine(), command.CommandPath())
	}
	failure := sandbox.Public(err)
	a.printError(failure)
	if a.json {
		_ = display.JSON(a.stdout, api.Failure{Cause: failure}, "  ") // If this fails, the exit code still tells.
	}
	return exitCode(failure)
}

// hasJSONFlag looks only before "--", since what follows that is not for respawn.
func hasJSONFlag(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.Contains(args, "--json")
}

// exitStatus is an error that ends the program with an exit code, and prints nothing more. It may be 0.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprint("exit status ", int(e)) }

// exitCode returns the code that docs/scripting.md gives for an error.
func exitCode(err error) int {
	switch sandbox.CodeOf(err) {
	case sandbox.CodeInvalid:
		return 2
	case sandbox.CodeNotFound:
		return 3
	case sandbox.CodeConflict, sandbox.CodeCapacity:
		return 4
	case sandbox.CodeUnavailable, sandbox.CodeDenied:
		return 5
	default:
		return 1
	}
}
