package cli

import (
	"github.com/spf13/cobra"
)

func init() { cobra.EnableCommandSorting = false }

// Root returns the command tree, for its documentation.
func Root() *cobra.Command { return new(app).root() }

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "respawn",
		Short: "Run coding agents in sandboxes that can be thrown away",
		Long: "respawn runs coding agents in Docker sandboxes, and keeps their conversations and files\n" +
			"when a sandbox is restarted, reset or lost.\n\n" +
			"BOX is a sandbox. CONV is a conversation: BOX/NAME, or BOX for BOX/main.",
		Example: "  respawn dev &\n" +
			"  respawn create web --agent claude --repo .\n" +
			"  respawn prompt web \"Add a health check\"",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as one JSON value")

	addGroup(root, "Sandboxes:",
		a.create(), a.runOnce(), a.set(), a.ls(), a.status(), a.egress(),
		a.pause(), a.stop(), a.resume(), a.restart(), a.reset(), a.recycle(), a.archive(),
		a.abort(), a.rm())
	addGroup(root, "Conversations:",
		a.prompt(), a.wait(), a.attach(), a.chat(), a.log(), a.steer(), a.cancel(),
		a.newConversation(), a.fork(), a.rewind(), a.try(), a.adopt(), a.bisect(),
		a.importSession(), a.exportSession(), a.acp())
	addGroup(root, "Files and processes:",
		a.exec(), a.ssh(), a.port(), a.cp(), a.diff(), a.apply(), a.sync(), a.pull(),
		a.checkpoint(), a.checkpoints(), a.restore())
	addGroup(root, "Running respawn:",
		a.dev(), a.worker(), a.demo(), a.doctor(), a.hosts(), a.df(), a.drain(), a.token(), a.version())

	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"}) // It cannot fail, as the command was just added.
	completion.Example = "  source <(respawn completion bash)"
	return root
}

// addGroup adds commands, which the help lists in this order under one title.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
		command.SuggestFor = synonyms[command.Name()]
		explainArgErrors(command)
		root.AddCommand(command)
	}
}

// synonyms are what other tools call a command. A user who types one is pointed to the command.
var synonyms = map[string][]string{
	"resume": {"start", "unpause", "wake"},
	"rm":     {"delete", "remove", "destroy"},
	"exec":   {"shell"},
	"ls":     {"ps"},
	"rewind": {"undo", "revert"},
	"egress": {"gateway", "connections", "allow"},
	"df":     {"cache"},
}
