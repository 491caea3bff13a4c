package engine_test

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
)

// createReady brings the sandbox up as far as its first prompt, and returns a conversation with no turns.
func (h *host) createReady() records.Conversation {
	h.create()
	_, setupErr := h.RunSetup(h.t.Context(), steps.SetupInput{ItemInput: steps.ItemInput{Record: h.record, ID: "first"}})
	require.NoError(h.t, setupErr)
	return records.Conversation{ID: records.NewID(), Name: sandbox.MainConversation}
}

// send starts a conversation's next turn, and returns the memory that its agent had.
func (h *host) send(conversation *records.Conversation, prompt string) sandbox.Memory {
	agent, err := h.AttachAgent(h.t.Context(), h.record, *conversation, steps.SessionRestore{})
	require.NoError(h.t, err)
	conversation.Sent = &records.SentTurn{Loaded: agent.LoadedAgent, StartedAt: time.Now()}
	_, err = h.SendPrompt(h.t.Context(), h.record, *conversation, agent.KnownTurns, engine.Prompt{Text: prompt})
	require.NoError(h.t, err)
	return agent.Memory
}

// finish records the turn that was sent, as its workflow does, and returns it with its events.
func (h *host) finish(conversation *records.Conversation) sandbox.Turn {
	ctx, box := h.t.Context(), h.Store.Box(h.record.ID)
	end, err := h.CollectTurn(ctx, h.record, *conversation, engine.Prompt{}.Event(), false)
	require.NoError(h.t, err)
	saved, err := h.CheckpointTurn(ctx, h.record, *conversation, time.Now())
	require.NoError(h.t, err)
	require.Empty(h.t, saved.Failure)
	turn := end.Record(*conversation, saved, time.Now())
	require.NoError(h.t, box.SaveTurn(ctx, *conversation, turn))
	conversation.Turns++
	conversation.Sent = nil
	conversation.Session = saved.Session
	whole, err := box.TurnWithEvents(ctx, turn)
	require.NoError(h.t, err)
	return whole
}

func TestAnAgentInANewContainerRemembersFromItsSessionBlobOrElseFromTheTranscript(t *testing.T) {
	t.Parallel()
	for _, memory := range []sandbox.Memory{sandbox.Native, sandbox.Bootstrap} {
		t.Run(string(memory), func(t *testing.T) {
			t.Parallel()
			ctx, h := t.Context(), likePods(t)
			conversation := h.createReady()
			require.Equal(t, sandbox.Fresh, h.send(&conversation, "The codeword is OTTER"))
			require.Equal(t, sandbox.EndTurn, h.finish(&conversation).StopReason)

			require.NoError(t, h.Remove(ctx, h.record.Current))
			if memory == sandbox.Bootstrap {
				conversation.Session = records.SessionBlob{}
			}
			h.createReady()
			require.Equal(t, memory, h.send(&conversation, "What is the codeword?"))
			require.Contains(t, h.finish(&conversation).Reply, "OTTER")
		})
	}
}

func TestATurnWhosePodWasStoppedIsReadThroughAHelper(t *testing.T) {
	t.Parallel()
	h := likePods(t)
	conversation := h.createReady()
	h.send(&conversation, "!sleep 1000")
	require.NoError(t, h.Stop(t.Context(), h.record))

	turn := h.finish(&conversation)
	require.Equal(t, sandbox.Interrupted, turn.StopReason)
	require.Equal(t, "!sleep 1000", turn.Prompt)
	require.NotEmpty(t, turn.Checkpoint)
	require.Empty(t, h.containers())
}

func TestAStreamThatIsCutCleanlyDuringATurnIsRetriedAndDoesNotEndTheTurn(t *testing.T) {
	t.Parallel()
	mux := http.NewServeMux()
	guestapi.Journal.Handle(mux, func(ctx context.Context, _ guestapi.TurnID, _ io.Reader, output io.Writer) error {
		_ = json.NewEncoder(output).Encode(sandbox.Event{Kind: sandbox.EventPrompt})
		<-t.Context().Done()
		return ctx.Err()
	})
	near, far := net.Pipe()
	go func() { _ = guestapi.Serve(far, mux) }()
	guest, err := guestapi.NewClient(near)
	require.NoError(t, err)
	defer guest.Close()

	cutStream := func(sandbox.Event) error { return far.Close() }
	err = engine.FollowJournal(t.Context(), guest, records.Conversation{}, cutStream)
	require.Error(t, err)
	require.Empty(t, sandbox.CodeOf(err))
}
