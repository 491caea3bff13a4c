// Package slash has the commands that a person can type into a thread, in chat or in an editor.
// It is part of the client.
package slash

import (
	"context"
	"fmt"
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
	Name string
	// Arguments has one word for each argument that the command takes.
	Arguments   string
	Description string
	// Warning, if set, says what the command destroys.
	Warning string
	// Interrupts says that the command does not wait for a live turn, since it ends that.
	Interrupts bool

	run func(ctx context.Context, t *Thread, args []string, observe starter.Option) (result, error)
}

// result is what a command did, and what to tell the person.
type result struct {
	outcome starter.Outcome
	message string
}

// Commands are those that respawn handles. Any other goes to the agent.
var Commands = []Command{
	{
		Name:        "new",
		Arguments:   "[NAME]",
		Description: "Go on in an empty conversation, with the same files",
		run:         runNew,
	},
	{
		Name:        "fork",
		Arguments:   "[NAME] [TURN]",
		Description: "Go on in a fork of this conversation",
		run:         runFork,
	},
	{
		Name:        "rewind",
		Arguments:   rewindArguments,
		Description: "Undo the last turn, or all after TURN; --keep-files leaves the files",
		Interrupts:  true,
		run:         runRewind,
	},
	{
		Name:        "restart",
		Description: "Restart the sandbox and run setup",
		run:         runRestart,
	},
	{
		Name:        "reset",
		Description: "Move to a clean container and workspace",
		Warning: "The sandbox will lose its processes, its packages and all changes to its files, " +
			"which a checkpoint keeps.",
		run: runReset,
	},
	{
		Name:        "model",
		Arguments:   "[MODEL]",
		Description: "Show the model, or go on in a fork on another",
		run:         runModel,
	},
}

// Parse returns the command that a line calls, if it does.
func Parse(line string) (command Command, args []string, ok bool) {
	words := strings.Fields(line)
	if len(words) == 0 {
		return Command{}, nil, false
	}
	for _, command := range Commands {
		if words[0] == "/"+command.Name {
			return command, words[1:], true
		}
	}
	return Command{}, nil, false
}

// Run runs the command and returns what to tell the person. If it makes a conversation, the thread moves there.
func (c Command) Run(ctx context.Context, t *Thread, args []string, observer starter.Observer) (string, error) {
	if len(args) > len(strings.Fields(c.Arguments)) {
		return "", usageError(c.Name, c.Arguments)
	}
	done, err := c.run(ctx, t, args, starter.Observe(observer))
	if err != nil {
		return "", err
	}
	if made := done.outcome.Made; made != nil {
		t.Ref.Conversation = made.Name
	}
	return strings.Join(append(done.outcome.Notices, done.message), "\n"), nil
}

func usageError(name, arguments string) error {
	return sandbox.CodeInvalid.Errorf("usage: /%s %s", name, arguments)
}

// UnusedRef returns the first of stem-2, stem-3 and so on that names no conversation of the thread's sandbox.
// A number that the stem already ends in is dropped first.
func (t *Thread) UnusedRef(ctx context.Context, stem string) (sandbox.Ref, error) {
	box, err := t.Client.Status(ctx, t.Ref.Sandbox)
	if err != nil {
		return sandbox.Ref{}, err
	}
	stem = strings.TrimSuffix(strings.TrimRight(stem, "0123456789"), "-")
	for n := 2; ; n++ {
		name := fmt.Sprintf("%.40s-%d", stem, n)
		if _, taken := box.Conversation(name); !taken {
			return sandbox.Ref{Sandbox: t.Ref.Sandbox, Conversation: name}, nil
		}
	}
}

// childRef names a new conversation after the first argument or, if there is none, after the thread's conversation.
func (t *Thread) childRef(ctx context.Context, args []string) (sandbox.Ref, error) {
	if len(args) == 0 {
		return t.UnusedRef(ctx, t.Ref.Name())
	}
	return sandbox.Ref{Sandbox: t.Ref.Sandbox, Conversation: args[0]}, nil
}

func runNew(ctx context.Context, t *Thread, args []string, observe starter.Option) (result, error) {
	ref, err := t.childRef(ctx, args)
	if err != nil {
		return result{}, err
	}
	outcome, err := t.Client.New(ctx, ref, starter.Lineage{Parent: t.Ref}, observe)
	if err != nil {
		return result{}, err
	}
	return result{outcome: outcome, message: fmt.Sprintf("You are now in %s, which has no turns.", ref)}, nil
}

func runFork(ctx context.Context, t *Thread, args []string, observe starter.Option) (result, error) {
	branch := starter.Branch{Lineage: starter.Lineage{Parent: t.Ref}}
	if len(args) > 0 {
		// Either argument may be left out, so the last one is the turn only if it is a number.
		last := len(args) - 1
		if turn, err := strconv.Atoi(args[last]); err == nil {
			branch.At = &turn
			args = args[:last]
		}
	}
	return t.fork(ctx, args, branch, observe)
}

// fork makes a fork of the thread's conversation, which [Thread.childRef] names from args.
func (t *Thread) fork(
	ctx context.Context, args []string, branch starter.Branch, observe starter.Option,
) (result, error) {
	ref, err := t.childRef(ctx, args)
	if err != nil {
		return result{}, err
	}
	outcome, err := t.Client.Fork(ctx, ref, branch, observe)
	if err != nil {
		return result{}, err
	}
	return result{outcome: outcome, message: fmt.Sprintf("You are now in %s, a fork of %s.", ref, t.Ref)}, nil
}

func runModel(ctx context.Context, t *Thread, args []string, observe starter.Option) (result, error) {
	if len(args) == 0 {
		return t.describeModel(ctx)
	}
	model := args[0]
	branch := starter.Branch{Lineage: starter.Lineage{Parent: t.Ref, Model: model}}
	forked, err := t.fork(ctx, nil, branch, observe)
	if err != nil {
		return result{}, err
	}
	forked.message += " Its model is " + model + "."
	return forked, nil
}

func (t *Thread) describeModel(ctx context.Context) (result, error) {
	box, err := t.Client.Status(ctx, t.Ref.Sandbox)
	if err != nil {
		return result{}, err
	}
	conversation, _ := box.Conversation(t.Ref.Name())
	if conversation.Model == "" {
		return result{message: fmt.Sprintf("The model is the default of %s.", conversation.Agent)}, nil
	}
	return result{message: fmt.Sprintf("The model is %s.", conversation.Model)}, nil
}

func runRestart(ctx context.Context, t *Thread, _ []string, observe starter.Option) (result, error) {
	outcome, err := t.Client.Restart(ctx, t.Ref.Sandbox, observe)
	if err != nil {
		return result{}, err
	}
	return result{outcome: outcome, message: "The sandbox has restarted."}, nil
}

func runReset(ctx context.Context, t *Thread, _ []string, observe starter.Option) (result, error) {
	outcome, err := t.Client.Reset(ctx, t.Ref.Sandbox, observe)
	if err != nil {
		return result{}, err
	}
	if outcome.Checkpoint == nil {
		return result{outcome: outcome, message: "The sandbox is reset."}, nil
	}
	message := fmt.Sprintf("To get the earlier files back: respawn restore %s --checkpoint %s",
		outcome.Name, outcome.Checkpoint.ID)
	return result{outcome: outcome, message: message}, nil
}
