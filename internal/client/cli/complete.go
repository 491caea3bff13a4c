package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// completer lists what an argument may be.
type completer func([]sandbox.Sandbox) ([]string, cobra.ShellCompDirective)

func each(boxes []sandbox.Sandbox, suffix string) (names []string) {
	for _, box := range boxes {
		names = append(names, box.Name+suffix)
	}
	return names
}

func sandboxNames(boxes []sandbox.Sandbox) ([]string, cobra.ShellCompDirective) {
	return each(boxes, ""), cobra.ShellCompDirectiveNoFileComp
}

func sandboxPrefixes(boxes []sandbox.Sandbox) ([]string, cobra.ShellCompDirective) {
	return each(boxes, "/"), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

func sandboxPaths(boxes []sandbox.Sandbox) ([]string, cobra.ShellCompDirective) {
	return each(boxes, ":"), cobra.ShellCompDirectiveNoSpace
}

func conversationNames(boxes []sandbox.Sandbox) ([]string, cobra.ShellCompDirective) {
	names := each(boxes, "")
	for _, box := range boxes {
		for _, c := range box.Conversations {
			names = append(names, box.Name+"/"+c.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func completeFirst(first completer) cobra.CompletionFunc { return completeEach(first) }

// completeEach completes each argument in its own way. With no worker there are no names.
func completeEach(completers ...completer) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		client, err := starter.FromEnvironment()
		if err != nil || len(args) >= len(completers) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		boxes, _ := client.List(command.Context(), nil)
		names, directive := completers[len(args)](boxes)
		return slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, typed) }), directive
	}
}

func completeCheckpoints(command *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	if client, err := starter.FromEnvironment(); err == nil && len(args) == 1 {
		all, _ := client.Checkpoints(command.Context(), args[0])
		for _, c := range slices.Backward(all) {
			ids = append(ids, cobra.CompletionWithDesc(c.ID, fmt.Sprintf("%s, %s", c.Cause, ago(c.CreatedAt))))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}
