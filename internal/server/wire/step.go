package wire

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// HeartbeatTimeout is how long Temporal waits for a sign of life from a step before it starts it again.
const HeartbeatTimeout = 10 * time.Second

// Step is an activity as a person sees it. It is written into the activity's id, so a client
// learns an operation's progress from its history alone.
type Step struct {
	Label string
	// SetupRun or Turn, if set, names output that can be followed while the step runs.
	SetupRun string
	Turn     int
	// Follows, if set, is the id of a workflow whose steps are shown in the place of this one.
	Follows string
}

// ActivityID returns the id of the step as a workflow's nth activity.
func (s Step) ActivityID(n int) string {
	switch {
	case s.SetupRun != "":
		return fmt.Sprintf("%d:%s:run=%s", n, s.Label, s.SetupRun)
	case s.Turn != 0:
		return fmt.Sprintf("%d:%s:turn=%d", n, s.Label, s.Turn)
	case s.Follows != "":
		return fmt.Sprintf("%d:%s:follows=%s", n, s.Label, s.Follows)
	}
	return fmt.Sprintf("%d:%s", n, s.Label)
}

// ParseStep reverses [Step.ActivityID].
func ParseStep(activityID string) Step {
	_, rest, _ := strings.Cut(activityID, ":")
	rest, setupRun, _ := strings.Cut(rest, ":run=")
	rest, follows, _ := strings.Cut(rest, ":follows=")
	label, turnText, _ := strings.Cut(rest, ":turn=")
	turn, _ := strconv.Atoi(turnText) // An id with no turn gives 0.
	return Step{Label: label, SetupRun: setupRun, Turn: turn, Follows: follows}
}
