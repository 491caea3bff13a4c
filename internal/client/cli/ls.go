package cli

import (
	"context"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) ls() *cobra.Command {
	command := &cobra.Command{
		Use:               "ls",
		Aliases:           []string{"list"},
		Short:             "List sandboxes",
		Example:           "  respawn ls --label team=web",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	labelFlags := command.Flags().StringArrayP("label", "l", nil, "list only those with this label, as `key=value`")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
		labels, err := parsePairs("--label", *labelFlags)
		if err != nil {
			return err
		}
		boxes, err := client.List(ctx, labels)
		if err != nil {
			return err
		}
		return show(a, boxes, func() { a.printSandboxes(boxes) })
	})
	return command
}

func (a *app) printSandboxes(boxes []sandbox.Sandbox) {
	rows := [][]string{{"NAME", "STATE", "AGENT", "CONVERSATIONS", "HOST", "USED"}}
	for _, box := range boxes {
		rows = append(rows, []string{
			box.Name,
			stateAndStep(box),
			box.Spec.Agent.String(),
			strconv.Itoa(len(box.Conversations)),
			box.Host,
			ago(box.ActiveAt),
		})
	}
	a.printTable(rows)
}

func stateAndStep(box sandbox.Sandbox) string {
	if box.Operation == nil {
		return string(box.State)
	}
	return fmt.Sprintf("%s (%s: %s)", box.State, box.Operation.Name, box.Operation.Step)
}
