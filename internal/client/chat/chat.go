// Package chat is an interactive thread in a terminal. It is the part of the client behind respawn chat.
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

// chat runs one task at a time, in a goroutine of its own. Only [chat.loop] may change the fields, so a task that
// needs a change asks for it with [chat.runOnLoop].
type chat struct {
	thread  slash.Thread
	console *console
	screen  display.Screen

	// queue has the lines that have been typed and not yet run.
	queue []string
	// task is nil when nothing is running.
	task *task
	// unconfirmedCommand is a command that the next line confirms or declines.
	unconfirmedCommand string
	// callbacks carries functions from tasks to the loop.
	callbacks chan func()
}

// task is a prompt or a command that is running.
type task struct {
	// requestID is set once a prompt has been admitted.
	requestID string
	// turnIsLive says that the agent is working on the prompt.
	turnIsLive bool
}

// Run chats until the user leaves. A turn that is live at that time goes on.
func Run(ctx context.Context, client *starter.Client, ref sandbox.Ref, screen display.Screen) error {
	console, err := openConsole(screen)
	if err != nil {
		return err
	}
	defer console.close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	screen.Writer = console
	c := &chat{
		thread:    slash.Thread{Client: client, Ref: ref},
		console:   console,
		screen:    screen,
		callbacks: make(chan func()),
	}
	if err := c.greet(ctx); err != nil {
		return err
	}
	c.loop(ctx)
	return nil
}

// greet says where the user is, and follows the conversation's live turn if it has one.
func (c *chat) greet(ctx context.Context) error {
	ref := c.thread.Ref
	box, err := c.thread.Client.Status(ctx, ref.Sandbox)
	if err != nil {
		return err
	}
	conversation, exists := box.Conversation(ref.Name())
	if !exists && box.Operation == nil { // An operation that is running may be about to make the conversation.
		return sandbox.CodeNotFound.Errorf("there is no conversation %q; start it with: respawn new %[1]s", ref)
	}
	greeting := fmt.Sprintf("%s has %d turns, and its sandbox is %s. /help lists the commands.",
		ref, conversation.Turns, box.State)
	c.say(display.Dim, greeting)
	c.console.setPrompt(ref.String() + "> ")
	if conversation.Live {
		c.startTask(ctx, func() error { return c.followTurn(ctx, ref, conversation.Turns+1) })
		c.task.turnIsLive = true
	}
	return nil
}

func (c *chat) loop(ctx context.Context) {
	lines := c.console.lines()
	for {
		select {
		case line, ok := <-lines:
			if !ok || line == "/exit" || line == "/quit" {
				c.reportUnfinished()
				return
			}
			c.handleLine(ctx, line)
		case <-c.console.interrupts:
			c.handleInterrupt(ctx)
		case callback := <-c.callbacks:
			callback()
		case <-ctx.Done():
			return
		}
		c.startNextTask(ctx)
	}
}

// runOnLoop hands a function from a task to the loop, which runs it.
func (c *chat) runOnLoop(ctx context.Context, callback func()) {
	select {
	case c.callbacks <- callback:
	case <-ctx.Done():
	}
}

func (c *chat) say(style display.Style, text string) {
	c.screen.Printf("%s\n", c.screen.Paint(style, display.Safe(text)))
}

func (c *chat) reportUnfinished() {
	if c.task != nil {
		c.say(display.Dim, "What is running goes on; see: respawn log "+c.thread.Ref.String()+" --follow")
	}
	for _, line := range c.queue {
		c.say(display.Yellow, "Not sent: "+line)
	}
}

func (c *chat) handleLine(ctx context.Context, line string) {
	if c.unconfirmedCommand != "" {
		c.handleConfirmation(line)
		return
	}
	if line == "" {
		return
	}
	command, _, isCommand := slash.Parse(line)
	switch {
	case line == "/help":
		c.screen.Printf("%s", help())
	case command.Warning != "":
		c.unconfirmedCommand = line
		c.say(display.Yellow, command.Warning+" Go ahead? [y/N]")
	case !isCommand && c.canSteer():
		c.steer(ctx, line)
	default:
		c.queue = append(c.queue, line)
		if c.task != nil {
			c.say(display.Dim, "Kept for when this is done.")
		}
	}
}

func (c *chat) handleConfirmation(answer string) {
	if strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes") {
		c.queue = append(c.queue, c.unconfirmedCommand)
	} else {
		c.say(display.Dim, "Nothing was changed.")
	}
	c.unconfirmedCommand = ""
}

// canSteer reports whether a message can go into a live turn without overtaking a line that was typed before it.
func (c *chat) canSteer() bool {
	return c.task != nil && c.task.turnIsLive && len(c.queue) == 0
}

// steer puts a message into the live turn. If the turn does not take it, chat queues it as a prompt of its own, so
// that the reply is shown.
func (c *chat) steer(ctx context.Context, line string) {
	steered, err := c.thread.Client.Steer(ctx, c.thread.Ref, line, starter.OnlyIntoTurn())
	switch {
	case err != nil:
		c.say(display.Red, err.Error())
	case steered.Delivery != starter.IntoTurn:
		c.queue = append(c.queue, line)
		c.say(display.Dim, "The agent takes no message during a turn, so it gets this next.")
	}
}

func (c *chat) handleInterrupt(ctx context.Context) {
	canCancel := c.task != nil && (c.task.requestID != "" || c.task.turnIsLive)
	if !canCancel {
		c.say(display.Dim, "Ctrl-D leaves.")
		return
	}
	if _, err := c.thread.Client.Cancel(ctx, c.thread.Ref, c.task.requestID, starter.Detach()); err != nil {
		c.say(display.Red, err.Error())
	}
}

// startNextTask starts the first line of the queue, if nothing is running.
func (c *chat) startNextTask(ctx context.Context) {
	if c.task != nil || len(c.queue) == 0 {
		return
	}
	line := c.queue[0]
	c.queue = c.queue[1:]
	thread := c.thread // The task works on a copy, since the field belongs to the loop.
	if command, args, isCommand := slash.Parse(line); isCommand {
		c.startTask(ctx, func() error { return c.runCommand(ctx, thread, command, args) })
	} else {
		c.startTask(ctx, func() error { return c.runPrompt(ctx, thread, line) })
	}
}

func (c *chat) startTask(ctx context.Context, run func() error) {
	c.task = &task{}
	go func() {
		if err := run(); err != nil && ctx.Err() == nil {
			c.say(display.Red, err.Error())
		}
		c.runOnLoop(ctx, func() { c.task = nil })
	}()
}

func (c *chat) followTurn(ctx context.Context, ref sandbox.Ref, turn int) error {
	printer := display.EventPrinter{Messages: c.screen, Activity: c.screen, ShowPrompts: true}
	return c.thread.Client.Events(ctx, ref, turn, func(event sandbox.Event) error {
		printer.Show(event)
		return nil
	})
}

func (c *chat) runCommand(ctx context.Context, thread slash.Thread, command slash.Command, args []string) error {
	message, err := command.Run(ctx, &thread, args, c.progressObserver())
	if err != nil {
		return err
	}
	c.say(display.Dim, message)
	c.runOnLoop(ctx, func() { c.thread = thread })
	c.console.setPrompt(thread.Ref.String() + "> ")
	return nil
}

func (c *chat) runPrompt(ctx context.Context, thread slash.Thread, text string) error {
	printer := display.EventPrinter{Messages: c.screen, Activity: c.screen}
	observer := c.progressObserver()
	observer.Admitted = func(ticket starter.Ticket) {
		c.runOnLoop(ctx, func() { c.task.requestID = ticket.RequestID })
	}
	observer.Event = func(event sandbox.Event) {
		if event.Kind == sandbox.EventPrompt {
			c.runOnLoop(ctx, func() { c.task.turnIsLive = true })
		}
		if event.Kind == sandbox.EventEnd {
			c.runOnLoop(ctx, func() { c.task.turnIsLive = false })
		}
		printer.Show(event)
	}
	reply, err := thread.Client.Prompt(ctx, thread.Ref, text, starter.Observe(observer))
	c.screen.Notices(reply.Notices)
	return err
}

// progressObserver shows steps as plain lines, since the only line that can be redrawn is the one being typed.
func (c *chat) progressObserver() starter.Observer {
	return starter.Observer{
		Setup: &display.Lines{Each: func(line string) { c.say(display.Dim, "  │ "+line) }},
		Step: func(step starter.Step) {
			if !step.Ended && step.Detail == "" && !display.IsRoutineStep(step.Label) {
				c.say(display.Dim, step.Label)
			}
		},
	}
}

// commands are the slash commands of every thread, followed by those that only chat has.
var commands = slices.Concat(slash.Commands, []slash.Command{
	{Name: "help", Description: "Show this list"},
	{Name: "exit", Description: "Leave"},
})

func help() string {
	var text strings.Builder
	for _, command := range commands {
		fmt.Fprintf(&text, "  %-22s%s\n", "/"+command.Name+" "+command.Arguments, command.Description)
	}
	return text.String() + "What you type during a turn steers it. Ctrl-C cancels the turn, and Ctrl-D leaves.\n"
}
