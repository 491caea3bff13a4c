package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

type forkFlags struct {
	starter.Branch
	at            int
	drop          []string
	file          string
	edit, summary bool
}

func (a *app) fork() *cobra.Command {
	command := &cobra.Command{
		Use: "fork CONV NEWCONV", Short: "Branch a conversation from any turn, edited if you like",
		Long: "Make a conversation from the turns of another, which stays as it was. In the same sandbox the two\n" +
			"share their files. A NEWCONV in a sandbox that does not exist makes that sandbox, with the files as\n" +
			"of that turn; in another that does, it brings memory alone.",
		Example: "  respawn fork web web/retry --at 3\n  respawn fork web web2 --at 3\n  respawn fork web web/lean --drop 1-40\n  respawn fork web web/short --summary --edit",
		Args:    cobra.ExactArgs(2), ValidArgsFunction: completeEach(conversationNames, sandboxPrefixes),
	}
	var f forkFlags
	flags := command.Flags()
	flags.IntVar(&f.at, "at", 0, "the last `turn` to keep (default: the newest); 0 keeps the files and no memory")
	flags.StringSliceVar(&f.drop, "drop", nil, "leave out `turns`, such as 3 or 1-40")
	flags.BoolVar(&f.edit, "edit", false, "edit the thread, or the summary, in $EDITOR first")
	flags.StringVar(&f.file, "from-file", "", "take the thread, in the form of log --editable, or the summary from a `file`")
	flags.BoolVar(&f.summary, "summary", false, "start from a summary that the agent writes, and nothing else")
	flags.BoolVar(&f.WithSystem, "with-system", false, "bring installed packages, and all else outside /workspace, into a new sandbox")
	addAgentFlags(command, &f.Agent, &f.Model)
	command.MarkFlagsMutuallyExclusive("summary", "drop")
	o := a.operation(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, parent sandbox.Ref, rest []string) error {
		ref, err := sandbox.ParseRef(rest[0])
		if err != nil {
			return err
		}
		if f.Parent = parent; flags.Changed("at") {
			f.At = &f.at
		}
		if err := f.parse(); err != nil {
			return err
		}
		return o.fork(ctx, client, ref, f)
	})
	return command
}

func (f *forkFlags) parse() error {
	if f.at < 0 {
		return sandbox.CodeInvalid.Errorf("--at takes a turn, or 0")
	}
	for _, text := range f.drop {
		dropped, err := sandbox.ParseRange(text)
		if f.Drop = append(f.Drop, dropped); err != nil {
			return err
		}
	}
	if f.file == "" {
		return nil
	}
	text, err := os.ReadFile(f.file)
	switch {
	case err != nil:
	case f.summary:
		f.Summary = string(text)
	case f.edit:
		f.Thread = string(text)
	default:
		f.Thread, err = string(text), checkThread(text)
	}
	if err != nil {
		return sandbox.CodeInvalid.Errorf("%s: %v", f.file, err)
	}
	return nil
}

func checkThread(text []byte) error {
	drafts, err := transcript.Parse(text)
	if err == nil && len(drafts) == 0 {
		return sandbox.CodeInvalid.Errorf("the thread has no turn left; for a conversation with none, use: respawn new")
	}
	return err
}

func (o *operation) fork(ctx context.Context, client *starter.Client, ref sandbox.Ref, f forkFlags) (err error) {
	if f.edit || f.summary { // so that nobody edits or pays for a fork that cannot be made
		if _, err := lookUp(ctx, client, ref); err == nil && o.id == "" {
			return sandbox.CodeConflict.Errorf("%s exists; choose another name", ref)
		}
	}
	text := &f.Thread
	switch {
	case f.summary && f.Summary != "":
		text = &f.Summary
	case f.summary:
		summary, err := client.Summarize(ctx, f.Parent, f.At, o.options(o.then("summary"))...)
		if err := o.ended(ctx, nil, err); err != nil {
			return err
		}
		f.Summary, f.At, text = summary.Text, &summary.At, &f.Summary
	case f.edit && f.file == "":
		if f.Thread, err = client.Editable(ctx, f.Parent, f.At); err != nil {
			return err
		}
	}
	var kept string
	if f.edit {
		if *text, kept, err = edit(ctx, *text); err == nil && !f.summary {
			err = checkThread([]byte(*text))
		}
	}
	var outcome starter.Outcome
	if err == nil {
		outcome, err = client.Fork(ctx, ref, f.Branch, o.options()...)
	}
	if err != nil && kept != "" {
		return fmt.Errorf("%w\nYour edit is kept in %s; go on from it with --from-file", err, kept)
	}
	if kept != "" && !o.detach {
		_ = os.Remove(kept) // the system clears its temporary files
	}
	return o.reportAs(ctx, outcome, err, func() string {
		made := cmp.Or(outcome.Made, &sandbox.Conversation{})
		return ref.String() + " is ready; " + map[sandbox.Memory]string{
			sandbox.Fresh:     "it has no turns",
			sandbox.Native:    fmt.Sprintf("the agent knows it natively, up to turn %d", made.Turns),
			sandbox.Unloaded:  fmt.Sprintf("the agent will load it natively, up to turn %d", made.Turns),
			sandbox.Bootstrap: "the agent will get a bootstrap from the transcript, as " + display.Line(made.MemoryReason),
		}[made.Memory]
	})
}

// edit returns text as the user's editor left it, and the file that holds it.
func edit(ctx context.Context, text string) (edited, path string, err error) {
	file, err := os.CreateTemp("", "respawn-thread-*.txt")
	if err != nil {
		return "", "", err
	}
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", "", err
	}
	// As in git, the variable is a shell line and the file an argument. Ctrl-C is the editor's to handle.
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", editor+` "$@"`, editor, file.Name())
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stderr, os.Stderr
	if err := cmd.Run(); err != nil {
		return "", file.Name(), sandbox.CodeCancelled.Errorf("the editor %q failed: %v", editor, err)
	}
	saved, err := os.ReadFile(file.Name())
	if err == nil && len(bytes.TrimSpace(saved)) == 0 {
		return "", "", errors.Join(sandbox.CodeCancelled.Errorf("the file was left empty, so no fork was made"), os.Remove(file.Name()))
	}
	return string(saved), file.Name(), err
}
