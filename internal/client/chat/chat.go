// Package chat is an interactive thread in a terminal.
package chat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/client/slash"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// chat runs one task at a time. Its fields belong to the loop in [Run].
type chat struct {
	thread  slash.Thread
	console *console
	screen  display.Screen

	// waiting is what has been typed and not yet run.
	waiting []string
	task    *task
	// asked is a command that the next line confirms or declines.
	asked string
	// events carries work from tasks back to the loop.
	events chan func()
}

// task is a prompt or a command that is running.
type task struct {
	// prompt is the request id of a prompt that has been admitted, and live says that the agent has it.
	prompt string
	live   bool
}

// Run talks until the user leaves. A turn that is live then goes on.
func Run(ctx context.Context, client *starter.Client, ref sandbox.Ref, screen display.Screen) error {
	console, err := openConsole(screen)
	if err != nil {
		return err
	}
	defer console.close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	screen.Writer = console
	c := &chat{thread: slash.Thread{Client: client, Ref: ref}, console: console, screen: screen, events: make(chan func())}
	if err := c.greet(ctx); err != nil {
		return err
	}
	for typed := console.lines(); ; c.advance(ctx) {
		select {
		case line, more := <-typed:
			if !more || line == "/exit" || line == "/quit" {
				c.leave()
				return nil
			}
			c.hear(ctx, line)
		case <-console.interrupts:
			c.interrupt(ctx)
		case event := <-c.events:
			event()
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *chat) say(style display.Style, text string) {
	c.screen.Printf("%s\n", c.screen.Paint(style, display.Safe(text)))
}

// later has the loop run f.
func (c *chat) later(ctx context.Context, f func()) {
	select {
	case c.events <- f:
	case <-ctx.Done():
	}
}

func (c *chat) greet(ctx context.Context) error {
	ref := c.thread.Ref
	box, err := c.thread.Client.Status(ctx, ref.Sandbox)
	conversation, exists := box.Conversation(ref.Name())
	if err == nil && !exists && box.Operation == nil {
		err = sandbox.CodeNotFound.Errorf("there is no conversation %q; start it with: respawn new %[1]s", ref)
	}
	if err != nil {
		return err
	}
	c.say(display.Dim, fmt.Sprintf("%s has %d turns, and its sandbox is %s. /help lists the commands.", ref, conversation.Turns, box.State))
	c.console.setPrompt(ref.String() + "> ")
	if conversation.Live {
		c.start(ctx, func() error {
			return c.thread.Client.Events(ctx, ref, conversation.Turns+1, c.printer(true))
		})
		c.task.live = true
	}
	return nil
}

func (c *chat) leave() {
	if c.task != nil {
		c.say(display.Dim, "What is running goes on; see: respawn log "+c.thread.Ref.String()+" --follow")
	}
	for _, line := range c.waiting {
		c.say(display.Yellow, "Not sent: "+line)
	}
}

func (c *chat) hear(ctx context.Context, line string) {
	command, _, isCommand := slash.Parse(line)
	asked := c.asked
	switch c.asked = ""; {
	case asked != "" && (strings.EqualFold(line, "y") || strings.EqualFold(line, "yes")):
		c.waiting = append(c.waiting, asked)
	case asked != "":
		c.say(display.Dim, "Nothing was changed.")
	case line == "":
	case line == "/help":
		c.screen.Printf("%s", help())
	case command.Loss != "":
		c.asked = line
		c.say(display.Yellow, command.Loss+" Go ahead? [y/N]")
	case !isCommand && c.task != nil && c.task.live && len(c.waiting) == 0:
		c.steer(ctx, line)
	default:
		if c.waiting = append(c.waiting, line); c.task != nil {
			c.say(display.Dim, "Kept for when this is done.")
		}
	}
}

// steer sends a message that the live turn does not take as the next prompt, so that its reply is shown.
func (c *chat) steer(ctx context.Context, line string) {
	steered, err := c.thread.Client.Steer(ctx, c.thread.Ref, line, starter.OnlyIntoTurn())
	switch {
	case err != nil:
		c.say(display.Red, err.Error())
	case steered.Delivery != starter.IntoTurn:
		c.waiting = append(c.waiting, line)
		c.say(display.Dim, "The agent takes no message during a turn, so it gets this next.")
	}
}

func (c *chat) interrupt(ctx context.Context) {
	if c.task == nil || (c.task.prompt == "" && !c.task.live) {
		c.say(display.Dim, "Ctrl-D leaves.")
		return
	}
	if _, err := c.thread.Client.Cancel(ctx, c.thread.Ref, c.task.prompt, starter.Detach()); err != nil {
		c.say(display.Red, err.Error())
	}
}

// advance starts what was typed first, if nothing is running.
func (c *chat) advance(ctx context.Context) {
	if c.task != nil || len(c.waiting) == 0 {
		return
	}
	line, thread := c.waiting[0], c.thread
	c.waiting = c.waiting[1:]
	command, args, isCommand := slash.Parse(line)
	if !isCommand {
		c.start(ctx, func() error { return c.prompt(ctx, thread, line) })
		return
	}
	c.start(ctx, func() error {
		said, err := command.Run(ctx, &thread, args, c.progress())
		if err == nil {
			c.say(display.Dim, said)
			c.later(ctx, func() { c.thread = thread })
			c.console.setPrompt(thread.Ref.String() + "> ")
		}
		return err
	})
}

func (c *chat) start(ctx context.Context, run func() error) {
	c.task = &task{}
	go func() {
		if err := run(); err != nil && ctx.Err() == nil {
			c.say(display.Red, err.Error())
		}
		c.later(ctx, func() { c.task = nil })
	}()
}

// progress shows steps as plain lines, since the line being typed is the one that changes.
func (c *chat) progress() starter.Observer {
	return starter.Observer{
		Setup: &display.Lines{Each: func(line string) { c.say(display.Dim, "  │ "+line) }},
		Step: func(step starter.Step) {
			if !step.Ended && step.Detail == "" && !display.Routine(step.Label) {
				c.say(display.Dim, step.Label)
			}
		},
	}
}

func (c *chat) printer(prompts bool) func(sandbox.Event) error {
	thread := &display.Thread{Words: c.screen, Deeds: c.screen, Prompts: prompts}
	return func(event sandbox.Event) error {
		thread.Show(event)
		return nil
	}
}

func (c *chat) prompt(ctx context.Context, thread slash.Thread, text string) error {
	observer, show := c.progress(), c.printer(false)
	observer.Admitted = func(ticket starter.Ticket) { c.later(ctx, func() { c.task.prompt = ticket.RequestID }) }
	observer.Event = func(event sandbox.Event) {
		if event.Kind == sandbox.EventPrompt || event.Kind == sandbox.EventEnd {
			c.later(ctx, func() { c.task.live = event.Kind == sandbox.EventPrompt })
		}
		_ = show(event) // it never fails
	}
	reply, err := thread.Client.Prompt(ctx, thread.Ref, text, starter.Observe(observer))
	c.screen.Notices(reply.Notices)
	return err
}

// commands are the thread's and chat's own.
var commands = slices.Concat(slash.Commands, []slash.Command{{Name: "help", Description: "Show this list"}, {Name: "exit", Description: "Leave"}})

func help() string {
	var text strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&text, "  %-22s%s\n", "/"+command.Name+" "+command.Arguments, command.Description)
	}
	return text.String() + "What you type during a turn steers it. Ctrl-C cancels the turn, and Ctrl-D leaves.\n"
}
