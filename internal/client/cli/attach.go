package cli

import (
	"context"
	"io"
	"os"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/detachkeys"
	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/termmodes"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) attach() *cobra.Command {
	command := &cobra.Command{
		Use:   "attach CONV",
		Short: "Use the agent's own terminal interface",
		Long: "Use Claude Code's, Codex's or Gemini's own terminal interface on a conversation. It runs in the\n" +
			"sandbox, and goes on when you detach or close your terminal. What you do there becomes turns,\n" +
			"each with a checkpoint. While you are attached, a prompt to the conversation is refused.",
		Example:           "  respawn attach web\n  respawn attach web/docs --detach-keys ctrl-p,ctrl-q",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	keys := command.Flags().String("detach-keys", "ctrl-]", "the `KEYS` that leave it running, written as for docker")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		sequence, err := detachkeys.Parse(*keys)
		if err != nil {
			return err
		}
		if a.json || !a.stdout.IsTerminal() || !isTerminal(os.Stdin) {
			return sandbox.CodeInvalid.Errorf("attach needs a terminal; in a script, use: respawn prompt")
		}
		if err := a.openTerminal(ctx, client, ref); err != nil {
			return err
		}
		a.stderr.Printf("%s\n", a.stderr.Paint(display.Dim, "Attaching to "+ref.String()+"; "+*keys+" detaches."))

		exitCode, err := viewTerminal(ctx, client, ref, sequence)
		switch {
		case err != nil:
			return err
		case exitCode == nil:
			a.stderr.Printf("Detached, and the agent goes on. To come back: respawn attach %s\n", ref)
			return nil
		default:
			a.stderr.Printf("The agent has quit. To go on with the conversation: respawn attach %s\n", ref)
			return exitStatus(*exitCode)
		}
	})
	return command
}

func (a *app) openTerminal(ctx context.Context, client *starter.Client, ref sandbox.Ref) error {
	progress := display.Progress{Screen: a.stderr, HideRoutineSteps: true}
	notices, err := client.OpenTerminal(ctx, ref, a.observeOnTerminal(&progress))
	progress.Clear()
	a.stderr.Notices(notices)
	return err
}

// viewTerminal gives the user's terminal to the agent, and leaves it as it was.
func viewTerminal(
	ctx context.Context, client *starter.Client, ref sandbox.Ref, detach detachkeys.Sequence,
) (exitCode *int, _ error) {
	var local starter.Command
	restore, err := attachTerminal(&local)
	if err != nil {
		return nil, err
	}
	defer restore()
	screen := &borrowedScreen{file: os.Stdout, modes: termmodes.NewTracker(), rows: int(local.Terminal.Rows)}
	defer screen.giveBack()
	return client.Attach(ctx, ref, starter.Viewer{
		Keys:     detach.Reader(os.Stdin),
		Screen:   screen,
		Terminal: *local.Terminal,
		Resize:   local.Resize,
		Reconnecting: func() {
			screen.giveBack()
			_, _ = io.WriteString(os.Stdout, "The connection was lost; connecting again…\r\n") // it is only a courtesy
		},
	})
}

// borrowedScreen is the user's terminal while an agent draws on it.
type borrowedScreen struct {
	file  *os.File
	rows  int
	modes *termmodes.Tracker
}

func (s *borrowedScreen) Write(p []byte) (int, error) {
	_, _ = s.modes.Write(p) // it never fails
	return s.file.Write(p)
}

// giveBack undoes the agent's modes, and puts the cursor on a new line below what stays of its drawing.
func (s *borrowedScreen) giveBack() {
	text := s.modes.Undo()
	if s.modes.IsInline() {
		text += ansi.CursorDown(s.rows)
	}
	_, _ = s.file.WriteString(text + "\r\n") // a terminal that has gone needs no mending
	s.modes = termmodes.NewTracker()
}
