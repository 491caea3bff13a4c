package chat

import (
	"context"
	"fmt"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
)

// These say how much of a conversation is shown again when a chat begins.
const (
	recentTurns      = 3
	recentPromptRows = 5
	recentReplyRows  = 20
)

// enter chooses the conversation, shows its last turns, and follows its live turn if it has one.
func (c *chat) enter(ctx context.Context, o Options) error {
	client := c.thread.Client
	box, err := client.Status(ctx, o.Ref.Sandbox)
	if err != nil {
		return err
	}
	c.moves = moves{home: o.Home, sandboxID: box.ID}
	latest, err := c.moves.follow(box, o.Ref)
	c.warnOfHome(err)
	if o.FollowMoves {
		c.thread.Ref = latest
	}

	ref := c.thread.Ref
	conversation, exists := box.Conversation(ref.Name())
	if !exists && box.Operation == nil { // An operation that is running may be about to make the conversation.
		return sandbox.CodeNotFound.Errorf("there is no conversation %q; start it with: respawn new %[1]s", ref)
	}
	if err := c.showRecentTurns(ctx, conversation.Turns); err != nil {
		c.say(display.Yellow, "The last turns cannot be shown: "+err.Error())
	}
	c.say(display.Dim, fmt.Sprintf("%s has %s, and its sandbox is %s. /help lists the commands.",
		ref, countOf(conversation.Turns, "turn"), box.State))
	switch {
	case ref != o.Ref:
		c.say(display.Yellow, fmt.Sprintf("Your last chat moved here. To go back: respawn chat %s", o.Ref))
	case ref != latest:
		c.say(display.Yellow, fmt.Sprintf("Your last chat moved on from here. To follow it: respawn chat %s", latest))
	}
	c.console.setPrompt(promptOf(ref))

	if conversation.Live {
		live := &task{isTurn: true, turnIsLive: true}
		c.startTask(ctx, live, func() error { return c.followTurn(ctx, client, ref, conversation.Turns+1) })
	}
	return nil
}

func (c *chat) showRecentTurns(ctx context.Context, turns int) error {
	first := max(1, turns-recentTurns+1)
	if first > 1 {
		c.say(display.Dim, fmt.Sprintf("For the turns before these: respawn log %s", c.thread.Ref))
	}
	for number := first; number <= turns; number++ {
		turn, err := c.thread.Client.Turn(ctx, c.thread.Ref, number)
		if err != nil {
			return err
		}
		c.say(display.Dim, fmt.Sprintf("── turn %d", number))
		c.showRecentTurn(turn)
	}
	return nil
}

// showRecentTurn shows the start of the prompt and the end of the reply, where the request and its outcome are.
func (c *chat) showRecentTurn(turn sandbox.Turn) {
	prompt := c.rowsOf(turn.Prompt)
	if len(prompt) > recentPromptRows {
		prompt = append(prompt[:recentPromptRows], "…")
	}
	reply := c.rowsOf(turn.Reply)
	if len(reply) > recentReplyRows {
		reply = append([]string{"…"}, reply[len(reply)-recentReplyRows:]...)
	}
	printer := c.newPrinter()
	printer.ShowPrompts = true
	printer.Show(sandbox.Event{Kind: sandbox.EventPrompt, Text: strings.Join(prompt, "\n")})
	if turn.Reply != "" {
		printer.Show(sandbox.Event{Kind: sandbox.EventMessage, Text: strings.Join(reply, "\n")})
	}
	printer.Show(sandbox.Event{Kind: sandbox.EventEnd, StopReason: turn.StopReason, Text: turn.Error})
}

// rowsOf breaks a text into rows that fit the screen, with room for the mark in front of a prompt.
func (c *chat) rowsOf(text string) []string {
	text = display.ExpandTabs(display.Safe(strings.TrimSpace(text)))
	return strings.Split(ansi.Wrap(text, c.console.width()-len("> "), ""), "\n")
}

func countOf(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
