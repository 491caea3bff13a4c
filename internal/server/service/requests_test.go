package service_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/service"
	"github.com/respawn/respawn/internal/server/service/servicetest"
	"github.com/respawn/respawn/sandbox"
)

var (
	web      = sandbox.Ref{Sandbox: "web"}
	detached = service.Call{RequestID: "r1", Detach: true}
)

// useCase calls the service about a sandbox, which box names or identifies.
type useCase func(ctx context.Context, s *service.Service, box string) error

func errorOf[T any](_ T, err error) error { return err }

// onSandbox is the use case for a method that takes nothing but its sandbox.
func onSandbox(method func(*service.Service, context.Context, service.Call, string) (api.Outcome, error)) useCase {
	return func(ctx context.Context, s *service.Service, box string) error {
		return errorOf(method(s, ctx, detached, box))
	}
}

func create(in api.CreateInputBody) useCase {
	return func(ctx context.Context, s *service.Service, _ string) error {
		return errorOf(s.Create(ctx, detached, in))
	}
}

func set(in api.SetInputBody) useCase {
	return func(ctx context.Context, s *service.Service, box string) error {
		return errorOf(s.Set(ctx, detached, box, in))
	}
}

func prompt(text string) useCase {
	return func(ctx context.Context, s *service.Service, box string) error {
		return errorOf(s.Prompt(ctx, detached, sandbox.Ref{Sandbox: box}, text))
	}
}

func newConversation(in api.NewInputBody) useCase {
	return func(ctx context.Context, s *service.Service, box string) error {
		return errorOf(s.NewConversation(ctx, detached, box, in))
	}
}

func fork(in api.ForkInputBody) useCase {
	return func(ctx context.Context, s *service.Service, box string) error {
		return errorOf(s.Fork(ctx, detached, sandbox.Ref{Sandbox: box}, in))
	}
}

// helloChecksum is the SHA-256 of "hello".
const helloChecksum = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824"

// requestCases has the JSON of each request, less its id, as released clients build it. A request's
// digest is taken of that, so any difference makes a request id that is repeated across an upgrade a conflict.
var requestCases = map[string]struct {
	run  useCase
	want string
}{
	"create": {
		create(api.CreateInputBody{Name: "new", Title: "Mine", Settings: api.Settings{
			Spec: sandbox.Spec{Agent: sandbox.Agent{Name: "Codex"}, Network: "NONE"},
		}}),
		`{"op":"Create","sandbox":"new","change":{"spec":{"agent":"codex","network":"none"}},
		  "origin":{"from":{"sandbox":""},"title":"Mine"}}`,
	},
	"create with a script": {
		create(api.CreateInputBody{Name: "new", Settings: api.Settings{SetupScript: "hello"}}),
		`{"op":"Create","sandbox":"new",
		  "change":{"spec":{"setup":"setup.sh"},"uploads":{"setup":"` + helloChecksum + `"}}}`,
	},
	"set": {
		set(api.SetInputBody{
			Settings: api.Settings{Spec: sandbox.Spec{Repo: "/src"}, Uploads: sandbox.Uploads{Repo: helloChecksum}},
			Replace:  true,
			Unset:    []string{"Model", "ENV.Path", "Include.Local.json"},
		}),
		`{"op":"Set","sandbox":"web","change":{"spec":{"repo":"/src"},"uploads":{"repo":"` + helloChecksum + `"},
		  "replace":true,"unset":["model","env.Path","include.Local.json"]}}`,
	},
	"pause":      {onSandbox((*service.Service).Pause), `{"op":"Pause","sandbox":"web"}`},
	"stop":       {onSandbox((*service.Service).Stop), `{"op":"Stop","sandbox":"web"}`},
	"resume":     {onSandbox((*service.Service).Resume), `{"op":"RecycleResume","sandbox":"web"}`},
	"restart":    {onSandbox((*service.Service).Restart), `{"op":"Restart","sandbox":"web"}`},
	"remove":     {onSandbox((*service.Service).Remove), `{"op":"Remove","sandbox":"web"}`},
	"checkpoint": {onSandbox((*service.Service).Checkpoint), `{"op":"Checkpoint","sandbox":"web"}`},
	"reset": {
		func(ctx context.Context, s *service.Service, box string) error {
			return errorOf(s.Reset(ctx, detached, box, service.ResetOptions{Force: true, KeepWorkspace: true}))
		},
		`{"op":"Reset","sandbox":"web","force":true,"keep_workspace":true}`,
	},
	"recycle": {
		func(ctx context.Context, s *service.Service, box string) error {
			return errorOf(s.Recycle(ctx, detached, box, true))
		},
		`{"op":"Recycle","sandbox":"web","force":true}`,
	},
	"archive": {
		func(ctx context.Context, s *service.Service, box string) error {
			return errorOf(s.Archive(ctx, detached, box, true))
		},
		`{"op":"Archive","sandbox":"web","force":true}`,
	},
	"restore": {
		func(ctx context.Context, s *service.Service, box string) error {
			return errorOf(s.Restore(ctx, detached, box, "c1", true))
		},
		`{"op":"Restore","sandbox":"web","checkpoint":"c1","force":true}`,
	},
	"abort": {
		func(ctx context.Context, s *service.Service, box string) error {
			return errorOf(s.Abort(ctx, detached, box, "r0"))
		},
		`{"op":"Abort","sandbox":"web","target":"r0"}`,
	},
	"drain": {
		func(ctx context.Context, s *service.Service, _ string) error {
			return errorOf(s.Drain(ctx, detached, "east", true))
		},
		`{"op":"Drain","host":"east","force":true}`,
	},
	"undrain": {
		func(ctx context.Context, s *service.Service, _ string) error {
			return errorOf(s.Undrain(ctx, detached, "east"))
		},
		`{"op":"Drain","host":"east","undo":true}`,
	},
	"prompt, less its byte order mark": {
		prompt("\ufeffhello"),
		`{"op":"Turn","sandbox":"web","conversation":"main","prompt":{"upload":"` + helloChecksum + `","preview":"hello"}}`,
	},
	"steer": {
		func(ctx context.Context, s *service.Service, box string) error {
			in := api.SteerInputBody{Text: "hello", OnlyIntoTurn: true}
			return errorOf(s.Steer(ctx, detached, sandbox.Ref{Sandbox: box, Conversation: "idea"}, in))
		},
		`{"op":"Steer","sandbox":"web","conversation":"idea","only_into_turn":true,
		  "prompt":{"upload":"` + helloChecksum + `","preview":"hello"}}`,
	},
	"cancel": {
		func(ctx context.Context, s *service.Service, box string) error {
			return errorOf(s.Cancel(ctx, detached, sandbox.Ref{Sandbox: box}, "r0"))
		},
		`{"op":"Cancel","sandbox":"web","conversation":"main","target":"r0"}`,
	},
	"new, which does not spell out a parent that is main": {
		newConversation(api.NewInputBody{Name: "idea"}),
		`{"op":"NewConversation","sandbox":"web","conversation":"idea","origin":{"from":{"sandbox":"web"}}}`,
	},
	"new with a parent elsewhere": {
		newConversation(api.NewInputBody{
			Name:          "idea",
			Parent:        "old",
			ParentSandbox: "other",
			Overrides:     api.Overrides{Agent: sandbox.Agent{Name: "Gemini"}, Model: "m", Title: "Mine"},
		}),
		`{"op":"NewConversation","sandbox":"web","conversation":"idea",
		  "origin":{"from":{"sandbox":"other","conversation":"old"},"agent":"gemini","model":"m","title":"Mine"}}`,
	},
	"fork, which does spell out a parent that is main": {
		fork(api.ForkInputBody{To: "copy", At: new(0), Drop: []sandbox.Range{{First: 1, Last: 2}}, WithSystem: true}),
		`{"op":"Fork","sandbox":"copy","conversation":"main","origin":{"from":{"sandbox":"web","conversation":"main"},
		  "at":0,"drop":[{"first":1,"last":2}],"with_system":true}}`,
	},
	"fork from a summary": {
		fork(api.ForkInputBody{To: "web/idea", Summary: "hello", Overrides: api.Overrides{Model: "m"}}),
		`{"op":"Fork","sandbox":"web","conversation":"idea",
		  "origin":{"from":{"sandbox":"web","conversation":"main"},"summary":"` + helloChecksum + `","model":"m"}}`,
	},
	"remove a conversation": {
		func(ctx context.Context, s *service.Service, box string) error {
			return errorOf(s.RemoveConversation(ctx, detached, sandbox.Ref{Sandbox: box}, true))
		},
		`{"op":"RemoveConversation","sandbox":"web","conversation":"main","force":true}`,
	},
}

func requireRequest(t *testing.T, f *servicetest.Fixture, wantWithoutID string) {
	t.Helper()
	got, err := json.Marshal(f.OnlyRequest())
	require.NoError(t, err)
	require.JSONEq(t, strings.Replace(wantWithoutID, "{", `{"id":"r1",`, 1), string(got))
}

func TestEachUseCaseBuildsTheRequestThatReleasedClientsDo(t *testing.T) {
	t.Parallel()
	for name, c := range requestCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := servicetest.New(t)
			f.AddSandbox("web")
			require.NoError(t, c.run(t.Context(), f.Service, "web"))
			requireRequest(t, f, c.want)
		})
	}
}

func TestASandboxThatIsGivenByItsIDIsNamedInTheRequest(t *testing.T) {
	t.Parallel()
	for name, c := range requestCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := servicetest.New(t)
			require.NoError(t, c.run(t.Context(), f.Service, f.AddSandbox("web").ID))
			requireRequest(t, f, c.want)
		})
	}
}

func TestAScriptIsStoredForANewSandboxWhoseNameIsTheIDOfAnother(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	name := f.AddSandbox("web").ID
	_, err := f.Create(t.Context(), detached, api.CreateInputBody{Name: name, Settings: api.Settings{SetupScript: "ls"}})
	require.NoError(t, err)
	require.Equal(t, "ls", f.Uploaded(name, f.OnlyRequest().Change.Uploads.Setup))
}

func TestAMadeUpNameIsTheSameForTheSameRequestID(t *testing.T) {
	t.Parallel()
	f := servicetest.New(t)
	nameFor := func(requestID string) string {
		outcome, err := f.Create(t.Context(), service.Call{RequestID: requestID}, api.CreateInputBody{})
		require.NoError(t, err)
		return outcome.Name
	}
	require.Regexp(t, `^sandbox-[0-9a-f]{10}$`, nameFor("a"))
	require.Equal(t, nameFor("a"), nameFor("a"))
	require.NotEqual(t, nameFor("a"), nameFor("b"))
	require.NotEqual(t, nameFor(""), nameFor(""))
}

func TestBadInputIsRefusedWithNothingSubmitted(t *testing.T) {
	t.Parallel()
	withSpec := func(spec sandbox.Spec) useCase {
		return create(api.CreateInputBody{Name: "new", Settings: api.Settings{Spec: spec}})
	}
	badRequestID := func(ctx context.Context, s *service.Service, box string) error {
		return errorOf(s.Stop(ctx, service.Call{RequestID: "two words"}, box))
	}
	badHost := func(ctx context.Context, s *service.Service, _ string) error {
		return errorOf(s.Drain(ctx, detached, "East!", false))
	}
	unknownAgent := sandbox.Agent{Name: "hal"}
	script := api.Settings{SetupScript: "ls"}
	cases := map[string]struct {
		run     useCase
		message string
	}{
		"request id":          {badRequestID, "a request id is"},
		"host":                {badHost, "not a valid name"},
		"sandbox":             {create(api.CreateInputBody{Name: "Web!"}), "not a valid name"},
		"sandbox with script": {create(api.CreateInputBody{Name: "Web!", Settings: script}), "not a valid name"},
		"conversation":        {newConversation(api.NewInputBody{Name: "Idea!"}), "not a valid name"},
		"fork's destination":  {fork(api.ForkInputBody{To: "a/b/c"}), "not a valid name"},
		"spec's agent":        {withSpec(sandbox.Spec{Agent: unknownAgent}), "unknown agent"},
		"path not uploaded":   {withSpec(sandbox.Spec{Setup: "setup.sh"}), "upload it first"},
		"field to unset":      {set(api.SetInputBody{Unset: []string{"colour"}}), "cannot be unset"},
		"blank prompt":        {prompt(" \n"), "is empty"},
		"binary prompt":       {prompt("\xff"), "not UTF-8"},
		"long prompt":         {prompt(strings.Repeat("a", sandbox.MaxPromptBytes+1)), "over the limit"},
		"thread":              {fork(api.ForkInputBody{To: "web/a", Thread: "@@ nonsense\n"}), "nonsense"},
		"summary and thread":  {fork(api.ForkInputBody{To: "web/a", Summary: "a", Thread: "b"}), "no turns to edit"},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := servicetest.New(t)
			f.AddSandbox("web")
			err := c.run(t.Context(), f.Service, "web")
			require.ErrorContains(t, err, c.message)
			require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
			require.Empty(t, f.Temporal.Submitted())
		})
	}
}
