package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) prompt() *cobra.Command {
	command := &cobra.Command{
		Use: "prompt CONV TEXT", Short: "Run one turn",
		Long: "Send a prompt and stream the reply. A sandbox that is not running is resumed first.\n" +
			"With - as the text, it is read from standard input. Ctrl-C cancels the turn.",
		Example: "  respawn prompt web \"Why does the build fail?\"\n  git diff | respawn prompt web/review -",
		Args:    cobra.MinimumNArgs(2), ValidArgsFunction: completeFirst(conversationNames),
	}
	o := a.operation(command)
	thoughts := command.Flags().Bool("thoughts", false, "show the agent's reasoning")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, words []string) error {
		text, err := textOf(words)
		if err != nil {
			return err
		}
		return o.turn(ctx, client, ref, text, &display.Thread{Words: a.out, Deeds: a.err, Thoughts: *thoughts})
	})
	return command
}

// textOf reads one byte past the limit, which is enough to be refused.
func textOf(words []string) (string, error) {
	if len(words) != 1 || words[0] != "-" {
		return strings.Join(words, " "), nil
	}
	text, err := io.ReadAll(io.LimitReader(os.Stdin, sandbox.MaxPromptBytes+1))
	return string(text), err
}

func (o *operation) turn(ctx context.Context, client *starter.Client, ref sandbox.Ref, text string, thread *display.Thread) error {
	o.progress.Terse = true
	waiting, observer := context.WithoutCancel(ctx), o.progress.Observer()
	if step := observer.Step; !o.json {
		observer.Event = func(event sandbox.Event) {
			o.progress.Clear()
			thread.Show(event)
		}
		observer.Step = func(news starter.Step) {
			if o.err.Width == 0 || !thread.MidLine() {
				step(news)
			}
		}
	}
	reply, err := client.Prompt(waiting, ref, text, o.options(starter.Observe(observer), starter.CancelOn(ctx.Done()))...)
	thread.EndLine()
	if reply.Turn.Turn == 0 {
		return finish(waiting, o, reply, reply.Notices, err, func() string { return "" })
	}
	_ = o.ended(waiting, reply.Notices, nil)
	o.err.Printf("%s\n", o.err.Paint(display.Dim, fmt.Sprintf("Turn %d of %s, memory %s", reply.Turn.Turn, ref, reply.Memory)))
	return o.showTurn(reply, err)
}

// showTurn keeps the reply of a turn that did not end well, beside the error.
func (o *operation) showTurn(reply starter.Reply, err error) error {
	result := struct {
		starter.Reply
		Failure *sandbox.Error `json:"error,omitempty"`
	}{Reply: reply}
	if err != nil {
		result.Failure = sandbox.Public(err)
		o.complain(err)
		err = exitStatus(exitCode(err))
	}
	return cmp.Or(show(o.app, result, func() {}), err)
}
