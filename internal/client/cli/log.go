package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (a *app) log() *cobra.Command {
	command := &cobra.Command{
		Use:     "log CONV",
		Aliases: []string{"logs"},
		Short:   "Show a transcript, or the output of setup",
		Long: "Show a conversation's prompts and their files, replies, tool calls, plans and token use. With\n" +
			"--follow and --json, each event is a line of JSON.\n\n" +
			"--setup shows the output of install.sh and setup.sh, and then the newest 4 MiB of what the\n" +
			"servers that setup.sh left running have printed. With --follow that goes on until the sandbox\n" +
			"stops. It wakes no sandbox.",
		Example:           "  respawn log web --follow\n  respawn log web --setup --follow",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeArgs(conversationNames),
	}
	follow := command.Flags().BoolP("follow", "f", false, "go on with live and later turns, or with --setup, output")
	thoughts := command.Flags().Bool("thoughts", false, "show the agent's reasoning")
	setup := command.Flags().Bool("setup", false, "show the output of install.sh, setup.sh and its servers")
	editable := command.Flags().Bool("editable", false, "print the form that fork --from-file reads")
	command.MarkFlagsMutuallyExclusive("setup", "editable")
	command.MarkFlagsMutuallyExclusive("follow", "editable")
	command.RunE = withRef(func(ctx context.Context, client *starter.Client, ref sandbox.Ref, _ []string) error {
		switch {
		case *setup && *follow:
			return a.followSetupLog(ctx, client, ref.Sandbox)
		case *setup:
			return a.showSetupLog(ctx, client, ref.Sandbox)
		case *editable:
			return a.showExactText("thread", func(w io.Writer) error { return client.WriteEditable(ctx, w, ref, nil) })
		case a.json && !*follow:
			return a.logAsJSON(ctx, client, ref)
		}
		printer := a.newLogPrinter(*thoughts)
		printed, err := printer.printRecorded(ctx, client, ref)
		if err != nil || !*follow {
			return err
		}
		return printer.follow(ctx, client, ref, printed+1)
	})
	return command
}

// These stand around the items of a list that is indented as JSON.
const (
	listStart = "["
	listEnd   = "\n]\n"
)

// logAsJSON prints a list of turns. It sets them aside until the last has arrived, since after a
// failure the error must be the one JSON value that is printed.
func (a *app) logAsJSON(ctx context.Context, client *starter.Client, ref sandbox.Ref) error {
	var items transcript.Scratch
	defer items.Close()
	separator := ""
	err := client.EachTurn(ctx, ref, func(turn sandbox.Turn) error {
		item, err := encodeListItem(turn)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(&items, separator); err != nil {
			return err
		}
		separator = ","
		_, err = items.Write(item)
		return err
	})
	if err != nil {
		return err
	}
	if items.Size() == 0 {
		return display.JSON(a.stdout, []sandbox.Turn{}, "  ")
	}
	list := io.MultiReader(strings.NewReader(listStart), items.Reader(), strings.NewReader(listEnd))
	_, err = io.Copy(a.stdout, list)
	return err
}

// encodeListItem returns a turn as JSON, indented as it is in a list. It encodes a list of one and drops the brackets.
func encodeListItem(turn sandbox.Turn) ([]byte, error) {
	var list bytes.Buffer
	if err := display.JSON(&list, []sandbox.Turn{turn}, "  "); err != nil {
		return nil, err
	}
	item := bytes.TrimPrefix(list.Bytes(), []byte(listStart))
	return bytes.TrimSuffix(item, []byte(listEnd)), nil
}

// logPrinter prints a conversation event by event: for a person or, with --json, as a line of JSON each.
type logPrinter struct {
	*app
	events display.EventPrinter
}

// eventLine is an event as log --follow --json prints it.
type eventLine struct {
	Turn int `json:"turn"`
	sandbox.Event
}

func (a *app) newLogPrinter(showThoughts bool) *logPrinter {
	return &logPrinter{
		app: a,
		events: display.EventPrinter{
			Messages:       a.stdout,
			Activity:       a.stdout,
			ShowPrompts:    true,
			ShowThoughts:   showThoughts,
			ShowToolOutput: true,
		},
	}
}

// printRecorded prints each recorded turn as it arrives, and returns how many there were.
func (p *logPrinter) printRecorded(ctx context.Context, client *starter.Client, ref sandbox.Ref) (int, error) {
	printed := 0
	err := client.EachTurn(ctx, ref, func(turn sandbox.Turn) error {
		for i, event := range turn.Events {
			p.printEvent(turn, event, i == 0)
		}
		printed++
		return nil
	})
	return printed, err
}

// follow prints firstTurn and each turn after it as they happen, until Ctrl-C.
func (p *logPrinter) follow(ctx context.Context, client *starter.Client, ref sandbox.Ref, firstTurn int) error {
	for number := firstTurn; ; number++ {
		err := client.Events(ctx, ref, number, func(event sandbox.Event) error {
			p.printEvent(sandbox.Turn{Turn: number}, event, event.Seq == 1)
			return nil
		})
		if ctx.Err() != nil {
			p.events.EndLine()
			return nil //nolint:nilerr // Ctrl-C is the normal way to end it.
		}
		if err != nil {
			return err
		}
	}
}

func (p *logPrinter) printEvent(turn sandbox.Turn, event sandbox.Event, startsTurn bool) {
	if p.json {
		// If the reader has left, the write itself ends the program with SIGPIPE.
		_ = display.JSON(p.stdout, eventLine{Turn: turn.Turn, Event: event}, "")
		return
	}
	if startsTurn {
		p.printHeading(turn)
	}
	p.events.Show(event)
	for _, file := range event.Files {
		p.stdout.Printf("%s\n", p.stdout.Paint(display.Bold, "+ "+display.SafeLine(file.String())))
	}
}

func (p *logPrinter) printHeading(turn sandbox.Turn) {
	if turn.Turn > 1 {
		p.stdout.Printf("\n")
	}
	heading := fmt.Sprintf("── turn %d", turn.Turn)
	if turn.Memory != "" {
		heading += fmt.Sprintf(", %s, memory %s", turn.StartedAt.Local().Format(time.DateTime), turn.Memory)
	}
	p.stdout.Printf("%s\n", p.stdout.Paint(display.Dim, heading))
}
