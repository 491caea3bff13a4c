package activities_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

var (
	alice = records.Owner{Name: "alice", Restricted: true}
	bob   = records.Owner{Name: "bob", Restricted: true}
)

func (f *fixture) addSandboxOf(owner records.Owner, name string) records.Sandbox {
	thread := newThread(name)
	thread.Record.Owner = owner
	writes := steps.Writes{SandboxID: thread.Record.ID, Record: &thread.Record, Conversation: &thread.Conversation}
	require.NoError(f.t, f.Save(f.t.Context(), writes))
	return thread.Record
}

func TestAUsersRequestLoadsNothingOfAnothersSandbox(t *testing.T) {
	f := newFixture(t)
	f.addSandboxOf(alice, "web")
	for op, code := range map[wire.Op]sandbox.Code{
		wire.Turn: sandbox.CodeNotFound, wire.Create: sandbox.CodeConflict, wire.Fork: sandbox.CodeConflict,
	} {
		_, err := f.Load(t.Context(), wire.Request{ID: "r", Op: op, Sandbox: "web", By: bob})
		require.Equal(t, code, sandbox.CodeOf(err), op)
		_, err = f.Load(t.Context(), wire.Request{ID: "r", Op: op, Sandbox: "web", By: alice})
		require.NoError(t, err)
	}
	pastItsTurns := wire.Origin{From: sandbox.Ref{Sandbox: "web"}, At: new(7)}
	_, err := f.LoadSource(t.Context(), steps.SourceInput{Origin: pastItsTurns, By: bob})
	require.Equal(t, records.ErrNoSandbox("web"), err)
}

func TestAQuotaCountsTheUsersOtherSandboxes(t *testing.T) {
	f := newFixture(t)
	token, _ := tokens.Issue(sandbox.TokenSpec{Name: "alice", MaxSandboxes: 3}, records.Owner{}, time.Now())
	require.NoError(t, f.store.AddToken(t.Context(), token))
	f.addSandboxOf(alice, "hers")
	f.addSandboxOf(bob, "his")
	beingMade := f.addSandboxOf(alice, "new")

	quota, err := f.ReadQuota(t.Context(), steps.QuotaInput{Owner: alice, SandboxID: beingMade.ID})
	require.NoError(t, err)
	require.Equal(t, steps.Quota{Max: 3, Used: 1}, quota)
	_, err = f.ReadQuota(t.Context(), steps.QuotaInput{Owner: bob})
	require.Equal(t, sandbox.CodeConflict, sandbox.CodeOf(err), "a user whose token is gone makes no sandbox")
}
