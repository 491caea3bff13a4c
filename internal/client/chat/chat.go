// Package chat is an interactive thread in a terminal. It is the part of the client behind respawn chat.
package chat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/client/slash"
	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// chat runs one task at a time, in a goroutine of its own, and beside a turn at most a command that interrupts it. Only
// [chat.loop] may change the fields, so a task that needs a change asks for it with [chat.runOnLoop].
type chat struct {
	thread  slash.Thread
	console *console
	screen  display.Screen

	history history
	moves   moves
	// warnedOfHome says that a failure to read or write those two has been shown.
	warnedOfHome bool

	// queue has the lines that have been typed and not yet run.
	queue []string
	// task is nil when nothing is running.
	task *task
	// interrupting says that a command which began during a turn is still running.
	interrupting bool
	// unconfirmedCommand is a command that the next line confirms or declines.
	unconfirmedCommand string
	// callbacks carries functions from tasks to the loop.
	callbacks chan func()
}

// Options say where a chat begins, and what it uses.
type Options struct {
	Ref sandbox.Ref
	// FollowMoves begins in the conversation that an earlier chat went on in, if a command moved it away from Ref.
	FollowMoves bool
	// Home keeps what one chat leaves for the next.
	Home   home.Dir
	Screen display.Screen
}

// Run chats until the user leaves. A turn that is live at that time goes on.
func Run(ctx context.Context, client *starter.Client, o Options) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	c := &chat{
		thread:    slash.Thread{Client: client, Ref: o.Ref},
		screen:    o.Screen,
		history:   history{home: o.Home},
		callbacks: make(chan func()),
	}
	earlier, historyErr := c.history.load()
	console, err := openConsole(ctx, earlier)
	if err != nil {
		return err
	}
	defer console.close()
	c.console = console
	c.screen.Writer = console
	c.warnOfHome(historyErr)

	if err := c.enter(ctx, o); err != nil {
		return err
	}
	c.loop(ctx)
	return nil
}

func (c *chat) loop(ctx context.Context) {
	for {
		select {
		case entered, ok := <-c.console.inputs:
			if !ok || asksToLeave(entered) {
				c.reportUnfinished()
				return
			}
			c.handleInput(ctx, entered)
		case callback := <-c.callbacks:
			callback()
		case <-ctx.Done():
			return
		}
		c.startInterruption(ctx)
		c.startNextTask(ctx)
	}
}

func asksToLeave(entered input) bool {
	line := strings.TrimSpace(entered.text)
	return entered.kind == inputEnd || line == "/exit" || line == "/quit"
}

// runOnLoop hands a function from a task to the loop, which runs it.
func (c *chat) runOnLoop(ctx context.Context, callback func()) {
	select {
	case c.callbacks <- callback:
	case <-ctx.Done():
	}
}

// say shows whole lines, which never land in the middle of a line of the agent's.
func (c *chat) say(style display.Style, text string) {
	c.console.printLines(c.screen.Paint(style, display.Safe(text)))
}

// warnOfHome reports the first failure to read or write the home. A chat works without it.
func (c *chat) warnOfHome(err error) {
	if err != nil && !c.warnedOfHome {
		c.warnedOfHome = true
		c.say(display.Yellow, "The next chat will not remember this one: "+err.Error())
	}
}

func (c *chat) reportUnfinished() {
	if c.task != nil || c.interrupting {
		c.say(display.Dim, "What is running goes on; see: respawn log "+c.thread.Ref.String()+" --follow")
	}
	c.dropQueue()
}

func (c *chat) dropQueue() {
	c.reportNotSent(c.queue)
	c.queue = nil
}

func (c *chat) reportNotSent(lines []string) {
	for _, line := range lines {
		c.say(display.Yellow, "Not sent: "+line)
	}
}

func (c *chat) handleInput(ctx context.Context, entered input) {
	switch entered.kind {
	case inputMessage:
		c.console.printLines(c.screen.Paint(display.Bold, promptOf(c.thread.Ref)) + display.Safe(entered.shown))
		c.warnOfHome(c.history.typed(entered.text))
		c.handleLine(ctx, strings.TrimSpace(entered.text))
	case inputClearScreen:
		c.console.clearScreen()
	case inputCompletions:
		c.console.printLines(entered.text)
	default:
		c.handleInterrupt(ctx, entered.kind)
	}
}

// handleInterrupt handles Esc and Ctrl-C.
func (c *chat) handleInterrupt(ctx context.Context, kind inputKind) {
	switch {
	case c.unconfirmedCommand != "":
		c.handleConfirmation("no")
	case c.task != nil && c.task.isTurn && !c.task.turnEnded:
		c.task.cancelWanted = true
		c.cancelIfWanted(ctx)
	case len(c.queue) > 0: // There is no turn to cancel, so the user means the one that is about to begin.
		c.dropQueue()
	case kind == inputInterrupt:
		c.say(display.Dim, "Ctrl-D leaves.")
	}
}

func promptOf(ref sandbox.Ref) string { return ref.String() + "> " }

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
		c.console.printLines(help())
	case command.Warning != "":
		c.unconfirmedCommand = line
		c.say(display.Yellow, command.Warning+" Go ahead? [y/N]")
	case command.Interrupts && c.task != nil && c.task.isTurn:
		c.queue = append(c.queue, line)
	case !isCommand && c.canSteer():
		c.steer(ctx, line)
	default:
		c.queue = append(c.queue, line)
		if c.task != nil && !c.task.cancelWanted && !c.task.turnEnded {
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
	return c.turnGoesOn() && len(c.queue) == 0
}

// turnGoesOn reports whether a turn is live, and nothing has begun to end it.
func (c *chat) turnGoesOn() bool {
	return c.task != nil && c.task.turnIsLive && !c.task.cancelWanted && !c.interrupting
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

// cancelIfWanted does nothing for a prompt that has not been admitted, so it is called again once that has.
func (c *chat) cancelIfWanted(ctx context.Context) {
	canCancel := c.task.requestID != "" || c.task.turnIsLive
	if !c.task.cancelWanted || !canCancel {
		return
	}
	if _, err := c.thread.Client.Cancel(ctx, c.thread.Ref, c.task.requestID, starter.Detach()); err != nil {
		c.task.cancelWanted = false
		c.say(display.Red, err.Error())
	}
}

// commands are the slash commands of every thread, followed by those that only chat has.
var commands = slices.Concat(slash.Commands, []slash.Command{
	{Name: "help", Description: "Show this list"},
	{Name: "exit", Description: "Leave"},
})

func help() string {
	const usageWidth = 22
	var text strings.Builder
	for _, command := range commands {
		usage := "/" + command.Name + " " + command.Arguments
		if len(usage) >= usageWidth {
			fmt.Fprintf(&text, "  %s\n", usage)
			usage = ""
		}
		fmt.Fprintf(&text, "  %-*s%s\n", usageWidth, usage, command.Description)
	}
	return text.String() + "What you type during a turn steers it. Esc cancels the turn, and Ctrl-D leaves.\n" +
		"Ctrl-J, or \\ and then Enter, starts a new line. Up and Down go through what you typed before."
}
