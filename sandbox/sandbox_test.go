package sandbox_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

func TestANameIs1To48LowerCaseLettersDigitsAndDashes(t *testing.T) {
	for _, name := range []string{"a", "web-2", strings.Repeat("a", 48)} {
		assert.NoError(t, sandbox.ValidateName(name))
	}
	for _, name := range []string{"", strings.Repeat("a", 49), "Web", "a_b", "a b", "a/b", "..", "é", "web\n"} {
		assert.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(sandbox.ValidateName(name)), "%q", name)
	}
}

func TestABareSandboxMeansItsMainConversation(t *testing.T) {
	for text, want := range map[string]string{"web": "web/main", "web/fix": "web/fix"} {
		ref, err := sandbox.ParseRef(text)
		require.NoError(t, err)
		require.Equal(t, want, ref.String())
	}
	for _, text := range []string{"", "web/", "/fix", "a/b/c"} {
		_, err := sandbox.ParseRef(text)
		assert.Error(t, err, text)
	}
}

func TestARangeIsOneTurnOrTwoInOrder(t *testing.T) {
	for text, want := range map[string]sandbox.Range{
		"3":    {First: 3, Last: 3},
		"1-40": {First: 1, Last: 40},
		"2-2":  {First: 2, Last: 2},
	} {
		got, err := sandbox.ParseRange(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, text := range []string{
		"", "0", "0-2", "-3", "3-", "4-3", "1-2-3", "1--2", "a", "1.5", "99999999999999999999",
	} {
		_, err := sandbox.ParseRange(text)
		assert.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err), "%q", text)
	}
}

func TestDurationsAndSizesSurviveJSONExactly(t *testing.T) {
	for _, want := range []sandbox.Spec{
		{TurnTimeout: sandbox.Never, Memory: 4 << 30},
		{TurnTimeout: sandbox.Duration(10 * time.Hour), Memory: 4<<30 + 1},
		{TurnTimeout: sandbox.Duration(time.Hour + 10*time.Second), Agent: sandbox.Agent{Name: sandbox.Codex}},
		{TurnTimeout: sandbox.Duration(10 * time.Millisecond), Agent: sandbox.Agent{Command: []string{"mine"}}},
	} {
		data, err := json.Marshal(want)
		require.NoError(t, err)
		var got sandbox.Spec
		require.NoError(t, json.Unmarshal(data, &got))
		require.Equal(t, want, got)
	}
	var d sandbox.Duration
	require.NoError(t, d.UnmarshalText([]byte("7d")))
	require.EqualValues(t, 7*24*time.Hour, d)
	for _, text := range []string{"", "10", "0s", "-1ns", "1.5d", "999999d"} {
		assert.Error(t, d.UnmarshalText([]byte(text)), text)
	}
}

func TestOnlyFixedWordsLoseTheirCase(t *testing.T) {
	typed := sandbox.Spec{Agent: sandbox.Agent{Name: "Claude"}, Network: "NONE", Model: "Opus"}
	want := sandbox.Spec{Agent: sandbox.Agent{Name: sandbox.Claude}, Network: sandbox.NetworkNone, Model: "Opus"}
	require.Equal(t, want, typed.Canonical())
	require.Equal(t, "NONE", typed.WithDefaults().Network, "a workflow that is replayed must get what it got before")

	own := sandbox.Spec{Agent: sandbox.Agent{Command: []string{"Claude"}}, Network: "Backend"}
	require.Equal(t, own, own.Canonical())
}

func full() sandbox.Spec {
	return sandbox.Spec{
		Model: "sonnet", Env: map[string]string{"A": "1", "B": "2"}, Labels: map[string]string{"a.b": "c"},
		Secrets: []string{"ONE", "TWO"}, Git: sandbox.Git{Name: "Ada", TokenSecret: "GIT"},
	}
}

func TestWithoutDropsFieldsAndItemsFromACopy(t *testing.T) {
	spec := full()
	got, err := spec.Without([]string{"model", "env.A", "env.ABSENT", "labels.a.b", "secrets.ONE", "git.token_secret"})
	require.NoError(t, err)
	require.Equal(t, sandbox.Spec{
		Env:     map[string]string{"B": "2"},
		Labels:  map[string]string{},
		Secrets: []string{"TWO"},
		Git:     sandbox.Git{Name: "Ada"},
	}, got)
	require.Equal(t, full(), spec)
	for _, field := range []string{"", "modl", "env.", "model.x"} {
		_, err := spec.Without([]string{field})
		assert.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err), "%q", field)
	}
}

func TestADiskIsKeptUntilAChangeReplacesOrUnsetsIt(t *testing.T) {
	spec := sandbox.Spec{Disk: 20 << 30}
	require.Equal(t, spec.Disk, spec.Merge(sandbox.Spec{Model: "opus"}).Disk)
	require.EqualValues(t, 50<<30, spec.Merge(sandbox.Spec{Disk: 50 << 30}).Disk)
	unset, err := spec.Without([]string{"disk"})
	require.NoError(t, err)
	require.Zero(t, unset.Disk)
}

func TestMergeAddsToMapsAndListsOfACopy(t *testing.T) {
	spec, want := full(), full()
	want.Env["A"] = "new"
	want.Secrets = []string{"ONE", "TWO", "THREE"}
	want.Git.Email = "ada@example.com"
	change := sandbox.Spec{
		Env:     map[string]string{"A": "new"},
		Secrets: []string{"TWO", "THREE"},
		Git:     sandbox.Git{Email: "ada@example.com"},
	}
	require.Equal(t, want, spec.Merge(change))
	require.Equal(t, full(), spec)
}

func TestValidateNamesWhatCannotWorkAndEchoesNoSecret(t *testing.T) {
	for _, c := range []struct {
		spec sandbox.Spec
		want string
	}{
		{sandbox.Spec{Agent: sandbox.Agent{Name: "cluade"}}, "unknown agent"},
		{sandbox.Spec{Agent: sandbox.Agent{StateEnv: "HOME"}}, "agent.command"},
		{sandbox.Spec{Agent: sandbox.Agent{Command: []string{"a"}, SessionFiles: []string{"*"}}}, "agent.state_env"},
		{sandbox.Spec{Branch: "--upload-pack=x"}, "branch"},
		{sandbox.Spec{Repo: "https://hunter2@example.com/a"}, "login in its URL"},
		{sandbox.Spec{Repo: "ssh://git:hunter2@example.com/a"}, "login in its URL"},
		{sandbox.Spec{Repo: "https://a:hunter2%@example.com/a"}, "not a valid URL"},
		{sandbox.Spec{Env: map[string]string{"A=B": ""}}, "env"},
		{sandbox.Spec{Env: map[string]string{"A": "hunter2\x00"}}, "NUL"},
		{sandbox.Spec{Secrets: []string{"KEY=hunter2"}}, "never values"},
		{sandbox.Spec{Git: sandbox.Git{TokenSecret: "glpat-hunter2"}}, "never values"},
		{sandbox.Spec{Network: "host"}, "host's network"},
		{sandbox.Spec{Network: "container:other"}, "network"},
		{sandbox.Spec{CPUs: -1}, "cpus"},
		{sandbox.Spec{Disk: 20}, "disk: 20B is under the least"},
		{sandbox.Spec{CPUs: math.NaN()}, "NaN"},
		{sandbox.Spec{Memory: 32<<20 - 1}, "memory"},
		{sandbox.Spec{Checkpoint: sandbox.CheckpointPolicy{Exclude: []string{"["}}}, "checkpoint.exclude"},
	} {
		if err := c.spec.Validate(); assert.ErrorContains(t, err, c.want) {
			assert.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	for _, spec := range []sandbox.Spec{
		{},
		full().WithDefaults(),
		{Repo: "ssh://git@example.com/a", Branch: "fix/a-1", Memory: 32 << 20},
		{Repo: "git@example.com:a"},
	} {
		assert.NoError(t, spec.Validate())
	}
}

func TestASpecMayBe64KiBAndNoMore(t *testing.T) {
	spec := sandbox.Spec{Model: strings.Repeat("x", sandbox.MaxSpecBytes-len(`{"model":""}`))}
	require.NoError(t, spec.Validate())
	spec.Model += "x"
	require.ErrorContains(t, spec.Validate(), "over the limit of 64KiB")
}

func TestATurnJoinsItsPiecesAndKeepsEachToolCallOnce(t *testing.T) {
	turn := sandbox.Turn{}.WithEvents([]sandbox.Event{
		{Kind: sandbox.EventPrompt, Text: "go"},
		{Kind: sandbox.EventMessage, Text: "Look"},
		{Kind: sandbox.EventMessage, Text: "ing."},
		{Kind: sandbox.EventTool, Tool: sandbox.ToolCall{ID: "1", Title: "ls", Status: sandbox.Pending}},
		{Kind: sandbox.EventMessage, Text: "Done."},
		{Kind: sandbox.EventTool, Tool: sandbox.ToolCall{ID: "1", Status: sandbox.Completed}},
	})
	require.Equal(t, []string{"go", "Looking.\n\nDone."}, []string{turn.Prompt, turn.Reply})
	require.Len(t, turn.Events, 4)
	require.Equal(t, sandbox.ToolCall{ID: "1", Title: "ls", Status: sandbox.Completed}, turn.Events[2].Tool)
}
