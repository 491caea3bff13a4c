package activities

import (
	"context"
	"strings"

	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// WriteSummary has a fork of the agent write a summary, and returns the upload that holds it.
func (a *Activities) WriteSummary(ctx context.Context, in steps.SummaryInput) (string, error) {
	r, parent := in.Source.Record, in.Source.Conversation
	fork, err := a.store.Box(r.ID).Branch(ctx, records.Conversation{ID: in.ID, Agent: parent.Agent, Model: parent.Model}, parent, in.Source.At)
	if err != nil {
		return "", err
	}
	agent, err := a.engine.Attach(ctx, r, fork, steps.SessionRestore{})
	if err == nil {
		_, err = a.engine.Send(ctx, r, fork, agent.Knows, transcript.SummaryPrompt)
	}
	if err != nil {
		return "", err
	}
	guest, err := a.engine.Guest(ctx, r.Current)
	if err != nil {
		return "", err
	}
	var summary strings.Builder
	err = engine.FollowJournal(ctx, guest, fork, func(event sandbox.Event) error {
		switch {
		case event.Kind == sandbox.EventMessage && summary.Len()+len(event.Text) <= sandbox.MaxPromptBytes:
			summary.WriteString(event.Text)
		case event.Kind == sandbox.EventMessage:
			return sandbox.CodeFailed.Errorf("the summary is over the limit of %s", sandbox.Size(sandbox.MaxPromptBytes))
		case event.Kind == sandbox.EventEnd && (event.StopReason != sandbox.EndTurn || summary.Len() == 0):
			return sandbox.CodeFailed.Errorf("the agent wrote no summary (%.100s) %.2000s", event.StopReason, event.Text)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return a.store.Upload(ctx, r.Name, strings.NewReader(summary.String()))
}
