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
	command := onSandbox("status", "Show a sandbox and the tree of its conversations",
		"Show a sandbox as its host has it now, and the tree of its conversations.")
	command.Args = cobra.ExactArgs(1) // a conversation stands for its sandbox
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		box, err := client.Status(ctx, ref.Sandbox)
		if err != nil {
			return err
		}
		return show(a, box, func() { a.describe(box) })
	})
	return command
}

func (a *app) describe(box sandbox.Sandbox) {
	spec := box.Spec
	container := fmt.Sprintf("generation %d on %s", box.Generation, box.Host)
	if box.ContainerID != "" {
		container = fmt.Sprintf("%.12s, %s", box.ContainerID, container)
	}
	rows := [][]string{
		{"Sandbox:", box.Name},
		{"State:", stateAndStep(box)},
		{"Error:", box.Error},
		{"Container:", container},
		{"Image:", spec.Image},
		{"Agent:", strings.TrimSpace(spec.Agent.String() + " " + spec.Model)},
		{"Repository:", strings.TrimSpace(spec.Repo + " " + spec.Branch)},
		{"When idle:", fmt.Sprintf("pause %s, stop %s, recycle %s, archive %s", spec.Idle.Pause, spec.Idle.Stop, spec.Idle.Recycle, spec.Idle.Archive)},
		{"Used:", ago(box.ActiveAt)},
	}
	if next := box.NextIdle; next != nil {
		left := max(time.Until(next.At).Round(time.Second), 0)
		rows = append(rows, []string{"Next:", fmt.Sprintf("%s in %s, unless it is used", next.Action, sandbox.Duration(left))})
	}
	if box.Operation != nil {
		rows = append(rows, []string{"Progress:", box.Operation.Detail})
	}
	for _, request := range box.Queue {
		rows = append(rows, []string{"Queued:", request.Name + " " + request.RequestID})
	}
	if box.SettingsPending {
		rows = append(rows, []string{"Settings:", fmt.Sprintf("pending; apply them with: respawn %s %s", box.ApplyWith, box.Name)})
	}
	for _, warning := range box.Warnings {
		rows = append(rows, []string{"Warning:", warning})
	}
	a.table(slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" }))
	a.out.Printf("\n")
	a.table(append([][]string{{"CONVERSATION", "TURNS", "AGENT", "MEMORY", "TITLE"}}, tree(box.Conversations)...))
	for _, c := range box.Conversations {
		if c.MemoryReason != "" {
			a.out.Printf("%s has a bootstrap, as %s\n", c.Name, display.Line(c.MemoryReason))
		}
	}
}

// tree returns a row for each conversation, under its parent's. One whose parent is gone, or elsewhere, is a root.
func tree(all []sandbox.Conversation) (rows [][]string) {
	known, children := map[string]bool{}, map[string][]sandbox.Conversation{}
	for _, c := range all {
		known[c.ID] = true
	}
	for _, c := range all {
		if !known[c.Parent] {
			c.Parent = ""
		}
		children[c.Parent] = append(children[c.Parent], c)
	}
	var draw func(c sandbox.Conversation, branch, below string)
	draw = func(c sandbox.Conversation, branch, below string) {
		name, turns := branch+c.Name, strconv.Itoa(c.Turns)
		if c.ForkedAt > 0 {
			name += fmt.Sprintf(" (forked at %d)", c.ForkedAt)
		}
		if c.Live {
			turns += " +1 live"
		}
		rows = append(rows, []string{name, turns, strings.TrimSpace(c.Agent + " " + c.Model), string(c.Memory), c.Title})
		for i, child := range children[c.ID] {
			if i == len(children[c.ID])-1 {
				draw(child, below+"└─ ", below+"   ")
			} else {
				draw(child, below+"├─ ", below+"│  ")
			}
		}
	}
	for _, root := range children[""] {
		draw(root, "", "")
	}
	return rows
}
