package wire

import (
	"strconv"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/sandbox"
)

// AttemptsQuery asks a try or a run for its attempts as they are now, without their checks' output.
const AttemptsQuery = "attempts"

// Command is a check to run in a sandbox.
type Command struct {
	Args    []string         `json:"args"`
	Timeout sandbox.Duration `json:"timeout"`
}

// ShellCommand returns the check that runs a line of shell.
func ShellCommand(script string, timeout sandbox.Duration) *Command {
	return &Command{Args: []string{"sh", "-c", script}, Timeout: timeout}
}

// Script returns the line of a [ShellCommand].
func (c Command) Script() string { return c.Args[len(c.Args)-1] }

// DescribeEnd says how a run of the command ended, as in "exited 1".
func (c Command) DescribeEnd(result sandbox.CheckResult) string {
	if result.TimedOut {
		return "did not end within " + c.Timeout.String()
	}
	return "exited " + strconv.Itoa(result.ExitCode)
}

// Trial says how a try, a bisect or a run goes.
type Trial struct {
	// Attempts is how many a try makes. They get Agents and Models in turn.
	Attempts int             `json:"attempts,omitempty"`
	Agents   []sandbox.Agent `json:"agents,omitempty"`
	Models   []string        `json:"models,omitempty"`
	// Retries is how often an agent gets the output of a check that has failed.
	Retries  int  `json:"retries,omitempty"`
	KeepBest bool `json:"keep_best,omitempty"`
	// Good and Bad are the turns that a bisect searches between. With no Bad, that is the last.
	Good int  `json:"good,omitempty"`
	Bad  *int `json:"bad,omitempty"`
}

func (c Command) validate() error {
	if c.Timeout <= 0 {
		return sandbox.CodeInvalid.Errorf("a check needs a timeout, such as 10m")
	}
	// A shell's own arguments must not hide that its line is empty.
	if len(c.Args) == 3 && c.Args[1] == "-c" {
		return api.CheckCommand(c.Script())
	}
	return api.CheckCommand(c.Args...)
}

func (t Trial) validate(op Op, check *Command) error {
	if check != nil {
		if err := check.validate(); err != nil {
			return err
		}
	}
	switch {
	case check == nil && (op == Check || op == Bisect):
		return api.CheckCommand() // It is refused as an empty one is.
	case op == Try && (t.Attempts < 1 || t.Attempts > sandbox.MaxAttempts):
		return sandbox.CodeInvalid.Errorf("a try makes 1 to %d attempts, and not %d", sandbox.MaxAttempts, t.Attempts)
	case max(len(t.Agents), len(t.Models)) > t.Attempts:
		return sandbox.CodeInvalid.Errorf("there are more agents or models than attempts; raise -n, or name fewer")
	case t.Retries < 0 || t.Retries > sandbox.MaxRetries:
		return sandbox.CodeInvalid.Errorf("--retries takes 0 to %d, and not %d", sandbox.MaxRetries, t.Retries)
	case t.Retries > 0 && check == nil:
		return sandbox.CodeInvalid.Errorf("--retries hands a failing check's output to the agent, so it needs --check")
	case t.Good < 0 || (t.Bad != nil && *t.Bad <= t.Good):
		return sandbox.CodeInvalid.Errorf("--good takes a turn or 0, and --bad a later turn")
	}
	for _, agent := range t.Agents {
		if err := agent.Validate(); err != nil {
			return err
		}
	}
	return nil
}
