package guestapi

import (
	"strings"

	"github.com/respawn/respawn/sandbox"
)

// Check starts a command that judges the project, or attaches to the run with that ID, and waits for it.
var Check = Call[CheckInput, sandbox.CheckResult]{"/v1/check"}

// CheckInput is a run of a check.
type CheckInput struct {
	ID      string           `json:"id"`
	Command []string         `json:"command"`
	Timeout sandbox.Duration `json:"timeout"`
}

// CutCheckOutput returns as much of the end of a check's output as is kept, as valid UTF-8.
func CutCheckOutput(output string) string {
	return strings.ToValidUTF8(output[max(0, len(output)-sandbox.MaxCheckOutputBytes):], "")
}
