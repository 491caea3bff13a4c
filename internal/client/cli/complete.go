package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// completer lists what an argument may be, given every sandbox.
type completer func([]sandbox.Sandbox) ([]string, cobra.ShellCompDirective)

func namesWithSuffix(boxes []sandbox.Sandbox, suffix string) []string {
	var names []string
	for _, box := range boxes {
		names = append(names, box.Name+suffix)
	}
	return names
}

func sandboxNames(boxes []sandbox.Sandbox) ([]string, cobra.ShellCompDirective) {
	return namesWithSuffix(boxes, ""), cobra.ShellCompDirectiveNoFileComp
}

func attemptNames(boxes []sandbox.Sandbox) ([]string, cobra.ShellCompDirective) {
	isNoAttempt := func(box sandbox.Sandbox) bool { return box.MadeBy == nil || box.MadeBy.Kind != sandbox.TrialTry }
	return sandboxNames(slices.DeleteFunc(boxes, isNoAttempt))
}

// conversationPrefixes lists BOX/, for a conversation that the user has yet to name.
func conversationPrefixes(boxes []sandbox.Sandbox) ([]string, cobra.ShellCompDirective) {
	return namesWithSuffix(boxes, "/"), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
}

// pathPrefixes lists BOX:, and lets the shell complete a local path too.
func pathPrefixes(boxes []sandbox.Sandbox) ([]string, cobra.ShellCompDirective) {
	return namesWithSuffix(boxes, ":"), cobra.ShellCompDirectiveNoSpace
}

func conversationNames(boxes []sandbox.Sandbox) ([]string, cobra.ShellCompDirective) {
	names := namesWithSuffix(boxes, "")
	for _, box := range boxes {
		for _, conversation := range box.Conversations {
			names = append(names, box.Name+"/"+conversation.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// completeArgs completes the first argument with the first completer, the second with the second, and so on.
func completeArgs(completers ...completer) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(completers) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return completeEach(completers[len(args)])(command, nil, typed)
	}
}

// completeEach completes any number of arguments of one kind, and offers none twice.
func completeEach(complete completer) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		client, err := starter.FromEnvironment()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		boxes, _ := client.List(command.Context(), nil) // With no worker, there are no names to offer.
		names, directive := complete(boxes)
		isUnwanted := func(name string) bool { return !strings.HasPrefix(name, typed) || slices.Contains(args, name) }
		return slices.DeleteFunc(names, isUnwanted), directive
	}
}

// completeCheckpoints lists the checkpoints of the sandbox that has been typed, newest first.
func completeCheckpoints(command *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	const directive = cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	client, err := starter.FromEnvironment()
	if err != nil || len(args) != 1 {
		return nil, directive
	}
	checkpoints, _ := client.Checkpoints(command.Context(), args[0]) // With no worker, there are no ids to offer.
	var ids []string
	for _, c := range slices.Backward(checkpoints) {
		description := fmt.Sprintf("%s, %s", c.Cause, ago(c.CreatedAt))
		ids = append(ids, cobra.CompletionWithDesc(c.ID, description))
	}
	return ids, directive
}
