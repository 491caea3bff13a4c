package activities

import (
	"context"
	"strings"

	"github.com/respawn/respawn/internal/host"
	"github.com/respawn/respawn/internal/store"
	"github.com/respawn/respawn/internal/transcript"
	"github.com/respawn/respawn/sandbox"
)

// SummaryInput is a source, and the id of the throwaway fork that summarizes it.
type SummaryInput struct {
	Source Source `json:"source"`
	ID     string `json:"id"`
}

// WriteSummary has a fork of the agent write a summary, and returns the upload that holds it.
func (a *Activities) WriteSummary(ctx context.Context, in SummaryInput) (string, error) {
	r, parent := in.Source.Record, in.Source.Conversation
	fork, err := a.store.Box(r.ID).Branch(ctx, store.Conversation{ID: in.ID, Agent: parent.Agent, Model: parent.Model}, parent, in.Source.At)
	if err != nil {
		return "", err
	}
	agent, err := a.host.Attach(ctx, r, fork, host.Seeding{})
	if err == nil {
		_, err = a.host.Send(ctx, r, fork, agent.Knows, transcript.SummaryPrompt)
	}
	if err != nil {
		return "", err
	}
	guest, err := a.host.Guest(ctx, r.Current)
	if err != nil {
		return "", err
	}
	var summary strings.Builder
	err = host.FollowJournal(ctx, guest, fork, func(event sandbox.Event) error {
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
