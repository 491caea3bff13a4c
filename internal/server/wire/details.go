package wire

import (
	"fmt"
	"strings"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// This file has what the Temporal UI shows of a request. Replay compares none of it, so it may change freely.

// Quoted returns a user's text as a span of code, in which Markdown means nothing.
func Quoted(text string) string { return "`" + strings.ReplaceAll(text, "`", "'") + "`" }

// Summary is the line that the UI lists the request's workflow with.
func (r Request) Summary() string {
	switch {
	case r.Prompt.Preview != "":
		return r.Ref().String() + ": " + Quoted(r.Prompt.Preview)
	case r.Conversation != "":
		return r.Ref().String()
	case r.IfIdleFor > time.Microsecond:
		return r.Sandbox + ", if idle for " + sandbox.Duration(r.IfIdleFor).String()
	case r.Op == Checkpoint && r.Auto:
		return r.Sandbox + ", periodic"
	}
	return r.Sandbox
}

// Details says who asked for the request, and how to stop it.
func (r Request) Details() string {
	if r.Auto {
		return "respawn began this by itself."
	}
	return fmt.Sprintf("The token %s asked for this. To stop it: %s",
		Quoted(r.By.String()), Quoted("respawn abort "+r.Sandbox+" "+r.ID))
}
