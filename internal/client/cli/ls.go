package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) ls() *cobra.Command {
	command := &cobra.Command{
		Use:     "ls",
		Aliases: []string{"list"},
		Short:   "List sandboxes and their conversations, those that need you first",
		Long: "List each conversation: those that have failed, then those that are done, then the rest. AGO and\n" +
			"FILES are of its last turn. USAGE is of all its turns: the cost where the agent reports it, or tokens.",
		Example:           "  respawn ls --label team=web",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	labelFlags := command.Flags().StringArrayP("label", "l", nil,
		"list only those with this label, as `key=value`; all labels must match")
	command.RunE = withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
		boxes, err := listLabelled(ctx, client, *labelFlags)
		if err != nil {
			return err
		}
		return show(a, boxes, func() { a.printSandboxes(boxes) })
	})
	return command
}

// listLabelled returns the sandboxes that match the values of --label.
func listLabelled(ctx context.Context, client *starter.Client, labelFlags []string) ([]sandbox.Sandbox, error) {
	labels, err := parsePairs("--label", labelFlags)
	if err != nil {
		return nil, err
	}
	for _, pair := range labelFlags {
		if key, value, _ := strings.Cut(pair, "="); value != labels[key] {
			return nil, sandbox.CodeInvalid.Errorf(
				"--label gives %q both %q and %q, and all labels must match; run the command once for each",
				key, value, labels[key])
		}
	}
	return client.List(ctx, labels)
}

// listed is a row of ls. A sandbox that has no conversation yet has one row, with an empty one.
type listed struct {
	box          *sandbox.Sandbox
	conversation sandbox.Conversation
}

// rowsOnAScreen is how many rows fit on a small terminal, with the heading and the shell's prompt.
const rowsOnAScreen = 20

func (a *app) printSandboxes(boxes []sandbox.Sandbox) {
	rows := listByNeed(boxes)
	table := display.Table{
		Headings: slices.Concat([]string{"NAME", "STATE"}, activityHeadings, []string{"AGENT", "HOST", "LAST REPLY"}),
		Optional: []string{"HOST", "AGENT", "USAGE", "FILES", "STATE"},
	}
	for _, row := range rows {
		table.Rows = append(table.Rows, row.cells())
	}
	if slices.ContainsFunc(boxes, func(box sandbox.Sandbox) bool { return box.Owner != boxes[0].Owner }) {
		table.Headings = slices.Insert(table.Headings, 1, "OWNER")
		for i, row := range rows {
			table.Rows[i] = slices.Insert(table.Rows[i], 1, display.Cell{Text: row.box.Owner})
		}
	}
	a.stdout.PrintTable(table)
	// The first rows have scrolled out of sight by now.
	if a.stdout.IsTerminal() && len(rows) > rowsOnAScreen {
		a.printTally(rows)
	}
}

func listByNeed(boxes []sandbox.Sandbox) []listed {
	var rows []listed
	for i, box := range boxes {
		if len(box.Conversations) == 0 {
			rows = append(rows, listed{box: &boxes[i]})
		}
		for _, conversation := range box.Conversations {
			if row := (listed{box: &boxes[i], conversation: conversation}); !row.isSuperseded() {
				rows = append(rows, row)
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b listed) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), lastNews(b.conversation).Compare(lastNews(a.conversation)))
	})
	return rows
}

// activitiesByNeed starts with what needs the user most.
var activitiesByNeed = []sandbox.Activity{
	sandbox.ActivityFailed, sandbox.ActivityDone, sandbox.ActivityAttached, sandbox.ActivityWorking, sandbox.ActivityIdle,
}

// isDropped reports whether the row only holds turns that a rewind dropped: nobody has gone on from them.
func (l listed) isDropped() bool {
	c := l.conversation
	return c.FormerName != "" && !c.IsInUse() && !lastNews(c).After(c.CreatedAt)
}

// isSuperseded reports whether the row is a conversation as it was before an adoption, and has no turn of its own.
func (l listed) isSuperseded() bool {
	return l.isDropped() && l.conversation.Turns == l.conversation.ForkedAt && len(l.box.Conversations) > 1
}

// rank is an index of activitiesByNeed, or is past its end for a row that needs nobody.
func (l listed) rank() int {
	rank := slices.Index(activitiesByNeed, l.conversation.Activity)
	switch {
	case l.isDropped():
		return len(activitiesByNeed) + 1
	case l.box.State == sandbox.Errored:
		return 0
	case l.box.State == sandbox.Archived || rank < 0:
		return len(activitiesByNeed)
	default:
		return rank
	}
}

func (l listed) name() string {
	return sandbox.Ref{Sandbox: l.box.Name, Conversation: l.conversation.Name}.Short()
}

func (l listed) cells() []display.Cell {
	state := display.Cell{Text: cmp.Or(string(l.box.State), display.NoValue)}
	if l.box.State == sandbox.Errored {
		state.Style = display.Red
	}
	// An agent that is given by its command has spaces in its name.
	agent, _, _ := strings.Cut(cmp.Or(l.conversation.Agent, l.box.Spec.Agent.String(), display.NoValue), " ")
	cells := slices.Concat(
		[]display.Cell{{Text: l.name()}, state},
		activityCells(l.conversation),
		[]display.Cell{{Text: agent}, {Text: cmp.Or(l.box.Host, display.NoValue)}, {Text: l.remarks()}})
	if l.isDropped() {
		for i := range cells {
			cells[i].Style = display.Dim
		}
	}
	return cells
}

// remarks is the last column, which alone may have spaces.
func (l listed) remarks() string {
	var text string
	if operation := l.box.Operation; operation != nil {
		text += fmt.Sprintf("(%s: %s) ", operation.Name, operation.Step)
	}
	text += cmp.Or(l.box.Error, lastWords(l.conversation))
	// The parent comes last, so that a narrow terminal cuts it and not the reply.
	if parent := describeParent(l.conversation, l.box.Name); parent != "" {
		text += " (" + parent + ")"
	}
	return strings.TrimSpace(text)
}

// printTally prints a line for each activity, the most urgent last, with as many names as fit.
func (a *app) printTally(rows []listed) {
	names := map[int][]string{}
	for _, row := range rows {
		names[row.rank()] = append(names[row.rank()], row.name())
	}
	a.stdout.Printf("\n")
	for rank, activity := range slices.Backward(activitiesByNeed) {
		if len(names[rank]) > 0 {
			count := a.stdout.Paint(activityStyles[activity], fmt.Sprintf("%d %s:", len(names[rank]), activity))
			a.stdout.Printf("%s\n", a.stdout.Fit(count+" "+display.SafeLine(strings.Join(names[rank], ", "))))
		}
	}
}
