package cli

import (
	"bufio"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// addYesFlag is for a command that calls [operation.confirm].
func (op *operation) addYesFlag(command *cobra.Command) {
	command.Flags().BoolVarP(&op.yes, "yes", "y", false, "do not ask")
}

// confirm warns of what a sandbox would lose, and returns an error unless the user agrees or gave --yes.
func (op *operation) confirm(ctx context.Context, client *starter.Client, name, warning string) error {
	if op.yes {
		return nil
	}
	// The user is not asked about a sandbox that does not exist.
	if _, err := client.Status(ctx, name); err != nil {
		return err
	}
	return op.askToGoAhead(ctx, warning)
}

// askToGoAhead returns an error unless the user agrees.
func (op *operation) askToGoAhead(ctx context.Context, warning string) error {
	if !isTerminal(os.Stdin) {
		return sandbox.CodeInvalid.Errorf("%s There is no terminal to ask on; add --yes to go ahead.", warning)
	}
	op.stderr.Printf("%s\nGo ahead? [y/N] ", warning)
	if !op.readYes(ctx) {
		return sandbox.CodeCancelled.Errorf("nothing was changed")
	}
	return nil
}

// readYes reads a line, and reports whether it says yes. The end of input and Ctrl-C both count as no.
func (op *operation) readYes(ctx context.Context) bool {
	lines := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
		lines <- line
	}()
	select {
	case line := <-lines:
		answer := strings.ToLower(strings.TrimSpace(line))
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		op.stderr.Printf("\n")
		return false
	}
}
