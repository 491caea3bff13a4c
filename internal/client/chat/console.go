package chat

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/respawn/respawn/internal/client/display"
)

// console is the terminal: an [editor] at the bottom, and output above it, in the terminal's own scrollback.
//
// It draws the editor itself. Bubble Tea's renderer loses the cursor after each print, garbles one that is taller than
// the screen, and leaves rows behind when the terminal narrows.
type console struct {
	// inputs is closed when the terminal has gone.
	inputs chan input
	// savedState is the state of the terminal before it was made raw.
	savedState *term.State

	mu     sync.Mutex
	editor *editor
	// drawn is the editor as it is on the screen.
	drawn frame
	// partial is the start of a line, which is shown once it ends or fills the screen's width.
	partial string
	closed  bool
}

func openConsole(ctx context.Context, history []string) (*console, error) {
	savedState, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	c := &console{inputs: make(chan input), savedState: savedState, editor: newEditor(history)}
	c.send(ansi.SetModeBracketedPaste)

	events := make(chan uv.Event)
	go func() {
		defer close(events)
		reader := uv.NewTerminalReader(keyboard{os.Stdin}, os.Getenv("TERM"))
		_ = reader.StreamEvents(ctx, events) // For whatever reason the input ends, so does the chat.
	}()
	go c.handleEvents(ctx, events)
	go c.redrawOnResize(ctx)
	return c, nil
}

func (c *console) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.send(c.drawn.erase(c.width()) + ansi.ResetModeBracketedPaste)
	c.closed = true
	_ = term.Restore(int(os.Stdin.Fd()), c.savedState) // If this fails, there is nothing else to try.
}

func (c *console) handleEvents(ctx context.Context, events <-chan uv.Event) {
	defer close(c.inputs)
	for event := range events {
		c.mu.Lock()
		inputs := c.editor.handle(event)
		c.redraw("")
		c.mu.Unlock()
		for _, entered := range inputs {
			select {
			case c.inputs <- entered:
			case <-ctx.Done():
			}
		}
	}
}

func (c *console) redrawOnResize(ctx context.Context) {
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	for {
		select {
		case <-resized:
			c.mu.Lock()
			c.redraw("")
			c.mu.Unlock()
		case <-ctx.Done():
			return
		}
	}
}

func (c *console) setPrompt(prompt string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.editor.prompt = prompt
	c.redraw("")
}

func (c *console) clearScreen() {
	c.mu.Lock()
	defer c.mu.Unlock()
	// The cursor goes to the second row, since tmux takes an erase from the first for another screenful to keep.
	c.redraw(ansi.EraseEntireScreen + ansi.CursorHomePosition + "\n")
}

// printLines shows whole lines at once.
func (c *console) printLines(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.redraw(text + "\n")
}

// Write shows text that comes in pieces. It shows only whole rows, since the editor is drawn below them.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var rows string
	rows, c.partial = cutFinishedRows(c.partial+string(p), c.width())
	if rows != "" {
		c.redraw(rows)
	}
	return len(p), nil
}

// cutFinishedRows cuts a text before its last row, which may go on. It leaves a line that has ended for the terminal
// to wrap, so that the line is copied whole and follows a resize.
func cutFinishedRows(text string, width int) (rows, rest string) {
	end := strings.LastIndexByte(text, '\n') + 1
	// Wrapping drops a space at the end of a full row, but the next piece needs it before its first word.
	words := strings.TrimRight(text[end:], " ")
	if ansi.StringWidth(words) > width {
		text = text[:end] + ansi.Wrap(display.ExpandTabs(words), width, "") + text[end+len(words):]
		end = strings.LastIndexByte(text, '\n') + 1
	}
	return text[:end], text[end:]
}

// redraw writes whole lines in the editor's place, and the editor below them. The caller holds mu.
func (c *console) redraw(lines string) {
	columns, rows := c.size()
	erase := c.drawn.erase(columns)
	c.drawn = c.editor.frame(columns, rows)
	c.send(erase + lines + c.drawn.draw())
}

// send drops a write error, since there is nowhere left to report one.
func (c *console) send(text string) {
	if !c.closed {
		_, _ = os.Stdout.WriteString(strings.ReplaceAll(text, "\n", "\r\n"))
	}
}

// size asks the terminal each time, since output may come between a resize and its signal.
func (c *console) size() (columns, rows int) {
	columns, rows, _ = term.GetSize(int(os.Stdout.Fd())) // One that does not say gets the classic size.
	return cmp.Or(columns, 80), cmp.Or(rows, 24)
}

func (c *console) width() int {
	columns, _ := c.size()
	return columns
}
