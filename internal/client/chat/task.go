package chat

import (
	"context"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/internal/client/slash"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// task is a prompt or a command that is running.
type task struct {
	// isTurn says that the task is a prompt, or follows a turn that was live when chat began.
	isTurn bool
	// requestID is set once a prompt has been admitted.
	requestID string
	// turnIsLive says that the agent is working on the prompt.
	turnIsLive bool
	// turnEnded says that the agent has finished, and that the turn is being recorded.
	turnEnded bool
	// cancelWanted says that the user has asked to cancel the turn.
	cancelWanted bool
}

// startNextTask starts the first line of the queue, if nothing is running.
func (c *chat) startNextTask(ctx context.Context) {
	if c.task != nil || c.interrupting || len(c.queue) == 0 {
		return
	}
	line := c.queue[0]
	c.queue = c.queue[1:]
	thread := c.thread // The task works on a copy, since the field belongs to the loop.
	if command, args, isCommand := slash.Parse(line); isCommand {
		c.startTask(ctx, &task{}, func() error { return c.runCommand(ctx, thread, command, args) })
	} else {
		c.warnOfHome(c.moves.forget(thread.Ref.Name()))
		c.startTask(ctx, &task{isTurn: true}, func() error { return c.runPrompt(ctx, thread, line) })
	}
}

func (c *chat) startTask(ctx context.Context, started *task, run func() error) {
	c.task = started
	c.inBackground(ctx, run, func() { c.task = nil })
}

// startInterruption starts a queued command that interrupts a turn, once the turn is live. Cancelling the turn first
// would end it even if the command were then refused. Lines that wait ahead of the command were meant to follow the
// turn, so they are dropped.
func (c *chat) startInterruption(ctx context.Context) {
	if !c.turnGoesOn() {
		return
	}
	for i, line := range c.queue {
		if command, args, _ := slash.Parse(line); command.Interrupts {
			c.reportNotSent(c.queue[:i])
			c.queue = c.queue[i+1:]
			c.interrupting = true
			thread := c.thread
			run := func() error { return c.runCommand(ctx, thread, command, args) }
			c.inBackground(ctx, run, func() { c.interrupting = false })
			return
		}
	}
}

// inBackground calls run in a goroutine and shows its error, and then has the loop call ended.
func (c *chat) inBackground(ctx context.Context, run func() error, ended func()) {
	go func() {
		if err := run(); err != nil && ctx.Err() == nil {
			c.say(display.Red, err.Error())
		}
		c.runOnLoop(ctx, ended)
	}()
}

func (c *chat) newPrinter() *display.EventPrinter {
	return &display.EventPrinter{Messages: c.screen, Activity: c.screen, ShowEffects: true}
}

// newStepView shows the steps that take time. They are plain lines, since the only line that can be redrawn is the one
// being typed. Chat shows a turn's events itself.
func (c *chat) newStepView() *display.TurnView {
	lines := &display.Lines{Each: func(line string) { c.say(display.Dim, line) }}
	return display.NewTurnView(&display.Progress{Screen: display.Screen{Writer: lines}}, &display.EventPrinter{})
}

// eventHandler returns what a task calls with each event of its turn.
func (c *chat) eventHandler(ctx context.Context, printer *display.EventPrinter) func(sandbox.Event) {
	return func(event sandbox.Event) {
		switch event.Kind {
		case sandbox.EventPrompt, sandbox.EventSteer:
			c.runOnLoop(ctx, func() {
				c.task.turnIsLive = true
				c.warnOfHome(c.history.recorded(event.Text))
			})
		case sandbox.EventEnd:
			c.runOnLoop(ctx, func() {
				c.task.turnIsLive = false
				c.task.turnEnded = true
			})
		default:
		}
		printer.Activity.Width = c.console.width() // The terminal may have been resized.
		printer.Show(event)
	}
}

func (c *chat) followTurn(ctx context.Context, client *starter.Client, ref sandbox.Ref, turn int) error {
	printer := c.newPrinter()
	printer.ShowPrompts = true
	defer printer.EndLine()
	handle := c.eventHandler(ctx, printer)
	return client.Events(ctx, ref, turn, func(event sandbox.Event) error {
		handle(event)
		return nil
	})
}

func (c *chat) runCommand(ctx context.Context, thread slash.Thread, command slash.Command, args []string) error {
	steps := c.newStepView()
	message, err := command.Run(ctx, &thread, args, steps.Observer())
	steps.Stop()
	if err != nil {
		return err
	}
	c.say(display.Dim, message)
	c.runOnLoop(ctx, func() { c.moveTo(thread.Ref) })
	return nil
}

// moveTo makes a conversation the one that prompts go to, in this chat and the next.
func (c *chat) moveTo(ref sandbox.Ref) {
	if ref == c.thread.Ref {
		return
	}
	c.warnOfHome(c.moves.add(c.thread.Ref.Name(), ref.Name()))
	c.thread.Ref = ref
	c.console.setPrompt(promptOf(ref))
}

func (c *chat) runPrompt(ctx context.Context, thread slash.Thread, text string) error {
	printer := c.newPrinter()
	steps := c.newStepView()
	observer := steps.Observer()
	observer.Admitted = func(ticket starter.Ticket) {
		c.runOnLoop(ctx, func() {
			c.task.requestID = ticket.RequestID
			c.cancelIfWanted(ctx)
		})
	}
	observer.Event = c.eventHandler(ctx, printer)
	reply, err := thread.Client.Prompt(ctx, thread.Ref, text, starter.Observe(observer))
	steps.Stop()
	printer.EndLine()
	c.screen.Notices(reply.Notices)
	return err
}
