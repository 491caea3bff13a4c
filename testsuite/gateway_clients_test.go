package testsuite_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

// realAgentsNeverHoldTheKey has one sandbox, in which the agents that are not the spec's have conversations too.
func realAgentsNeverHoldTheKey(shared *lab) {
	shared.ok("create", "agents", "--gateway", "--agent", "claude", "--model", models[sandbox.Claude][0],
		"--load-timeout", "3m")
	for agent, provider := range map[sandbox.AgentName]string{
		sandbox.Claude: "api.anthropic.com",
		sandbox.Codex:  "api.openai.com",
		sandbox.Gemini: "generativelanguage.googleapis.com",
	} {
		shared.Run(string(agent), func(t *testing.T) {
			l, conversation := shared.in(t), "agents"
			if agent != sandbox.Claude {
				conversation = "agents/" + string(agent)
				l.ok("new", conversation, "--agent", string(agent), "--model", models[agent][0])
			}
			prompt := fmt.Sprintf("The codeword is PELICAN. RUN[printenv; echo from %s]NUR", agent)
			require.Contains(t, l.prompt(conversation, prompt).Reply, "I see: pelican.")

			request := l.heard("echo from " + string(agent))
			require.Equal(t, provider, request.Host)
			require.Contains(t, request.Key, madeUpKey)
			require.Contains(t, request.Body, "HTTPS_PROXY=", "the model has read the tool's environment")
			require.NotContains(t, request.Body, madeUpKey)
			l.requireOnRecord("agents", provider, "")
		})
	}
	shared.requireOutside("agents", madeUpKey)
}

// publish puts a repository, whose install.sh needs the package "greeting", at git.example.com, and that package in
// the registry.
func (w *world) publish() {
	w.Helper()
	const manifest = `"name": "greeting", "version": "1.0.0"`
	w.write("package/package.json", "{"+manifest+"}")
	w.write("package/index.js", `console.log("greetings")`)
	w.write("srv/npm/greeting", `{"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {`+
		manifest+`, "dist": {"tarball": "https://registry.npmjs.org/greeting.tgz"}}}}`)
	mustRun(w.T, nil, "tar", "-C", w.home, "-czf", filepath.Join(w.home, "srv/npm/greeting.tgz"), "package")

	source := w.repository("source", map[string]string{
		"package.json":        `{"dependencies": {"greeting": "1.0.0"}}`,
		".npmrc":              "//registry.npmjs.org/:_authToken=${NPM_TOKEN}\naudit=false\npackage-lock=false\n",
		".gitignore":          "node_modules\n",
		".respawn/install.sh": "set -e; npm install",
	})
	w.git(w.home, "clone", "--quiet", "--bare", source, "srv/git/app.git")
	w.engine.Run(w, "cp", filepath.Join(w.home, "srv"), testenv.InternetServer+":/")
}

func gitAndNpmWorkWithTokensOutside(l *lab) {
	l.publish()
	created := l.create("app", "--image", l.engine.Image(l, testenv.Node),
		"-e", "npm_config_offline=false", "-e", "npm_config_cache=/tmp/npm",
		"--repo", "https://git.example.com/app.git", "--git-token-secret", "GIT_TOKEN",
		"--inject", "NPM_TOKEN=registry.npmjs.org")
	require.Equal(l, sandbox.InstallRan, created.Install)
	require.Equal(l, "greetings", l.sh("app", "node node_modules/greeting"))
	require.Equal(l, []string{"Bearer " + npmToken}, l.keysAt("registry.npmjs.org/greeting.tgz"), "the builder's")
	require.Contains(l, l.keysAt("git.example.com/app.git/git-upload-pack"), gitToken)

	l.sh("app", "rm -r node_modules /tmp/npm && npm install")
	require.Equal(l, []string{"Bearer " + npmToken, "Bearer " + npmToken}, l.keysAt("registry.npmjs.org/greeting.tgz"))
	l.prompt("app", "!git commit -q --allow-empty -m Pushed && git push -q")
	require.Equal(l, "Pushed",
		l.engine.Run(l, "exec", testenv.InternetServer, "git", "--git-dir=/srv/git/app.git", "log", "-1", "--format=%s"))
	require.Equal(l, []string{gitToken}, l.keysAt("git.example.com/app.git/git-receive-pack"))

	for _, command := range []string{
		"git clone https://mirror.example.com/app.git /tmp/clone",
		"npm view greeting --registry https://mirror.example.com",
	} {
		require.Contains(l, l.sh("app", command+" 2>&1 || true"), "respawn set app --allow mirror.example.com", command)
	}
	refused := l.exits(1, l.creating("inside", "--gateway", "--repo", "https://intranet.example.com/app.git")...)
	require.Contains(l, refused.stderr, "--allow "+testenv.PrivateAddress)
	require.Contains(l, refused.stderr, "give create the same --allow")
	l.requireOutside("app", gitToken, npmToken)
}
