package chat

import (
	"bytes"
	"errors"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/respawn/respawn/internal/client/display"
)

// console is a line editor that output can be written above.
type console struct {
	terminal *term.Terminal
	// savedState is the state of the terminal before it was made raw.
	savedState *term.State
	// interrupts gets a value at each Ctrl-C.
	interrupts chan struct{}

	mu    sync.Mutex
	width int
	// partial is the start of a line, which is shown once it ends or fills the screen's width.
	partial []byte
}

func openConsole(screen display.Screen) (*console, error) {
	savedState, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	c := &console{savedState: savedState, interrupts: make(chan struct{}, 1), width: screen.Width}
	c.terminal = term.NewTerminal(stdio{interrupts: c.interrupts}, "")
	c.terminal.AutoCompleteCallback = c.complete
	c.terminal.SetBracketedPasteMode(true)
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	c.resize()
	go func() {
		for range resized {
			c.resize()
		}
	}()
	return c, nil
}

func (c *console) resize() {
	c.mu.Lock()
	defer c.mu.Unlock()
	width, height, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil || width <= 0 {
		return
	}
	c.width = width
	_ = c.terminal.SetSize(width, height) // If this redraw fails, the next line is still drawn at the new size.
}

func (c *console) close() {
	c.setPrompt("")
	c.terminal.SetBracketedPasteMode(false)
	_ = term.Restore(int(os.Stdin.Fd()), c.savedState) // If this fails, there is nothing else to try.
}

func (c *console) setPrompt(prompt string) {
	c.terminal.SetPrompt(prompt)
	_, _ = c.terminal.Write(nil) // An empty write redraws the prompt.
}

// Write shows whole lines, since the line being typed is redrawn below each.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.partial = append(c.partial, p...)
	end := bytes.LastIndexByte(c.partial, '\n') + 1
	lastLine := string(c.partial[end:])
	if ansi.StringWidth(lastLine) >= c.width {
		wrapped := ansi.Wrap(lastLine, c.width-1, "")
		c.partial = append(c.partial[:end], wrapped...)
		end = bytes.LastIndexByte(c.partial, '\n') + 1
	}
	if end == 0 {
		return len(p), nil
	}
	_, err := c.terminal.Write(c.partial[:end])
	c.partial = c.partial[end:]
	return len(p), err
}

// lines returns what is entered. A paste of several lines is one message, sent at the next Enter.
func (c *console) lines() <-chan string {
	entered := make(chan string)
	go func() {
		defer close(entered)
		pasted := ""
		for {
			line, err := c.terminal.ReadLine()
			switch {
			case errors.Is(err, term.ErrPasteIndicator):
				pasted += line + "\n"
			case err != nil:
				return
			default:
				entered <- strings.TrimSpace(pasted + line)
				pasted = ""
			}
		}
	}()
	return entered
}

// complete finishes a command at Tab, or lists those that it could be.
func (c *console) complete(line string, _ int, key rune) (newLine string, cursor int, handled bool) {
	if key != '\t' || !strings.HasPrefix(line, "/") {
		return "", 0, false
	}
	var matches []string
	for _, command := range commands {
		if strings.HasPrefix("/"+command.Name, line) {
			matches = append(matches, "/"+command.Name)
		}
	}
	if len(matches) == 1 {
		completed := matches[0] + " "
		return completed, len(completed), true
	}
	if len(matches) > 1 {
		list := strings.Join(matches, "  ") + "\n"
		_, _ = c.terminal.Write([]byte(list)) // There is nowhere to report a failure to write.
	}
	return line, len(line), true
}

// stdio is standard input and output as the line editor gets them. The line editor would take Ctrl-C for the end
// of input, so that key is reported as an interrupt and replaced by Ctrl-U, which clears the line.
type stdio struct {
	interrupts chan<- struct{}
}

const (
	ctrlC = 3
	ctrlU = 21
)

func (s stdio) Read(p []byte) (int, error) {
	n, err := os.Stdin.Read(p)
	for i, key := range p[:n] {
		if key == ctrlC {
			p[i] = ctrlU
			select {
			case s.interrupts <- struct{}{}:
			default:
			}
		}
	}
	return n, err
}

func (stdio) Write(p []byte) (int, error) { return os.Stdout.Write(p) }
