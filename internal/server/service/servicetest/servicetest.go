// Package servicetest builds a service on a bucket in a temporary folder, a fake Temporal and a fake
// runtime. It is for the server's tests, and no program links it.
package servicetest

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

const (
	// Host is the name of the service's host.
	Host = "here"
	// Token is that of every worker's API.
	Token = "the-token"
	// SecretName names the one secret that the worker has.
	SecretName = "DEPLOY_KEY_FOR_TESTS"
	// SecretValue is that secret.
	SecretValue = "hunter2-hunter2"
)

// Fixture is a service, with the fakes that it runs on.
type Fixture struct {
	*service.Service
	Temporal *Temporal
	Runtime  *Runtime

	t *testing.T
	// sandboxes counts those that have been added.
	sandboxes int
}

// New returns a service that has no sandboxes.
func New(t *testing.T) *Fixture {
	t.Helper()
	bucket, err := store.Open(t.Context(), "file://"+t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, bucket.Close()) })
	resolver := secrets.Resolver{File: filepath.Join(t.TempDir(), "secrets.env")}
	require.NoError(t, os.WriteFile(resolver.File, []byte(SecretName+"="+SecretValue+"\n"), 0o600))

	log := slog.New(slog.DiscardHandler)
	temporal := &Temporal{Progress: map[string]dispatch.Progress{}, Agendas: map[string]wire.Agenda{}}
	runtime := &Runtime{States: map[string]sandbox.State{}}
	local := &engine.Engine{
		Host:     Host,
		Store:    bucket,
		Runtime:  &runtimes.Guests{Runtime: runtime},
		Gateways: runtimes.NewGateways(runtime, nil),
		Token:    Token,
		Log:      log,
	}
	hosts := fleet.New(fleet.Config{
		Host:    Host,
		Token:   Token,
		Timeout: time.Minute,
		Store:   bucket,
		Engine:  local,
		Polls:   temporal,
		Log:     log,
	})
	underTest := &service.Service{
		Info:     api.Info{Version: "test", Host: Host, TemporalAddress: "temporal.test:7233", TemporalNamespace: "default"},
		Temporal: temporal,
		Store:    bucket,
		Secrets:  resolver,
		Engine:   local,
		Fleet:    hosts,
		Tokens:   &tokens.Registry{Bucket: bucket},
		Log:      log,
	}
	return &Fixture{Service: underTest, Temporal: temporal, Runtime: runtime, t: t}
}

// AddSandbox adds a running sandbox that gets the secret, with its main conversation. Each one is a
// minute younger than the last. The edits change its record before that is saved.
func (f *Fixture) AddSandbox(name string, edits ...func(*records.Sandbox)) records.Sandbox {
	f.t.Helper()
	f.sandboxes++
	createdAt := time.Date(1999, time.January, 1, 0, f.sandboxes, 0, 0, time.UTC)
	record := records.Sandbox{
		Stamp:     records.Stamp{Epoch: 1},
		ID:        fmt.Sprintf("abcdef%010x", f.sandboxes),
		Name:      name,
		State:     sandbox.Running,
		Settings:  records.Settings{Spec: sandbox.Spec{Secrets: []string{SecretName}}.WithDefaults()},
		CreatedAt: createdAt,
		ActiveAt:  createdAt,
	}
	record.Current = record.NextPlacement(Host, 1)
	for _, edit := range edits {
		edit(&record)
	}
	require.NoError(f.t, f.Store.SaveSandbox(f.t.Context(), record))
	require.NoError(f.t, f.Store.Claim(f.t.Context(), record))
	f.AddConversation(record, sandbox.MainConversation)
	f.Runtime.States[record.Current.Container] = record.State
	return record
}

// OwnedBy is an edit for [Fixture.AddSandbox], which gives the sandbox to a user.
func OwnedBy(user string) func(*records.Sandbox) {
	return func(record *records.Sandbox) {
		record.Owner = records.Owner{Name: user, Restricted: true}
		record.Settings.Spec = sandbox.Spec{Egress: &sandbox.Egress{}}.WithDefaults()
	}
}

// AddToken makes a token, and returns its holder.
func (f *Fixture) AddToken(spec sandbox.TokenSpec) tokens.Caller {
	f.t.Helper()
	made, err := f.CreateToken(f.t.Context(), spec)
	require.NoError(f.t, err)
	return tokens.Caller{Token: made.Token, Value: made.Value}
}

// InState is an edit for [Fixture.AddSandbox].
func InState(state sandbox.State) func(*records.Sandbox) {
	return func(record *records.Sandbox) { record.State = state }
}

// AddConversation adds a conversation with no turns.
func (f *Fixture) AddConversation(record records.Sandbox, name string) records.Conversation {
	f.t.Helper()
	conversation := records.Conversation{
		Stamp:     records.Stamp{Epoch: 1},
		ID:        records.ConversationID(record.ID, uuid.New()),
		Name:      name,
		CreatedAt: record.CreatedAt,
	}
	require.NoError(f.t, f.Store.Box(record.ID).SaveConversation(f.t.Context(), conversation))
	return conversation
}

// AddTurn records the next turn of a sandbox's main conversation.
func (f *Fixture) AddTurn(record records.Sandbox, prompt, reply string) {
	f.t.Helper()
	ctx := f.t.Context()
	box := f.Store.Box(record.ID)
	conversation, err := box.Conversation(ctx, sandbox.Ref{Sandbox: record.Name})
	require.NoError(f.t, err)
	transcript, err := box.SaveEvents(ctx, []sandbox.Event{
		{Kind: sandbox.EventPrompt, Text: prompt},
		{Kind: sandbox.EventMessage, Text: reply},
		{Kind: sandbox.EventEnd},
	})
	require.NoError(f.t, err)
	conversation.Turns++
	conversation.Stamp.Seq++
	turn := sandbox.Turn{Turn: conversation.Turns, StopReason: sandbox.EndTurn}
	require.NoError(f.t, box.SaveTurn(ctx, conversation, records.Turn{Turn: turn, Transcript: transcript}))
	require.NoError(f.t, box.SaveConversation(ctx, conversation))
}

// AddHost adds another host that is up, whose worker is at a URL.
func (f *Fixture) AddHost(name, url string) {
	f.t.Helper()
	host := records.Host{Name: name, URL: url, SeenAt: time.Now(), Interval: time.Hour, Timeout: 5 * time.Hour}
	require.NoError(f.t, f.Store.SaveHost(f.t.Context(), host))
}

// OnlyRequest returns the one request that was submitted.
func (f *Fixture) OnlyRequest() wire.Request {
	f.t.Helper()
	submitted := f.Temporal.Submitted()
	require.Len(f.t, submitted, 1)
	return submitted[0]
}

// Uploaded returns the text of an upload.
func (f *Fixture) Uploaded(name, checksum string) string {
	f.t.Helper()
	text, err := store.ReadAll(f.Store.OpenUpload(f.t.Context(), name, checksum))
	require.NoError(f.t, err)
	return string(text)
}
