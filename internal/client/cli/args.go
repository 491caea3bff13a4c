package cli

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/sandbox"
)

// sandboxCommand returns a command whose one argument is a sandbox.
func sandboxCommand(name, short, long string) *cobra.Command {
	return &cobra.Command{
		Use:               name + " BOX",
		Short:             short,
		Long:              long,
		Example:           "  respawn " + name + " web",
		Args:              cobra.MatchAll(cobra.ExactArgs(1), refuseConversation),
		ValidArgsFunction: completeArgs(sandboxNames),
	}
}

// sandboxesCommand returns a command whose arguments are sandboxes. It needs [addLabelFlag].
func sandboxesCommand(name, short, long string) *cobra.Command {
	return &cobra.Command{
		Use:               name + " BOX...",
		Short:             short,
		Long:              long,
		Example:           fmt.Sprintf("  respawn %[1]s web api\n  respawn %[1]s --label team=web", name),
		Args:              cobra.MatchAll(namesOrLabel, refuseConversations),
		ValidArgsFunction: completeEach(sandboxNames),
	}
}

// namesOrLabel checks that a command has arguments or --label, and not both.
func namesOrLabel(command *cobra.Command, args []string) error {
	if !command.Flags().Changed("label") {
		return cobra.MinimumNArgs(1)(command, args)
	}
	if len(args) > 0 {
		return fmt.Errorf("%s takes names or --label, and not both", command.Name())
	}
	return nil
}

// refuseConversation checks that the first argument is a sandbox, and not one of its conversations.
func refuseConversation(command *cobra.Command, args []string) error {
	return refuseConversations(command, args[:1])
}

func refuseConversations(command *cobra.Command, args []string) error {
	for _, arg := range args {
		if strings.Contains(arg, "/") {
			return fmt.Errorf("%s takes a sandbox, and %.100q names a conversation", command.Name(), arg)
		}
	}
	return nil
}

// explainArgErrors has a command say which argument is missing or extra, where cobra would only count them.
// The arguments' names are the words of the command's Use line, up to its first flag.
func explainArgErrors(command *cobra.Command) {
	check := command.Args
	usage := strings.Replace(command.Use, " -- ", " ", 1)
	usage, _, _ = strings.Cut(usage, " --")
	names := strings.Fields(usage)[1:]
	command.Args = func(command *cobra.Command, args []string) error {
		err := check(command, args)
		switch {
		case err == nil:
			return nil
		case len(args) < len(names) && !isOptional(names[len(args)]):
			return fmt.Errorf("%s is missing", strings.TrimSuffix(names[len(args)], "..."))
		case len(args) > len(names) && !strings.Contains(usage, "..."):
			return fmt.Errorf("%.40q is an argument too many", args[len(names)])
		default:
			return err
		}
	}
}

func isOptional(name string) bool {
	return strings.HasPrefix(name, "[") && strings.HasSuffix(name, "]")
}

// parsePairs reads the values of a flag that takes NAME=value.
func parsePairs(flag string, items []string) (map[string]string, error) {
	values := map[string]string{}
	for _, item := range items {
		key, value, ok := strings.Cut(item, "=")
		if !ok || key == "" {
			return nil, sandbox.CodeInvalid.Errorf("%s takes NAME=value", flag)
		}
		values[key] = value
	}
	return values, nil
}

// readMessage joins the arguments that make a message. If the only one is "-", it reads standard input.
func readMessage(words []string) (string, error) {
	if len(words) != 1 || words[0] != "-" {
		return strings.Join(words, " "), nil
	}
	// One byte past the limit is enough for the message to be refused.
	text, err := io.ReadAll(io.LimitReader(os.Stdin, sandbox.MaxPromptBytes+1))
	return string(text), err
}
