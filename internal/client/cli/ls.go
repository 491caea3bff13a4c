package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) ls() *cobra.Command {
	command := &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List sandboxes", Example: "  respawn ls --label team=web",
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	given := command.Flags().StringArrayP("label", "l", nil, "list only those with this label, as `key=value`")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
		labels, err := pairs("--label", *given)
		if err != nil {
			return err
		}
		boxes, err := client.List(ctx, labels)
		if err != nil {
			return err
		}
		return show(a, boxes, func() {
			rows := [][]string{{"NAME", "STATE", "AGENT", "CONVERSATIONS", "HOST", "USED"}}
			for _, box := range boxes {
				rows = append(rows, []string{box.Name, stateAndStep(box), box.Spec.Agent.String(), strconv.Itoa(len(box.Conversations)), box.Host, ago(box.ActiveAt)})
			}
			a.table(rows)
		})
	})
	return command
}

func stateAndStep(box sandbox.Sandbox) string {
	if box.Operation == nil {
		return string(box.State)
	}
	return fmt.Sprintf("%s (%s: %s)", box.State, box.Operation.Name, box.Operation.Step)
}

func ago(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return strings.ToLower(units.HumanDuration(time.Since(t))) + " ago"
}

func (a *app) table(rows [][]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = strings.NewReplacer("\n", " ", "\t", " ").Replace(display.Safe(cell))
		}
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t")) // a builder takes all
	}
	_ = w.Flush()
	for line := range strings.Lines(text.String()) {
		a.out.Printf("%s\n", strings.TrimRight(line, " \n"))
	}
}
