package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/respawn/respawn/internal/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) log() *cobra.Command {
	command := &cobra.Command{
		Use: "log CONV", Aliases: []string{"logs"}, Short: "Show a transcript, or the output of setup",
		Long:    "Show a conversation's prompts, replies, tool calls, plans and token use. With --follow and\n--json, each event is a line of JSON.",
		Example: "  respawn log web --follow\n  respawn log web --setup",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: completeFirst(conversationNames),
	}
	follow := command.Flags().BoolP("follow", "f", false, "go on with live and later turns")
	thoughts := command.Flags().Bool("thoughts", false, "show the agent's reasoning")
	setup := command.Flags().Bool("setup", false, "show the output of setup.sh")
	editable := command.Flags().Bool("editable", false, "print the form that fork --from-file reads")
	command.MarkFlagsMutuallyExclusive("setup", "editable")
	command.MarkFlagsMutuallyExclusive("follow", "editable")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		switch {
		case *setup:
			return a.showText("output", true, func(w io.Writer) error { return client.SetupLog(ctx, w, ref.Sandbox) })
		case *editable:
			return a.showText("thread", false, func(w io.Writer) error {
				text, err := client.Editable(ctx, ref, nil)
				_, _ = io.WriteString(w, text)
				return err
			})
		}
		turns, err := client.Log(ctx, ref)
		if err != nil {
			return err
		}
		t := transcriber{app: a, thread: display.Thread{Words: a.out, Deeds: a.out, Prompts: true, Thoughts: *thoughts, Output: true}}
		if *follow {
			return t.follow(ctx, client, ref, turns)
		}
		return show(a, turns, func() { t.past(turns) })
	})
	return command
}

// showText prints what write writes. Text that another program may need byte for byte is made safe only for a terminal.
func (a *app) showText(field string, alwaysSafe bool, write func(io.Writer) error) error {
	switch {
	case a.json:
		var text strings.Builder
		if err := write(&text); err != nil {
			return err
		}
		return display.JSON(a.out, map[string]string{field: text.String()}, "  ")
	case !alwaysSafe && !term.IsTerminal(int(os.Stdout.Fd())):
		return write(a.out)
	}
	lines := &display.Lines{Each: func(line string) { a.out.Printf("%s\n", line) }}
	defer lines.Flush()
	return write(lines)
}

type transcriber struct {
	*app
	thread display.Thread
}

func (t *transcriber) heading(turn sandbox.Turn) {
	if turn.Turn > 1 {
		t.out.Printf("\n")
	}
	heading := fmt.Sprintf("── turn %d", turn.Turn)
	if turn.Memory != "" {
		heading += fmt.Sprintf(", %s, memory %s", turn.StartedAt.Local().Format(time.DateTime), turn.Memory)
	}
	t.out.Printf("%s\n", t.out.Paint(display.Dim, heading))
}

func (t *transcriber) past(turns []sandbox.Turn) {
	for _, turn := range turns {
		for i, event := range turn.Events {
			t.event(turn, i == 0, event)
		}
	}
}

func (t *transcriber) event(turn sandbox.Turn, first bool, event sandbox.Event) {
	if t.json {
		_ = display.JSON(t.out, struct { // a reader that has left ends the program
			Turn int `json:"turn"`
			sandbox.Event
		}{turn.Turn, event}, "")
		return
	}
	if first {
		t.heading(turn)
	}
	t.thread.Show(event)
}

func (t *transcriber) follow(ctx context.Context, client *starter.Client, ref sandbox.Ref, past []sandbox.Turn) error {
	t.past(past)
	for n := len(past) + 1; ; n++ {
		err := client.Events(ctx, ref, n, func(event sandbox.Event) error {
			t.event(sandbox.Turn{Turn: n}, event.Seq == 1, event)
			return nil
		})
		if ctx.Err() != nil {
			t.thread.EndLine()
			return nil //nolint:nilerr // Ctrl-C is how it ends
		}
		if err != nil {
			return err
		}
	}
}
