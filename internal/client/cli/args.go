package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// nameArgs has a command say which argument is missing or extra, where cobra would count them.
func nameArgs(command *cobra.Command) {
	check, names := command.Args, strings.Fields(strings.Replace(command.Use, " -- ", " ", 1))[1:]
	command.Args = func(command *cobra.Command, args []string) error {
		switch err := check(command, args); {
		case err == nil || len(args) == len(names):
			return err
		case len(args) < len(names):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		}
		return fmt.Errorf("%.40q is an argument too many", args[len(names)])
	}
}

func noConversation(command *cobra.Command, args []string) error {
	if strings.Contains(args[0], "/") {
		return fmt.Errorf("%s takes a sandbox, and %.100q names a conversation", command.Name(), args[0])
	}
	return nil
}

// otherWords are what other tools call a command, for the hint that an unknown one gets.
var otherWords = map[string][]string{
	"resume": {"start", "unpause", "wake"},
	"rm":     {"delete", "remove", "destroy"},
	"exec":   {"shell", "run", "ssh"},
	"ls":     {"ps"},
}
