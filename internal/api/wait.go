package api

import (
	"slices"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// MaxWait is the longest that one call of the route /wait lasts.
const MaxWait = 30 * time.Second

// MaxWaitedFor is how many conversations one wait takes.
const MaxWaitedFor = 1000

// IsWaitOver reports whether none of the conversations is working or, with forAny, whether one is not.
func IsWaitOver(conversations []sandbox.Waited, forAny bool) bool {
	if forAny {
		return slices.ContainsFunc(conversations, func(c sandbox.Waited) bool { return !c.IsWorking() })
	}
	return !slices.ContainsFunc(conversations, sandbox.Waited.IsWorking)
}
