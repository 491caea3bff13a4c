package cli

import (
	"context"
	"io"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/starter"
)

// setupLogLine is a piece of output as log --setup --follow --json prints it.
type setupLogLine struct {
	Output string `json:"output"`
}

func (a *app) showSetupLog(ctx context.Context, client *starter.Client, name string) error {
	return a.showText("output", func(w io.Writer) error {
		return client.ServerLog(ctx, w, name, starter.ServerLogOptions{})
	})
}

// followSetupLog prints the output of setup and of its servers as it comes, until Ctrl-C or the sandbox stops.
func (a *app) followSetupLog(ctx context.Context, client *starter.Client, name string) error {
	output := &display.LiveText{Each: a.printSetupOutput}
	defer output.Flush()
	err := client.ServerLog(ctx, output, name, starter.ServerLogOptions{Follow: true})
	if ctx.Err() != nil {
		return nil // Ctrl-C is the normal way to end it.
	}
	return err
}

func (a *app) printSetupOutput(text string) {
	if a.json {
		// If the reader has left, the write itself ends the program with SIGPIPE.
		_ = display.JSON(a.stdout, setupLogLine{Output: text}, "")
		return
	}
	a.stdout.Printf("%s", text)
}
