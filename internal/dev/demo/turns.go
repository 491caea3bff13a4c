package demo

import (
	"context"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/client/display"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// This file has the chapters that take a turn back, and try one in several ways.

func (s *story) rewind(ctx context.Context) {
	s.say(ctx, "The codeword is WALRUS.\n!rm notes.txt")
	s.check("notes.txt is gone", s.read(ctx, "notes.txt") == "")
	if s.err != nil {
		return
	}
	s.box, s.err = s.client.Rewind(ctx, mainConversation, starter.Rewinding{}, s.showProgress())
	s.check("notes.txt is back", s.read(ctx, "notes.txt") == "second draft")
	reply := s.say(ctx, "What is the codeword?")
	s.check("the agent has never heard the second codeword",
		strings.Contains(reply.Reply, codeword) && !strings.Contains(reply.Reply, "WALRUS"))
}

// The scripted agent has no model to differ by, so the prompt has each attempt count up to its model's name.
const (
	countingPrompt = "!seq $SCRIPTED_MODEL > count.txt"
	countingCheck  = "grep -qx 3 count.txt"
)

func (s *story) try(ctx context.Context) {
	s.Screen.Printf("  you:   %s\n  check: %s\n", countingPrompt, countingCheck)
	how := starter.Trying{
		Models:   []string{"2", "9", "3"},
		Checking: starter.Checking{Check: countingCheck},
		KeepBest: true,
	}
	live := &display.LiveAttempts{Screen: s.Screen}
	var observer starter.Observer
	if s.Screen.IsTerminal() {
		observer.Attempts = live.Show
	}
	// A Ctrl-C cancels the try, which removes the attempts.
	tried, err := s.client.Try(context.WithoutCancel(ctx), mainConversation, countingPrompt, how,
		starter.Observe(observer), starter.CancelOn(ctx.Done()))
	live.Clear()
	if s.err = err; err != nil {
		return
	}
	s.Screen.PrintTable(display.AttemptsTable(tried.Attempts))
	s.check("the smallest change that passes is adopted", s.read(ctx, "count.txt") == "1\n2\n3")

	left, err := s.client.List(ctx, nil)
	s.addError(err)
	isAttempt := func(box sandbox.Sandbox) bool { return box.Name != name }
	s.check("the attempts are removed", !slices.ContainsFunc(left, isAttempt))
	s.checkMemory(ctx, sandbox.Native)
}
