package secrets_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/sandbox"
)

// resolver reads a file with this content, in an environment with no agent's credentials.
func resolver(t *testing.T, content string) secrets.Resolver {
	for _, name := range []string{"ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "CODEX_AUTH_JSON"} {
		t.Setenv(name, "")
		t.Setenv("RESPAWN_SECRET_"+name, "")
	}
	r := secrets.Resolver{File: filepath.Join(t.TempDir(), "secrets.env")}
	require.NoError(t, os.WriteFile(r.File, []byte(content), 0o600))
	return r
}

func naming(agent sandbox.AgentName, names ...string) secrets.Subject {
	spec := sandbox.Spec{Agent: sandbox.Agent{Name: agent}, Secrets: names}
	return secrets.Subject{Sandbox: "web", Owner: "alice", Spec: spec}
}

func TestASpecGetsWhatItNamesAndItsOwnAgentsCredential(t *testing.T) {
	r := resolver(t, "FILED=from the file\nBOTH=loses\nRESPAWN_SECRET_PREFIXED=works too\nUNNAMED=stays")
	t.Setenv("RESPAWN_SECRET_BOTH", "wins")
	t.Setenv("ANTHROPIC_API_KEY", "claude's")
	t.Setenv("OPENAI_API_KEY", "codex's")
	values, err := r.Variables(t.Context(), naming(sandbox.Claude, "FILED", "BOTH", "PREFIXED"))
	require.NoError(t, err)
	require.Equal(t, map[string]string{
		"FILED":             "from the file",
		"BOTH":              "wins",
		"PREFIXED":          "works too",
		"ANTHROPIC_API_KEY": "claude's",
	}, values)
}

func TestNoOtherVariableOfTheWorkerCanBeReached(t *testing.T) {
	const private = "the worker's own value"
	r := resolver(t, "")
	for _, name := range []string{"DATABASE_PASSWORD", "OPENAI_API_KEY", "RESPAWN_TOKEN", "RESPAWN_SECRET_COMMAND"} {
		t.Setenv(name, private)
	}
	for _, name := range []string{
		"DATABASE_PASSWORD", "OPENAI_API_KEY", "RESPAWN_TOKEN", "COMMAND", "RESPAWN_SECRET_COMMAND",
	} {
		subject := naming(sandbox.Claude, name)
		subject.Spec.Git.TokenSecret = name
		_, err := r.Variables(t.Context(), subject)
		require.ErrorContains(t, err, "the secret "+name+" is not set")
		require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
		_, err = r.GitToken(t.Context(), subject)
		require.ErrorContains(t, err, "is not set")

		set, err := r.Masks(t.Context(), subject, subject.Spec.Agent)
		require.NoError(t, err)
		assert.Equal(t, private, set.String(private), "masking would confirm a guess at %s", name)
	}
}

func TestMasksHideEverySecretThatASandboxGets(t *testing.T) {
	r := resolver(t, "NPM=npm-secret\nGIT=git-secret\nOTHER=not-its-own")
	t.Setenv("ANTHROPIC_API_KEY", "claude-key")
	t.Setenv("OPENAI_API_KEY", "codex-key")
	subject := naming(sandbox.Claude, "NPM", "SINCE_REMOVED")
	subject.Spec.Git.TokenSecret = "GIT"
	set, err := r.Masks(t.Context(), subject, sandbox.Agent{Name: sandbox.Codex})
	require.NoError(t, err)
	masked := set.String("npm-secret git-secret claude-key codex-key not-its-own")
	require.Equal(t, "********** ********** ********** ********* not-its-own", masked)
}

func TestAWorkerOffersItsFileAndItsPrefixedVariablesAndNothingElse(t *testing.T) {
	r := resolver(t, "FILED=from the file")
	t.Setenv("RESPAWN_SECRET_SET", "from a variable")
	t.Setenv("RESPAWN_SECRET_COMMAND", "the flag's")
	t.Setenv("PRIVATE", "the worker's")
	require.Subset(t, r.AllValues(), []string{"from the file", "from a variable"})
	require.NotContains(t, r.AllValues(), "the flag's")
	require.NotContains(t, r.AllValues(), "the worker's")
	r.Command = "exit 1"
	require.Empty(t, r.AllValues())
}

func TestTheFileIsReadAnewEachTime(t *testing.T) {
	r, subject := resolver(t, ""), secrets.Subject{Spec: sandbox.Spec{Git: sandbox.Git{TokenSecret: "GIT"}}}
	for _, want := range []string{"first", "rotated"} {
		require.NoError(t, os.WriteFile(r.File, []byte("GIT="+want), 0o600))
		token, err := r.GitToken(t.Context(), subject)
		require.NoError(t, err)
		require.Equal(t, want, token)
	}
}

func TestTheSecretCommandIsToldWhoAsksAndIsTheOnlySource(t *testing.T) {
	r := resolver(t, "FILED=from the file")
	t.Setenv("ANTHROPIC_API_KEY", "the worker's")
	r.Command = `case $SECRET_NAME in
		ASKED) printf '%s ' "$SANDBOX_NAME"; cat; echo;;
		BROKEN) echo leaked; exit 2;;
		*) exit 1;;
	esac`
	subject := naming(sandbox.Claude, "ASKED")
	subject.Spec.Labels = map[string]string{"team": "$(exit 3)"}
	values, err := r.Variables(t.Context(), subject)
	require.NoError(t, err)
	const echoed = `web {"secret":"ASKED","sandbox":"web","owner":"alice","labels":{"team":"$(exit 3)"}}`
	require.Equal(t, map[string]string{"ASKED": echoed}, values)

	_, err = r.Variables(t.Context(), naming(sandbox.Claude, "FILED"))
	require.ErrorContains(t, err, `has no secret FILED for sandbox "web"`)
	require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))

	_, err = r.Variables(t.Context(), naming(sandbox.Claude, "BROKEN"))
	require.EqualError(t, err, "the secret command failed for BROKEN: exit status 2")
	require.Empty(t, sandbox.CodeOf(err), "it is worth another try")
}

var files = map[string]string{
	"A=plain":                       "plain",
	"\ufeffA=plain\r\nB=b\r\n":      "plain",
	"# note\n\nexport A = plain \n": "plain",
	"A=pa$$word${HOME}$B":           "pa$$word${HOME}$B",
	`A="pa$HOME # kept"`:            "pa$HOME # kept",
	"A=a#b=c== # note":              "a#b=c==",
	"A='one\ntwo'":                  "one\ntwo",
	`A={"token": "x"}`:              `{"token": "x"}`,
	`A='{"token": "x"}'`:            `{"token": "x"}`,
	"A=first\nA=last":               "last",
	"A=#starts-with-a-hash":         "#starts-with-a-hash",
	"A=":                            "",
	"A= # to be filled in":          "",
}

func TestAValueIsTakenAsItIsWritten(t *testing.T) {
	for text, want := range files {
		if values, err := secrets.Parse([]byte(text)); assert.NoError(t, err, text) {
			assert.Contains(t, values, "A", text)
			assert.Equal(t, secrets.Entry{Value: want}, values["A"], text)
		}
	}
}

func TestAnErrorNamesItsLineAndQuotesNothing(t *testing.T) {
	for text, want := range map[string]string{
		"A=a\nsk-hunter2\nB=b":    "line 2 ",
		"A=a\n\nB=\"hunter2\nC=c": "line 3 ",
		"A='a\nb'\nhunter2":       "line 3 ",
		"A\x00=\x00hunter2":       "UTF-16",
	} {
		_, err := secrets.Parse([]byte(text))
		require.ErrorContains(t, err, want, text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func FuzzParse(f *testing.F) {
	for text := range files {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		values, err := secrets.Parse(text)
		if err != nil {
			const known = `^(line \d+ is not NAME=value, or has a quote that is not closed|it is saved as UTF-16.*)$`
			require.Regexp(t, known, err.Error())
		}
		for _, entry := range values {
			require.LessOrEqual(t, len(entry.Value), len(text), "nothing is expanded")
		}
	})
}
