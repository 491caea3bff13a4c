package service_test

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// asUser makes a user's token, and returns the context of its calls.
func asUser(t *testing.T, f *servicetest.Fixture, name string, grants sandbox.Grants) context.Context {
	return tokens.WithCaller(t.Context(), f.AddToken(sandbox.TokenSpec{Name: name, Secrets: grants}))
}

func user(name string) *records.Owner { return &records.Owner{Name: name, Restricted: true} }

func assertCode(t *testing.T, code sandbox.Code, err error) {
	t.Helper()
	assert.Equal(t, code, sandbox.CodeOf(err), "%v", err)
}

func TestATakenNameIsAConflictAndAnothersSourceIsNotFound(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	bob := asUser(t, f, "bob", nil)
	hers := f.AddSandbox("hers", servicetest.OwnedBy("alice"))
	f.AddSandbox("released")
	f.AddSandbox("as-admin", func(record *records.Sandbox) { record.Owner.Name = "bob" })
	f.AddSandbox("his", servicetest.OwnedBy("bob"))
	his := sandbox.Ref{Sandbox: "his"}

	for _, name := range []string{"hers", hers.ID, "released", "as-admin"} {
		assertCode(t, sandbox.CodeConflict, errorOf(f.Create(bob, service.Call{}, api.CreateInputBody{Name: name})))
		assertCode(t, sandbox.CodeConflict, errorOf(f.Fork(bob, service.Call{}, his, api.ForkInputBody{To: name + "/x"})))

		source := sandbox.Ref{Sandbox: name}
		parent := api.NewInputBody{Name: "x", ParentSandbox: name}
		assertCode(t, sandbox.CodeNotFound, errorOf(f.Fork(bob, service.Call{}, source, api.ForkInputBody{To: "his/x"})))
		assertCode(t, sandbox.CodeNotFound, errorOf(f.NewConversation(bob, service.Call{}, "his", parent)))
		assert.Equal(t, records.ErrNoSandbox(name), errorOf(f.DiffStat(bob, his, service.DiffOptions{To: source})))
	}
	assert.Empty(t, f.Temporal.Submitted())
}

func TestAParentInAnothersSandboxIsNotNamed(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	parent := f.AddConversation(f.AddSandbox("private"), "plans")
	his := f.AddSandbox("his", servicetest.OwnedBy("bob"))
	child := f.AddConversation(his, "fork")
	child.Stamp.Seq++
	child.Parent = parent.ID
	require.NoError(t, f.Store.Box(his.ID).SaveConversation(t.Context(), child))

	for ctx, want := range map[context.Context]string{t.Context(): "private/plans", asUser(t, f, "bob", nil): ""} {
		box, err := f.Status(ctx, "his")
		require.NoError(t, err)
		fork, _ := box.Conversation("fork")
		assert.Equal(t, want, fork.ParentName)
	}
}

func TestAnothersRequestIDIsNotFoundAfterItsSandboxHasGone(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	alice, bob := asUser(t, f, "alice", nil), asUser(t, f, "bob", nil)
	f.Temporal.Progress["respawn/web/r1"] = dispatch.Progress{Op: wire.Remove, By: user("alice")}
	f.Temporal.EndWith(wire.Result{State: sandbox.Removed}, nil)

	for _, call := range []service.Call{{RequestID: "r1", MayRepeat: true}, {RequestID: "r1", Rejoin: true}} {
		assert.NoError(t, errorOf(f.Remove(alice, call, "web")))
		assertCode(t, sandbox.CodeNotFound, errorOf(f.Remove(bob, call, "web")))
	}
	operation, err := f.Operation(alice, "web", "r1")
	require.NoError(t, err)
	assert.Equal(t, "alice", operation.By)

	f.AddSandbox("web", servicetest.OwnedBy("bob"))
	assertCode(t, sandbox.CodeNotFound, errorOf(f.Operation(bob, "web", "r1")))
	assertCode(t, sandbox.CodeNotFound, errorOf(f.Remove(bob, service.Call{RequestID: "r1", Rejoin: true}, "web")))
	assertCode(t, sandbox.CodeNotFound, errorOf(f.Remove(alice, service.Call{RequestID: "r1"}, "web")))
	assert.Equal(t, *user("alice"), f.OnlyRequest().By)
}

func TestAUserSeesAnAdminsOperationOnlyOnItsOwnSandbox(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	bob := asUser(t, f, "bob", nil)
	madeAt := f.AddSandbox("web", servicetest.OwnedBy("bob")).CreatedAt
	admins := dispatch.Progress{Op: wire.Stop, By: &records.Owner{}, StartedAt: madeAt.Add(-time.Second)}
	f.Temporal.Progress["respawn/web/on-a-namesake"] = admins
	admins.StartedAt = madeAt.Add(time.Second)
	f.Temporal.Progress["respawn/web/on-his"] = admins

	assert.NoError(t, errorOf(f.Operation(bob, "web", "on-his")))
	assertCode(t, sandbox.CodeNotFound, errorOf(f.Operation(bob, "web", "on-a-namesake")))
}

func TestAUserNamesOnlyItsOwnUploads(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	alice, bob := asUser(t, f, "alice", nil), asUser(t, f, "bob", nil)
	var checksums []string
	for _, ctx := range []context.Context{t.Context(), alice, bob} {
		uploaded, err := f.UploadFile(ctx, "web", strings.NewReader("the same bytes"))
		require.NoError(t, err)
		checksums = append(checksums, uploaded.Checksum)
	}
	others, his := checksums[:2], checksums[2]
	creating := func(checksum string) api.CreateInputBody {
		settings := api.Settings{Spec: sandbox.Spec{Repo: "."}, Uploads: sandbox.Uploads{Repo: checksum}}
		return api.CreateInputBody{Name: "web", Settings: settings}
	}

	for _, checksum := range others {
		assert.ErrorIs(t, errorOf(f.Create(bob, service.Call{}, creating(checksum))), store.ErrNoUpload)
	}
	require.NoError(t, errorOf(f.Create(bob, service.Call{Detach: true}, creating(his))))
	f.AddSandbox("web", servicetest.OwnedBy("bob"))
	for _, checksum := range others {
		session := api.ImportInputBody{Upload: checksum}
		assert.ErrorIs(t, errorOf(f.OpenUpload(bob, "web", checksum)), store.ErrNoUpload)
		assert.ErrorIs(t, errorOf(f.Sync(bob, service.Call{}, "web", checksum)), store.ErrNoUpload)
		assert.ErrorIs(t, errorOf(f.Import(bob, service.Call{}, sandbox.Ref{Sandbox: "web"}, session)), store.ErrNoUpload)
	}
	assert.Equal(t, "the same bytes", f.Uploaded("web", f.OnlyRequest().Change.Uploads.Repo))
}

func TestAUsersTextIsMaskedForItsGrantsAlone(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	secrets := "GRANTED=granted-value\nOTHER=other-value\nCLAUDE_CODE_OAUTH_TOKEN=login-value\n"
	require.NoError(t, os.WriteFile(f.Secrets.File, []byte(secrets), 0o600))
	bob := asUser(t, f, "bob", sandbox.Grants{"GRANTED": nil})
	f.AddSandbox("his", servicetest.OwnedBy("bob"))
	f.AddSandbox("theirs", func(record *records.Sandbox) { record.Settings.Spec.Secrets = []string{"OTHER"} })

	for _, name := range []string{"his", "theirs", "unmade"} {
		uploaded, err := f.UploadText(bob, name, api.UploadPrompt, "granted-value other-value login-value")
		require.NoError(t, err)
		assert.NotContains(t, uploaded.Preview, "granted-value", name)
		assert.Contains(t, uploaded.Preview, "other-value login-value", name)
	}
}

func TestAUsersTextIsMaskedOnlyWithSecretsThatItMayRead(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	asked := t.TempDir() + "/asked"
	f.Secrets.Command = `echo "$SANDBOX_OWNER $SECRET_NAME" >> ` + asked
	spec := sandbox.TokenSpec{Name: "bob", Secrets: sandbox.Grants{"GRANTED": nil, "OUTSIDE": {"api.example.com"}}}
	bob := tokens.WithCaller(t.Context(), f.AddToken(spec))
	creating := func(secret string) api.CreateInputBody {
		return api.CreateInputBody{Title: "A title", Settings: api.Settings{Spec: sandbox.Spec{Secrets: []string{secret}}}}
	}

	assert.ErrorContains(t, errorOf(f.Create(bob, service.Call{}, creating("OTHER"))), "OTHER")
	assert.NoFileExists(t, asked)
	require.NoError(t, errorOf(f.Create(bob, service.Call{Detach: true}, creating("GRANTED"))))
	questions, err := os.ReadFile(asked)
	require.NoError(t, err)
	assert.Equal(t, "bob GRANTED\n", string(questions))
	assert.NotNil(t, f.OnlyRequest().Change.Spec.Egress)
}

func TestAUsersSetIsCheckedAsItWouldLeaveTheSpec(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	bob := asUser(t, f, "bob", sandbox.Grants{"GIT": {"git.example.com"}})
	f.AddSandbox("web", servicetest.OwnedBy("bob"), func(record *records.Sandbox) {
		record.Settings.Spec.Repo = "https://git.example.com/app"
		record.Settings.Spec.Git.TokenSecret = "GIT"
	})
	setting := func(spec sandbox.Spec) api.SetInputBody { return api.SetInputBody{Settings: api.Settings{Spec: spec}} }

	for _, refused := range []api.SetInputBody{
		{Unset: []string{"egress"}},
		setting(sandbox.Spec{Repo: "https://elsewhere.example.com/app"}),
		setting(sandbox.Spec{Network: "backend"}),
		setting(sandbox.Spec{Secrets: []string{"GIT"}}),
		setting(sandbox.Spec{Egress: &sandbox.Egress{Allow: []string{"10.0.0.1"}}}),
	} {
		assertCode(t, sandbox.CodeInvalid, errorOf(f.Set(bob, service.Call{}, "web", refused)))
	}
	require.NoError(t, errorOf(f.Set(bob, service.Call{}, "web", api.SetInputBody{Replace: true})))
	assert.NotNil(t, f.OnlyRequest().Change.Spec.Egress)
}

func TestAUsersDiskUsageHasOnlyItsOwn(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	bob := asUser(t, f, "bob", nil)
	his, hers := f.AddSandbox("his", servicetest.OwnedBy("bob")), f.AddSandbox("hers", servicetest.OwnedBy("alice"))
	fork := f.AddSandbox("admins-fork")
	for _, record := range []records.Sandbox{his, hers} {
		id := records.InstallID(record.InstallKey("image", "inputs"), time.Now())
		require.NoError(t, f.Store.SaveInstall(t.Context(), records.Install{ID: id, Owner: record.Owner}))
		require.NoError(t, f.Store.Box(record.ID).PinInstall(t.Context(), id))
		require.NoError(t, f.Store.Box(fork.ID).PinInstall(t.Context(), id))
	}
	require.NoError(t, errorOf(f.UploadFile(t.Context(), "his", strings.NewReader("the admin's"))))

	usage, err := f.DiskUsage(bob)
	require.NoError(t, err)
	require.Len(t, usage.Sandboxes, 1)
	require.Len(t, usage.Installs, 1)
	assert.Equal(t, []string{"his"}, usage.Installs[0].UsedBy)
	assert.Equal(t, usage.Sandboxes[0].OwnBytes+usage.Installs[0].Bytes, usage.TotalBytes)
}

func TestUsersWithTheSameRequestIDGetDifferentNames(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	call := service.Call{RequestID: "1"}
	assert.NotEqual(t, call.MadeUpName(asUser(t, f, "alice", nil), ""), call.MadeUpName(asUser(t, f, "bob", nil), ""))
}

func TestNamedTokensWaitForEveryHostToHaveThem(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	bob := asUser(t, f, "bob", nil)
	f.AddHost("old", "http://old.test")
	assertCode(t, sandbox.CodeConflict, errorOf(f.CreateToken(t.Context(), sandbox.TokenSpec{Name: "alice"})))
	assert.ErrorContains(t, errorOf(f.Create(bob, service.Call{}, api.CreateInputBody{})), "named tokens")
}

func TestATokenThatCannotBeMadeIsRefused(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	for want, spec := range map[string]sandbox.TokenSpec{
		"workers' own":      {Name: "admin"},
		"not a valid name":  {Name: "Alice"},
		"not a role":        {Name: "a", Role: "root"},
		"for the role user": {Name: "a", Role: sandbox.RoleViewer, MaxSandboxes: 1},
		"above 0":           {Name: "a", MaxSandboxes: -1},
		"never values":      {Name: "a", Secrets: sandbox.Grants{"sk-123": nil}},
		"name each one":     {Name: "a", Secrets: sandbox.Grants{"KEY": {"*"}}},
		"the hosts of KEY":  {Name: "a", Secrets: sandbox.Grants{"KEY": {""}}},
	} {
		err := errorOf(f.CreateToken(t.Context(), spec))
		assertCode(t, sandbox.CodeInvalid, err)
		assert.ErrorContains(t, err, want)
	}
}

func TestANameGoesToOneTokenAtMost(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	made := make(chan sandbox.NewToken, 8)
	var making sync.WaitGroup
	for range cap(made) {
		making.Go(func() {
			if token, err := f.CreateToken(t.Context(), sandbox.TokenSpec{Name: "alice"}); err == nil {
				made <- token
			}
		})
	}
	making.Wait()
	listed, err := f.ListTokens(t.Context())
	require.NoError(t, err)
	assert.LessOrEqual(t, len(made), 1)
	assert.Len(t, listed, len(made))
}
