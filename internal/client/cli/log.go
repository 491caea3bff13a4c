package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/transcript"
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
			return a.showText("thread", false, func(w io.Writer) error { return client.WriteEditable(ctx, w, ref, nil) })
		case a.json && !*follow:
			return a.logAsJSON(ctx, client, ref)
		}
		thread := display.Thread{Words: a.out, Deeds: a.out, Prompts: true, Thoughts: *thoughts, Output: true}
		t := transcriber{app: a, thread: thread}
		printed, err := t.past(ctx, client, ref)
		if err != nil || !*follow {
			return err
		}
		return t.follow(ctx, client, ref, printed+1)
	})
	return command
}

// logAsJSON prints a list of turns. It sets them aside until the last has arrived, since after a
// failure the error must be the one JSON value that is printed.
func (a *app) logAsJSON(ctx context.Context, client *starter.Client, ref sandbox.Ref) error {
	var items transcript.Scratch
	defer items.Close()
	separator := ""
	err := client.EachTurn(ctx, ref, func(turn sandbox.Turn) error {
		// As the one item of a list, a turn is indented as it is in the whole.
		var list bytes.Buffer
		if err := display.JSON(&list, []sandbox.Turn{turn}, "  "); err != nil {
			return err
		}
		item := bytes.TrimSuffix(bytes.TrimPrefix(list.Bytes(), []byte("[")), []byte("\n]\n"))
		if _, err := io.WriteString(&items, separator); err != nil {
			return err
		}
		separator = ","
		_, err := items.Write(item)
		return err
	})
	if err != nil {
		return err
	}
	if items.Size() == 0 {
		return display.JSON(a.out, []sandbox.Turn{}, "  ")
	}
	_, err = io.Copy(a.out, io.MultiReader(strings.NewReader("["), items.Reader(), strings.NewReader("\n]\n")))
	return err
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

// past prints each recorded turn as it arrives, and returns how many there were.
func (t *transcriber) past(ctx context.Context, client *starter.Client, ref sandbox.Ref) (int, error) {
	printed := 0
	err := client.EachTurn(ctx, ref, func(turn sandbox.Turn) error {
		for i, event := range turn.Events {
			t.event(turn, i == 0, event)
		}
		printed++
		return nil
	})
	return printed, err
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

func (t *transcriber) follow(ctx context.Context, client *starter.Client, ref sandbox.Ref, first int) error {
	for n := first; ; n++ {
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
