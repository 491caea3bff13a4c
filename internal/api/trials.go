package api

import (
	"strings"
	"time"
	"unicode/utf8"

	"github.com/respawn/respawn/sandbox"
)

// The defaults of a try, a bisect and a run.
const (
	DefaultAttempts     = 3
	DefaultCheckTimeout = sandbox.Duration(10 * time.Minute)
)

// Checking says how an agent's work is judged.
type Checking struct {
	Check        string           `json:"check,omitempty" doc:"A line of shell that exits 0 if the work is good"`
	CheckTimeout sandbox.Duration `json:"check_timeout,omitzero" doc:"By default 10m"`
	Retries      int              `json:"retries,omitempty" doc:"How often the agent gets the output of a failing check"`
}

// TryInputBody is a prompt, and the attempts that get it.
type TryInputBody struct {
	Text     string          `json:"text"`
	Attempts int             `json:"attempts,omitempty" doc:"By default one for each of several agents or models, or 3"`
	Agents   []sandbox.Agent `json:"agents,omitempty" doc:"Dealt round"`
	Models   []string        `json:"models,omitempty" doc:"Dealt round"`
	KeepBest bool            `json:"keep_best,omitempty" doc:"Adopt the best attempt, if that has passed"`
	Checking
}

// AdoptInputBody names an attempt.
type AdoptInputBody struct {
	Winner string `json:"winner" doc:"The attempt's sandbox"`
}

// BisectInputBody is a command, and the turns to try it after.
type BisectInputBody struct {
	Command []string         `json:"command" minItems:"1"`
	Timeout sandbox.Duration `json:"check_timeout,omitzero" doc:"For each run; by default 10m"`
	Good    int              `json:"good,omitempty" doc:"A turn after which the command passes; by default 0, the start"`
	Bad     *int             `json:"bad,omitempty" doc:"A turn after which it fails; by default the last"`
}

// RunInputBody is a prompt, and the sandbox to make for it.
type RunInputBody struct {
	Text    string `json:"text"`
	NoCache bool   `json:"no_cache,omitempty" doc:"Run install.sh even if its result is cached"`
	Settings
	Checking
}

// CheckCommand refuses a command that cannot be run as it was given. A client calls it too, since JSON would silently
// replace the bytes that are not UTF-8.
func CheckCommand(args ...string) error {
	line := strings.Join(args, " ")
	switch {
	case strings.TrimSpace(line) == "":
		return sandbox.CodeInvalid.Errorf("the command to check with is empty")
	case len(line) > sandbox.MaxCheckCommandBytes:
		return sandbox.CodeInvalid.Errorf("the command is over the limit of %s; put it in a script of the project",
			sandbox.Size(sandbox.MaxCheckCommandBytes))
	case !utf8.ValidString(line) || strings.ContainsRune(line, 0):
		return sandbox.CodeInvalid.Errorf("the command is not UTF-8 text")
	}
	return nil
}

// Tried is what came of a try. If it was not waited for, it has only its ticket.
type Tried struct {
	Ticket
	Attempts []sandbox.Attempt `json:"attempts" doc:"The best first"`
	Kept     string            `json:"kept" doc:"The attempt that was adopted, if one was"`
	Notices  []string          `json:"notices,omitempty"`
	Failure  *sandbox.Error    `json:"error,omitempty" doc:"Set if none has passed, or the best could not be adopted"`
}

// Bisected is what came of a bisect. If it was not waited for, it has only its ticket.
type Bisected struct {
	Ticket
	sandbox.Bisection
	Notices []string       `json:"notices,omitempty"`
	Failure *sandbox.Error `json:"error,omitempty" doc:"Why no turn can be named"`
}

// Ran is what came of a run, whose patch has a route of its own. If it was not waited for, it has only its ticket and
// its sandbox.
type Ran struct {
	Ticket
	sandbox.Attempt
	Reply   string         `json:"reply" doc:"That of the last turn"`
	Notices []string       `json:"notices,omitempty"`
	Failure *sandbox.Error `json:"error,omitempty" doc:"Why the turn did not end well, or the check did not pass"`
}
