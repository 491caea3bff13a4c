package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
)

// This file has the words in which ls, status and wait say what a conversation is doing.

var activityStyles = map[sandbox.Activity]display.Style{
	sandbox.ActivityFailed:   display.Red,
	sandbox.ActivityDone:     display.Green,
	sandbox.ActivityWorking:  display.Yellow,
	sandbox.ActivityAttached: display.Yellow,
	sandbox.ActivityIdle:     display.Dim,
}

// activityHeadings are those of [activityCells].
var activityHeadings = []string{"ACTIVITY", "AGO", "FILES", "USAGE"}

func activityCells(c sandbox.Conversation) []display.Cell {
	age := display.NoValue
	if at := lastNews(c); !at.IsZero() {
		age = shortAge(time.Since(at))
	}
	files := display.NoValue
	if c.LiveTurn == nil && c.LastTurn != nil && c.LastTurn.FilesChanged != nil {
		files = strconv.Itoa(*c.LastTurn.FilesChanged)
	}
	return []display.Cell{
		{Text: cmp.Or(string(c.Activity), display.NoValue), Style: activityStyles[c.Activity]},
		{Text: age},
		{Text: files},
		{Text: display.ShortUsage(c.Usage)},
	}
}

// lastNews returns when the live turn began, or else when the last one ended. It is zero if there is neither.
func lastNews(c sandbox.Conversation) time.Time {
	switch {
	case c.LiveTurn != nil:
		return c.LiveTurn.StartedAt
	case c.LastTurn != nil:
		return c.LastTurn.EndedAt
	default:
		return time.Time{}
	}
}

// lastWords returns what a conversation is working on, why it failed, or else the start of its last reply.
func lastWords(c sandbox.Conversation) string {
	switch {
	case c.LiveTurn != nil:
		return "> " + c.LiveTurn.Title
	case c.Error != "":
		return c.Error
	case c.LastTurn == nil:
		return ""
	case c.LastTurn.StopReason != sandbox.EndTurn:
		return fmt.Sprintf("[%s] %s", c.LastTurn.StopReason, c.LastTurn.Preview)
	default:
		return c.LastTurn.Preview
	}
}

// shortAge returns a time in one word, such as 40s or 3d.
func shortAge(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age < time.Minute:
		return fmt.Sprintf("%ds", max(age, 0)/time.Second)
	case age < time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 2*day:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/day)
	}
}

// describeParent returns "" for a conversation that has no turns of another. A parent in the sandbox within, if that
// is given, goes by its own name alone.
func describeParent(c sandbox.Conversation, within string) string {
	if c.ForkedAt == 0 {
		return ""
	}
	parent := "a removed conversation"
	if ref, err := sandbox.ParseRef(c.ParentName); err == nil {
		parent = ref.Short()
		if ref.Sandbox == within {
			parent = ref.Name()
		}
	}
	return fmt.Sprintf("from %s at %d", parent, c.ForkedAt)
}
