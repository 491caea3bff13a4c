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
	terminal   *term.Terminal
	was        *term.State
	interrupts chan struct{}

	mu    sync.Mutex
	width int
	// partial is the start of a line, which is shown once it ends or fills the screen's width.
	partial []byte
}

func openConsole(screen display.Screen) (*console, error) {
	was, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return nil, err
	}
	c := &console{was: was, interrupts: make(chan struct{}, 1), width: screen.Width}
	c.terminal = term.NewTerminal(keyboard{c}, "")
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
	if width, height, err := term.GetSize(int(os.Stdout.Fd())); err == nil && width > 0 {
		c.width = width
		_ = c.terminal.SetSize(width, height) // the next line is drawn right
	}
}

func (c *console) close() {
	c.setPrompt("")
	c.terminal.SetBracketedPasteMode(false)
	_ = term.Restore(int(os.Stdin.Fd()), c.was) // there is nothing else to try
}

func (c *console) setPrompt(prompt string) {
	c.terminal.SetPrompt(prompt)
	_, _ = c.terminal.Write(nil) // this draws it
}

// Write shows whole lines, since the line being typed is redrawn below each.
func (c *console) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.partial = append(c.partial, p...)
	end := bytes.LastIndexByte(c.partial, '\n') + 1
	if ansi.StringWidth(string(c.partial[end:])) >= c.width {
		c.partial = append(c.partial[:end], ansi.Wrap(string(c.partial[end:]), c.width-1, "")...)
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
		for pasted := ""; ; {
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
func (c *console) complete(line string, _ int, key rune) (string, int, bool) {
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
		return matches[0] + " ", len(matches[0]) + 1, true
	}
	if len(matches) > 1 {
		_, _ = c.terminal.Write([]byte(strings.Join(matches, "  ") + "\n")) // a screen that is gone has nobody to tell
	}
	return line, len(line), true
}

// keyboard takes Ctrl-C out of the input, where the line editor would take it for the end.
type keyboard struct{ *console }

const ctrlC, ctrlU = 3, 21

func (k keyboard) Read(p []byte) (int, error) {
	n, err := os.Stdin.Read(p)
	for i, key := range p[:n] {
		if key == ctrlC {
			p[i] = ctrlU
			select {
			case k.interrupts <- struct{}{}:
			default:
			}
		}
	}
	return n, err
}

func (keyboard) Write(p []byte) (int, error) { return os.Stdout.Write(p) }
