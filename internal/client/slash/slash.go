// Package slash has the commands that a person can type into a thread, in chat or in an editor.
package slash

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// Thread is where a person's next prompt goes. A command may move it to a new conversation.
type Thread struct {
	Client *starter.Client
	Ref    sandbox.Ref
}

// Command is typed as a slash, its name and its arguments.
type Command struct {
	Name, Arguments, Description string
	// Loss, if set, is what the command destroys.
	Loss string
	run  func(ctx context.Context, t *Thread, args []string, observe starter.Option) (starter.Outcome, string, error)
}

// Commands are those that respawn handles. Any other goes to the agent.
var Commands = []Command{
	{Name: "new", Arguments: "[NAME]", Description: "Go on in an empty conversation, with the same files", run: startAfresh},
	{Name: "fork", Arguments: "[NAME] [TURN]", Description: "Go on in a fork of this conversation", run: fork},
	{Name: "restart", Description: "Restart the sandbox and run setup", run: restart},
	{
		Name: "reset", Description: "Move to a clean container and workspace", run: reset,
		Loss: "The sandbox will lose its processes, its packages and all changes to its files, which a checkpoint keeps.",
	},
	{Name: "model", Arguments: "[MODEL]", Description: "Show the model, or go on in a fork on another", run: model},
}

// Parse returns the command that a line calls, if it does.
func Parse(line string) (command Command, args []string, ok bool) {
	words := strings.Fields(line)
	at := slices.IndexFunc(Commands, func(c Command) bool { return len(words) > 0 && words[0] == "/"+c.Name })
	if at < 0 {
		return command, nil, false
	}
	return Commands[at], words[1:], true
}

// Run returns what to tell the person.
func (c Command) Run(ctx context.Context, t *Thread, args []string, observer starter.Observer) (string, error) {
	if len(args) > len(strings.Fields(c.Arguments)) {
		return "", sandbox.CodeInvalid.Errorf("usage: /%s %s", c.Name, c.Arguments)
	}
	outcome, said, err := c.run(ctx, t, args, starter.Observe(observer))
	if err != nil {
		return "", err
	}
	if outcome.Made != nil {
		t.Ref.Conversation = outcome.Made.Name
	}
	return strings.Join(append(outcome.Notices, said), "\n"), nil
}

// Unused returns the first of stem-2, stem-3 and so on that names no conversation of the thread's sandbox.
func (t *Thread) Unused(ctx context.Context, stem string) (sandbox.Ref, error) {
	box, err := t.Client.Status(ctx, t.Ref.Sandbox)
	stem = strings.TrimSuffix(strings.TrimRight(stem, "0123456789"), "-")
	for n := 2; ; n++ {
		name := fmt.Sprintf("%.40s-%d", stem, n)
		if _, taken := box.Conversation(name); !taken {
			return sandbox.Ref{Sandbox: t.Ref.Sandbox, Conversation: name}, err
		}
	}
}

func (t *Thread) child(ctx context.Context, args []string) (sandbox.Ref, error) {
	if len(args) == 0 {
		return t.Unused(ctx, t.Ref.Name())
	}
	return sandbox.Ref{Sandbox: t.Ref.Sandbox, Conversation: args[0]}, nil
}

func startAfresh(ctx context.Context, t *Thread, args []string, observe starter.Option) (outcome starter.Outcome, _ string, _ error) {
	ref, err := t.child(ctx, args)
	if err == nil {
		outcome, err = t.Client.New(ctx, ref, starter.Lineage{Parent: t.Ref}, observe)
	}
	return outcome, fmt.Sprintf("You are now in %s, which has no turns.", ref), err
}

func fork(ctx context.Context, t *Thread, args []string, observe starter.Option) (starter.Outcome, string, error) {
	branch := starter.Branch{Lineage: starter.Lineage{Parent: t.Ref}}
	if len(args) > 0 {
		if at, err := strconv.Atoi(args[len(args)-1]); err == nil {
			branch.At, args = &at, args[:len(args)-1]
		}
	}
	return t.branch(ctx, args, branch, observe)
}

func (t *Thread) branch(ctx context.Context, name []string, branch starter.Branch, observe starter.Option) (outcome starter.Outcome, _ string, _ error) {
	ref, err := t.child(ctx, name)
	if err == nil {
		outcome, err = t.Client.Fork(ctx, ref, branch, observe)
	}
	return outcome, fmt.Sprintf("You are now in %s, a fork of %s.", ref, t.Ref), err
}

func model(ctx context.Context, t *Thread, args []string, observe starter.Option) (starter.Outcome, string, error) {
	if len(args) == 1 {
		outcome, said, err := t.branch(ctx, nil, starter.Branch{Lineage: starter.Lineage{Parent: t.Ref, Model: args[0]}}, observe)
		return outcome, said + " Its model is " + args[0] + ".", err
	}
	box, err := t.Client.Status(ctx, t.Ref.Sandbox)
	c, _ := box.Conversation(t.Ref.Name())
	if c.Model == "" {
		return starter.Outcome{}, fmt.Sprintf("The model is the default of %s.", c.Agent), err
	}
	return starter.Outcome{}, fmt.Sprintf("The model is %s.", c.Model), err
}

func restart(ctx context.Context, t *Thread, _ []string, observe starter.Option) (starter.Outcome, string, error) {
	outcome, err := t.Client.Restart(ctx, t.Ref.Sandbox, observe)
	return outcome, "The sandbox has restarted.", err
}

func reset(ctx context.Context, t *Thread, _ []string, observe starter.Option) (starter.Outcome, string, error) {
	outcome, err := t.Client.Reset(ctx, t.Ref.Sandbox, observe)
	if outcome.Checkpoint == nil {
		return outcome, "The sandbox is reset.", err
	}
	return outcome, fmt.Sprintf("To get the earlier files back: respawn restore %s --checkpoint %s", outcome.Name, outcome.Checkpoint.ID), err
}
