package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) exec() *cobra.Command {
	command := &cobra.Command{
		Use:   "exec BOX -- CMD...",
		Short: "Run a command in a sandbox",
		Long: "Run a command in the project folder, with the agent's environment. Standard input, a terminal\n" +
			"and the exit code pass through. A sandbox that is not running is resumed first.",
		Example:           "  respawn exec web -- git status\n  respawn exec web -- bash",
		Args:              cobra.MinimumNArgs(2),
		ValidArgsFunction: completeArgs(sandboxNames),
	}
	noTerminal := addRemoteCommandFlags(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, args []string) error {
		if err := a.wake(ctx, client, ref.Sandbox); err != nil {
			return err
		}
		return a.runRemote(args, *noTerminal, func(remote starter.Command) (int, error) {
			return client.Exec(ctx, ref.Sandbox, remote)
		})
	})
	return command
}

// addRemoteCommandFlags is for a command whose last arguments are run in a sandbox.
func addRemoteCommandFlags(command *cobra.Command) (noTerminal *bool) {
	explainFlagsOfCommand(command)
	return command.Flags().BoolP("no-tty", "T", false, "give the command no terminal")
}

// explainFlagsOfCommand is for a flag that respawn does not know, and that may be meant for the sandbox's command.
func explainFlagsOfCommand(command *cobra.Command) {
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; put -- before a command that has flags", err)
	})
}

// remoteRunner runs a command in a sandbox, and returns its exit code.
type remoteRunner func(starter.Command) (int, error)

// runRemote gives a command this program's streams and terminal, and ends the program with its exit code.
func (a *app) runRemote(args []string, noTerminal bool, run remoteRunner) error {
	if a.json {
		return a.runRemoteAsJSON(args, run)
	}
	remote := starter.Command{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	if !noTerminal && isTerminal(os.Stdin) && isTerminal(os.Stdout) {
		restore, err := attachTerminal(&remote)
		if err != nil {
			return err
		}
		defer restore()
	}
	code, err := run(remote)
	if err != nil {
		return err
	}
	return exitStatus(code)
}

// execResult is what exec and ssh print with --json.
type execResult struct {
	ExitCode int    `json:"exit_code"`
	Stdout   string `json:"stdout"`
	Stderr   string `json:"stderr"`
}

func (a *app) runRemoteAsJSON(args []string, run remoteRunner) error {
	var stdout, stderr strings.Builder
	code, err := run(starter.Command{Args: args, Stdin: os.Stdin, Stdout: &stdout, Stderr: &stderr})
	if err != nil {
		return err
	}
	result := execResult{ExitCode: code, Stdout: stdout.String(), Stderr: stderr.String()}
	if err := showOnlyAsJSON(a, result); err != nil {
		return err
	}
	return exitStatus(code)
}

// attachTerminal hands every key to the command, and tells it of each change of the terminal's size.
func attachTerminal(remote *starter.Command) (restore func(), err error) {
	savedState, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	sizes := make(chan starter.Terminal, 1)
	go func() {
		for range resized {
			sizes <- currentTerminal()
		}
	}()
	remote.Terminal = new(currentTerminal())
	remote.Resize = sizes
	return func() { _ = term.Restore(int(os.Stdin.Fd()), savedState) }, nil
}

func currentTerminal() starter.Terminal {
	cols, rows, _ := term.GetSize(int(os.Stdout.Fd())) // A size that cannot be read is passed on as 0.
	return starter.Terminal{Rows: uint16(rows), Cols: uint16(cols), Term: os.Getenv("TERM")}
}
