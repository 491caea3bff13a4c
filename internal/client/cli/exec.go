package cli

import (
	"cmp"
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
		Use: "exec BOX -- CMD...", Short: "Run a command in a sandbox",
		Long: "Run a command in the project folder, with the agent's environment. Standard input, a terminal\n" +
			"and the exit code pass through. A sandbox that is not running is resumed first.",
		Example: "  respawn exec web -- git status\n  respawn exec web -- bash",
		Args:    cobra.MinimumNArgs(2), ValidArgsFunction: completeFirst(sandboxNames),
	}
	noTerminal := command.Flags().BoolP("no-tty", "T", false, "give the command no terminal")
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; put -- before a command that has flags", err)
	})
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, args []string) error {
		if err := a.wake(ctx, client, ref.Sandbox); err != nil {
			return err
		}
		run := starter.Command{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
		var stdout, stderr strings.Builder
		if a.json {
			run.Stdout, run.Stderr = &stdout, &stderr
		} else if !*noTerminal && term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd())) {
			restore, err := lendTerminal(&run)
			if err != nil {
				return err
			}
			defer restore()
		}
		code, err := client.Exec(ctx, ref.Sandbox, run)
		if err != nil {
			return err
		}
		return cmp.Or[error](show(a, struct {
			ExitCode int    `json:"exit_code"`
			Stdout   string `json:"stdout"`
			Stderr   string `json:"stderr"`
		}{code, stdout.String(), stderr.String()}, func() {}), exitStatus(code))
	})
	return command
}

// lendTerminal hands every key to the command, and tells it of each change of size.
func lendTerminal(run *starter.Command) (restore func(), err error) {
	size := func() starter.Terminal {
		cols, rows, _ := term.GetSize(int(os.Stdout.Fd())) // 0 is a size too
		return starter.Terminal{Rows: uint16(rows), Cols: uint16(cols), Term: os.Getenv("TERM")}
	}
	was, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	changes, sizes := make(chan os.Signal, 1), make(chan starter.Terminal, 1)
	signal.Notify(changes, syscall.SIGWINCH)
	go func() {
		for range changes {
			sizes <- size()
		}
	}()
	run.Terminal, run.Resize = new(size()), sizes
	return func() { _ = term.Restore(int(os.Stdin.Fd()), was) }, nil
}
