package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// attempt is one agent's work on the prompt of a [Try] or a [Run].
type attempt struct {
	trialSandbox
	// conversation is set once the sandbox is made.
	conversation steps.AttemptInput
	state        sandbox.Attempt
	// hasTurn says that a prompt has reached the agent.
	hasTurn bool
	// lastCheck is that of the last turn, or nil.
	lastCheck *sandbox.CheckResult
}

func (t *trial) newAttempt(name string) *attempt {
	a := &attempt{trialSandbox: trialSandbox{runner: t.runner, trial: t, name: name}}
	a.state.Stage = sandbox.AttemptStarting
	return a
}

// startFrom takes note of the conversation that the attempt's sandbox was made with.
func (a *attempt) startFrom(made sandbox.Conversation) {
	a.conversation = steps.AttemptInput{ConversationID: made.ID, Inherited: made.Turns}
	a.state.Agent = made.Agent
	a.state.Model = made.Model
}

// work prompts the agent and checks what it has done, until the check passes or no retry is left. It returns why
// the attempt has not passed, or nil.
func (a *attempt) work() error {
	in := a.trial.in
	for retries := 0; ; retries++ {
		if err := a.takeTurn(); err != nil || in.Check == nil {
			return err
		}
		if err := a.checkTurn(); err != nil || a.lastCheck.ExitCode == 0 {
			return err
		}
		if retries == in.Trial.Retries {
			return sandbox.CodeFailed.Errorf("the check %s", in.Check.DescribeEnd(*a.lastCheck))
		}
	}
}

// takeTurn sends the trial's prompt or, after a check that failed, the output of that.
func (a *attempt) takeTurn() error {
	a.state.Stage = sandbox.AttemptWorking
	in := steps.PromptInput{AttemptInput: a.conversation, Request: a.trial.in.Request, Failed: a.lastCheck}
	prompt, err := get(a.local("Writing the prompt for "+a.name), steps.WritePrompt, in)
	if err != nil {
		return err
	}
	turn, err := a.request("Prompting "+a.name, wire.Request{Op: wire.Turn, Prompt: prompt})
	if err != nil {
		return err
	}
	a.hasTurn = true
	a.lastCheck = nil
	a.state.Work, err = get(a.anywhere("Measuring the work of "+a.name), steps.MeasureWork, a.conversation)
	if turn.Failure != nil {
		return turn.Failure
	}
	return err
}

func (a *attempt) checkTurn() error {
	a.state.Stage = sandbox.AttemptChecking
	result, err := a.check("Checking " + a.name)
	if err == nil {
		a.lastCheck = &result
	}
	return err
}

// end takes why the attempt has not passed, or nil.
func (a *attempt) end(failure error) {
	a.state.Passed = failure == nil
	a.state.Stage = sandbox.AttemptPassed
	if failure != nil {
		a.state.Stage = sandbox.AttemptFailed
		a.state.Error = failure.Error()
	}
}

// view returns the attempt as it is now, without the output of its check.
func (a *attempt) view() sandbox.Attempt {
	view := a.state
	view.Sandbox = a.name
	if a.isWaiting {
		view.Stage = sandbox.AttemptWaiting
	}
	if a.lastCheck != nil {
		view.CheckExitCode = &a.lastCheck.ExitCode
	}
	return view
}

func (a *attempt) result() sandbox.Attempt {
	result := a.view()
	if a.lastCheck != nil {
		result.CheckOutput = a.lastCheck.Output
	}
	return result
}

// serveAttempts lets a client see the attempts while they work. There may be none yet.
func serveAttempts(ctx workflow.Context, attempts func() []*attempt) error {
	return workflow.SetQueryHandler(ctx, wire.AttemptsQuery, func() ([]sandbox.Attempt, error) {
		var views []sandbox.Attempt
		for _, a := range attempts() {
			views = append(views, a.view())
		}
		return views, nil
	})
}
