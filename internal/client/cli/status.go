package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) status() *cobra.Command {
	command := sandboxCommand("status", "Show a sandbox and the tree of its conversations",
		"Show a sandbox as its host has it now, and the tree of its conversations.")
	command.Args = cobra.ExactArgs(1) // A conversation is accepted too, and stands for its sandbox.
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		box, err := client.Status(ctx, ref.Sandbox)
		if err != nil {
			return err
		}
		return show(a, box, func() { a.printStatus(box) })
	})
	return command
}

func (a *app) printStatus(box sandbox.Sandbox) {
	a.printTable(statusRows(box))
	a.stdout.Printf("\n")
	a.printTable(conversationRows(box.Conversations))
	a.stdout.Printf("\n")
	a.stdout.PrintTable(activityTable(box.Conversations))
	for _, conversation := range box.Conversations {
		if conversation.Error != "" {
			a.stdout.Printf("%s has failed: %s\n", conversation.Name, display.SafeLine(conversation.Error))
		}
		if conversation.MemoryReason != "" {
			a.stdout.Printf("%s has a bootstrap, as %s\n", conversation.Name, display.SafeLine(conversation.MemoryReason))
		}
	}
}

// statusRows returns a label and a value for each thing that there is to say about a sandbox.
func statusRows(box sandbox.Sandbox) [][]string {
	var rows [][]string
	add := func(label, value string) {
		if value != "" {
			rows = append(rows, []string{label, value})
		}
	}
	spec := box.Spec
	add("Sandbox:", box.Name)
	if box.Owner != sandbox.AdminName {
		add("Owner:", box.Owner)
	}
	if trial := box.MadeBy; trial != nil {
		add("Made by:", fmt.Sprintf("%s, request %s for %s", trial.Kind, trial.RequestID, trial.Sandbox))
	}
	add("State:", stateAndStep(box))
	add("Error:", box.Error)
	add("Container:", describeContainer(box))
	add("Image:", spec.Image)
	add("Agent:", strings.TrimSpace(spec.Agent.String()+" "+spec.Model))
	add("Repository:", strings.TrimSpace(spec.Repo+" "+spec.Branch))
	add("Install:", spec.Install.Script)
	add("Install key:", strings.Join(spec.Install.Key, ", "))
	add("Secrets:", strings.Join(spec.Secrets, ", "))
	add("Gateway:", describeGateway(box))
	add("Allowed:", describeAllowed(box))
	add("Injected:", describeInjected(box))
	add("Usage:", display.TotalUsage(box.Usage))
	add("When idle:", describeIdle(spec.Idle))
	add("Used:", ago(box.ActiveAt))
	if next := box.NextIdle; next != nil {
		remaining := max(time.Until(next.At).Round(time.Second), 0)
		add("Next:", fmt.Sprintf("%s in %s, unless it is used", next.Action, sandbox.Duration(remaining)))
	}
	if box.Operation != nil {
		add("Progress:", box.Operation.Detail)
	}
	for _, request := range box.Queue {
		add("Queued:", request.Name+" "+request.RequestID)
	}
	if box.SettingsPending {
		add("Settings:", fmt.Sprintf("pending; apply them with: respawn %s %s", box.ApplyWith, box.Name))
	}
	for _, warning := range box.Warnings {
		add("Warning:", warning)
	}
	return rows
}

func stateAndStep(box sandbox.Sandbox) string {
	if box.Operation == nil {
		return string(box.State)
	}
	return fmt.Sprintf("%s (%s: %s)", box.State, box.Operation.Name, box.Operation.Step)
}

func describeContainer(box sandbox.Sandbox) string {
	placement := fmt.Sprintf("generation %d on %s", box.Generation, box.Host)
	if box.ContainerID == "" {
		return placement
	}
	// Docker takes the start of an id, and kubectl needs all of a pod's name.
	if strings.Contains(box.ContainerID, "-") {
		return box.ContainerID + ", " + placement
	}
	return fmt.Sprintf("%.12s, %s", box.ContainerID, placement)
}

func describeIdle(idle sandbox.Idle) string {
	return fmt.Sprintf("pause %s, stop %s, recycle %s, archive %s", idle.Pause, idle.Stop, idle.Recycle, idle.Archive)
}

// conversationRows returns a heading and a row for each conversation, drawn as a tree.
func conversationRows(conversations []sandbox.Conversation) [][]string {
	children := groupByParent(conversations)
	rows := [][]string{{"CONVERSATION", "TURNS", "AGENT", "MEMORY", "TITLE"}}

	// The prefix goes before the conversation's own name, and the indent before the prefix of each of its children.
	var addSubtree func(c sandbox.Conversation, prefix, indent string)
	addSubtree = func(c sandbox.Conversation, prefix, indent string) {
		rows = append(rows, conversationRow(c, prefix))
		for i, child := range children[c.ID] {
			if i == len(children[c.ID])-1 {
				addSubtree(child, indent+"└─ ", indent+"   ")
			} else {
				addSubtree(child, indent+"├─ ", indent+"│  ")
			}
		}
	}
	for _, root := range children[""] {
		addSubtree(root, "", "")
	}
	return rows
}

// groupByParent returns the children of each conversation by its id, and the roots under "". A conversation whose
// parent is gone, or is in another sandbox, is a root.
func groupByParent(conversations []sandbox.Conversation) map[string][]sandbox.Conversation {
	known := map[string]bool{}
	for _, c := range conversations {
		known[c.ID] = true
	}
	children := map[string][]sandbox.Conversation{}
	for _, c := range conversations {
		parent := c.Parent
		if !known[parent] {
			parent = ""
		}
		children[parent] = append(children[parent], c)
	}
	return children
}

func conversationRow(c sandbox.Conversation, prefix string) []string {
	name := prefix + c.Name
	isUnderItsParent := prefix != ""
	switch {
	case c.ForkedAt > 0 && isUnderItsParent:
		name += fmt.Sprintf(" (forked at %d)", c.ForkedAt)
	case c.ForkedAt > 0:
		name += " (" + describeParent(c, "") + ")"
	}
	turns := strconv.Itoa(c.Turns)
	if c.Live {
		turns += " +1 live"
	}
	agent := strings.TrimSpace(c.Agent + " " + c.Model)
	return []string{name, turns, agent, string(c.Memory), c.Title}
}

// activityTable says of each conversation what ls does.
func activityTable(conversations []sandbox.Conversation) display.Table {
	table := display.Table{Headings: slices.Concat([]string{"CONVERSATION"}, activityHeadings, []string{"LAST REPLY"})}
	for _, c := range conversations {
		row := slices.Concat([]display.Cell{{Text: c.Name}}, activityCells(c), []display.Cell{{Text: lastWords(c)}})
		table.Rows = append(table.Rows, row)
	}
	return table
}
