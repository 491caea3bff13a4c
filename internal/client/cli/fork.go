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

// forkFlags is the flags of fork, and the branch that is built from them.
type forkFlags struct {
	branch  starter.Branch
	at      int
	drop    []string
	file    string
	edit    bool
	summary bool
}

func (a *app) fork() *cobra.Command {
	command := &cobra.Command{
		Use:   "fork CONV NEWCONV",
		Short: "Branch a conversation from any turn, edited if you like",
		Long: "Make a conversation from the turns of another, which stays as it was. In the same sandbox the two\n" +
			"share their files. A NEWCONV in a sandbox that does not exist makes that sandbox, with the files as\n" +
			"of that turn; in another that does, it brings memory alone.",
		Example: "  respawn fork web web/retry --at 3\n" +
			"  respawn fork web web2 --at 3\n" +
			"  respawn fork web web/lean --drop 1-40\n" +
			"  respawn fork web web/short --summary --edit",
		Args:              cobra.ExactArgs(2),
		ValidArgsFunction: completeArgs(conversationNames, conversationPrefixes),
	}
	flags := addForkFlags(command)
	op := a.newOperation(command)
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, parent sandbox.Ref, rest []string) error {
		ref, err := sandbox.ParseRef(rest[0])
		if err != nil {
			return err
		}
		flags.branch.Parent = parent
		if command.Flags().Changed("at") {
			flags.branch.At = &flags.at
		}
		if err := flags.parseTurns(); err != nil {
			return err
		}
		if err := flags.readFile(); err != nil {
			return err
		}
		return op.runFork(ctx, client, ref, flags)
	})
	return command
}

func addForkFlags(command *cobra.Command) *forkFlags {
	f := &forkFlags{}
	flags := command.Flags()
	flags.IntVar(&f.at, "at", 0, "the last `turn` to keep (default: the newest); 0 keeps the files and no memory")
	flags.StringSliceVar(&f.drop, "drop", nil, "leave out `turns`, such as 3 or 1-40")
	flags.BoolVar(&f.edit, "edit", false, "edit the thread, or the summary, in $EDITOR first")
	flags.StringVar(&f.file, "from-file", "",
		"take the thread, in the form of log --editable, or the summary from a `file`")
	flags.BoolVar(&f.summary, "summary", false, "start from a summary that the agent writes, and nothing else")
	flags.BoolVar(&f.branch.WithSystem, "with-system", false,
		"bring installed packages, and all else outside /workspace, into a new sandbox")
	addAgentFlags(command, &f.branch.Agent, &f.branch.Model)
	command.MarkFlagsMutuallyExclusive("summary", "drop")
	return f
}

// parseTurns checks --at, and puts the turns of --drop into the branch.
func (f *forkFlags) parseTurns() error {
	if f.at < 0 {
		return sandbox.CodeInvalid.Errorf("--at takes a turn, or 0")
	}
	for _, text := range f.drop {
		turns, err := sandbox.ParseRange(text)
		if err != nil {
			return err
		}
		f.branch.Drop = append(f.branch.Drop, turns)
	}
	return nil
}

// readFile puts the text of --from-file into the branch, as its summary or its thread.
func (f *forkFlags) readFile() error {
	if f.file == "" {
		return nil
	}
	text, err := os.ReadFile(f.file)
	if err != nil {
		return sandbox.CodeInvalid.Errorf("%s: %v", f.file, err)
	}
	if f.summary {
		f.branch.Summary = string(text)
		return nil
	}
	f.branch.Thread = string(text)
	if f.edit { // The thread is checked once the user has edited it.
		return nil
	}
	if err := checkThread(text); err != nil {
		return sandbox.CodeInvalid.Errorf("%s: %v", f.file, err)
	}
	return nil
}

func checkThread(text []byte) error {
	drafts, err := transcript.Parse(text)
	if err != nil {
		return err
	}
	if len(drafts) == 0 {
		return sandbox.CodeInvalid.Errorf("the thread has no turn left; for a conversation with none, use: respawn new")
	}
	return nil
}

func (op *operation) runFork(ctx context.Context, client *starter.Client, ref sandbox.Ref, f *forkFlags) error {
	if f.edit || f.summary {
		// The name is checked early, so that nobody edits or pays for a fork that cannot be made. With a request id,
		// the conversation may be the one that an earlier run of this same request made.
		_, err := sandboxOfConversation(ctx, client, ref)
		if err == nil && op.requestID == "" {
			return sandbox.CodeConflict.Errorf("%s exists; choose another name", ref)
		}
	}
	if err := op.fetchForkText(ctx, client, f); err != nil {
		return err
	}
	outcome, editedFile, err := op.editAndFork(ctx, client, ref, f)
	if editedFile != "" {
		if err != nil {
			return fmt.Errorf("%w\nYour edit is kept in %s; go on from it with --from-file", err, editedFile)
		}
		if !op.detach { // A fork that was not waited for may yet fail.
			_ = os.Remove(editedFile) // If this fails, the system clears its temporary files in time.
		}
	}
	return op.reportOutcome(ctx, outcome, err, func() string {
		return ref.String() + " is ready; " + describeMemory(outcome.Made)
	})
}

// fetchForkText gets the summary, or the thread that is to be edited, unless a file has given it.
func (op *operation) fetchForkText(ctx context.Context, client *starter.Client, f *forkFlags) error {
	switch {
	case f.summary && f.branch.Summary == "":
		options := op.options(op.subRequestID("summary"))
		summary, err := client.Summarize(ctx, f.branch.Parent, f.branch.At, options...)
		if err := op.endProgress(ctx, nil, err); err != nil {
			return err
		}
		f.branch.Summary = summary.Text
		f.branch.At = &summary.At
	case !f.summary && f.edit && f.file == "":
		thread, err := client.Editable(ctx, f.branch.Parent, f.branch.At)
		if err != nil {
			return err
		}
		f.branch.Thread = thread
	}
	return nil
}

// editAndFork makes the fork, after the user's edit if there is to be one. Even with an error, it returns the file
// that holds the edit, if there is one.
func (op *operation) editAndFork(
	ctx context.Context, client *starter.Client, ref sandbox.Ref, f *forkFlags,
) (outcome starter.Outcome, editedFile string, err error) {
	if f.edit {
		editedFile, err = f.editBranch(ctx)
		if err != nil {
			return starter.Outcome{}, editedFile, err
		}
	}
	outcome, err = client.Fork(ctx, ref, f.branch, op.options()...)
	return outcome, editedFile, err
}

// editBranch has the user edit the branch's summary or its thread.
func (f *forkFlags) editBranch(ctx context.Context) (editedFile string, err error) {
	if f.summary {
		f.branch.Summary, editedFile, err = editText(ctx, f.branch.Summary)
		return editedFile, err
	}
	f.branch.Thread, editedFile, err = editText(ctx, f.branch.Thread)
	if err != nil {
		return editedFile, err
	}
	return editedFile, checkThread([]byte(f.branch.Thread))
}

// editText returns text as the user's editor left it, and the path of the file that holds it. It returns the path
// with an error too, if the file may hold the user's work.
func editText(ctx context.Context, text string) (edited, path string, err error) {
	file, err := os.CreateTemp("", "respawn-thread-*.txt")
	if err != nil {
		return "", "", err
	}
	path = file.Name()
	_, writeErr := file.WriteString(text)
	closeErr := file.Close()
	if err := errors.Join(writeErr, closeErr); err != nil {
		return "", "", err
	}
	if err := runEditor(ctx, path); err != nil {
		return "", path, err
	}
	saved, err := os.ReadFile(path)
	if err != nil {
		return "", path, err
	}
	if len(bytes.TrimSpace(saved)) == 0 {
		removeErr := os.Remove(path)
		cancelled := sandbox.CodeCancelled.Errorf("the file was left empty, so no fork was made")
		return "", "", errors.Join(cancelled, removeErr)
	}
	return string(saved), path, nil
}

// runEditor runs the user's editor as git does: the variable is a shell line, and the file is an argument to it.
func runEditor(ctx context.Context, path string) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), "vi")
	// Ctrl-C is the editor's to handle, so cancelling the context does not kill it.
	cmd := exec.CommandContext(context.WithoutCancel(ctx), "sh", "-c", editor+` "$@"`, editor, path)
	cmd.Stdin = os.Stdin
	cmd.Stdout = os.Stderr // Standard output is kept for the result.
	cmd.Stderr = os.Stderr
	if err := cmd.Run(); err != nil {
		return sandbox.CodeCancelled.Errorf("the editor %q failed: %v", editor, err)
	}
	return nil
}

// describeMemory says what the agent knows of a conversation that a fork made.
func describeMemory(made *sandbox.Conversation) string {
	if made == nil {
		return ""
	}
	switch made.Memory {
	case sandbox.Fresh:
		return "it has no turns"
	case sandbox.Native:
		return fmt.Sprintf("the agent knows it natively, up to turn %d", made.Turns)
	case sandbox.Unloaded:
		return fmt.Sprintf("the agent will load it natively, up to turn %d", made.Turns)
	case sandbox.Bootstrap:
		return "the agent will get a bootstrap from the transcript, as " + display.SafeLine(made.MemoryReason)
	default:
		return ""
	}
}
