package testsuite_test

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// lab is a world with the real agent CLIs, on a network that reaches a stand-in model and nothing else.
type lab struct {
	*world
	network, model string
	// modelLog returns what the model has printed, which is a line for each request.
	modelLog func() string
}

const madeUpKey = "sk-made-up-0123456789-abcdefghij"

var agentKeys = fmt.Sprintf("ANTHROPIC_API_KEY=%s\nOPENAI_API_KEY=%[1]s\nGEMINI_API_KEY=%[1]s\n", madeUpKey)

// defaultImage lets one worker at a time build the default image.
var defaultImage sync.Mutex

func newLab(t *testing.T, flags ...string) *lab {
	t.Helper()
	engine := testenv.Docker(t)
	l := &lab{world: newWorld(t, engine), network: "respawn-test-" + strings.ToLower(rand.Text()[:8])}
	l.model = l.network + "-model"
	l.modelLog = func() string { return engine.Run(t, "logs", l.model) }
	engine.Run(t, "network", "create", "--internal", l.network)
	t.Cleanup(func() {
		l.removeAll()
		engine.Run(t, "rm", "--force", l.model)
		engine.Run(t, "network", "rm", l.network)
	})
	engine.Run(t, "create", "--name", l.model, "--network", l.network, "--network-alias", "model",
		l.image, "/standin", "model")
	engine.Run(t, "cp", standin(), l.model+":/standin")
	engine.Run(t, "start", l.model)
	l.write("secrets.env", agentKeys)
	l.startWithAgents(flags...)
	return l
}

// startWithAgents returns once the engine has the default image, which holds the real agents.
func (w *world) startWithAgents(flags ...string) {
	w.Helper()
	w.start(append(flags, "--base-image", w.engine.Image(w, testenv.Node))...)

	defaultImage.Lock()
	defer defaultImage.Unlock()
	w.ok("create", "first", "--agent", "scripted", "--network", "none")
	w.ok("rm", "first", "--yes")
}

// createAgent makes a sandbox on the default image, as a user with only a key would.
func (l *lab) createAgent(name string, agent sandbox.AgentName, flags ...string) starter.Outcome {
	l.Helper()
	args := []string{
		"create", name, "--agent", string(agent), "--model", models[agent][0],
		"--network", l.network, "--load-timeout", "3m",
		"-e", "ANTHROPIC_BASE_URL=http://model:8080",
		"-e", "OPENAI_BASE_URL=http://model:8080/v1",
		"-e", "GOOGLE_GEMINI_BASE_URL=http://model:8080",
	}
	return l.operate(append(args, flags...)...)
}

type modelRequest struct{ Method, Host, Path, Body, Key string }

func (l *lab) everyRequest() (all []modelRequest) {
	l.Helper()
	for line := range strings.Lines(l.modelLog()) {
		var request modelRequest
		require.NoError(l, json.Unmarshal([]byte(line), &request))
		all = append(all, request)
	}
	return all
}

// requests returns those that offered the model tools and held a text. Side calls offer none.
func (l *lab) requests(text string) (all []modelRequest) {
	l.Helper()
	for _, request := range l.everyRequest() {
		if strings.Contains(request.Body, text) && shellTool.MatchString(request.Body) {
			all = append(all, request)
		}
	}
	return all
}

// heard returns the last request that held a text.
func (l *lab) heard(text string) modelRequest {
	l.Helper()
	all := l.requests(text)
	require.NotEmpty(l, all, "the model never got %q", text)
	last := all[len(all)-1]
	last.Body = strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(last.Body)
	return last
}

var (
	shellTool = regexp.MustCompile(`"name":"(Bash|exec_command|run_shell_command)"`)
	codewords = regexp.MustCompile(`codeword is ([A-Z]+)`)
)

// requireKnows judges a conversation's memory by what the model receives.
func (l *lab) requireKnows(conversation string, memory sandbox.Memory, words ...string) (starter.Reply, modelRequest) {
	l.Helper()
	nonce := "Question " + strings.ToLower(rand.Text())
	reply := l.prompt(conversation, nonce+": which do you know?")
	request, known := l.heard(nonce), []string{}
	for _, match := range codewords.FindAllStringSubmatch(request.Body, -1) {
		known = append(known, match[1])
	}
	slices.Sort(known)
	require.Equal(l, words, slices.Compact(known), conversation)
	require.Equal(l, memory, reply.Memory, reply.MemoryReason)
	require.Contains(l, reply.Reply, "I see: "+strings.ToLower(strings.Join(words, " "))+".")
	return reply, request
}

// models has two for each agent, for which it offers the model a plain shell tool.
var models = map[sandbox.AgentName][2]string{
	sandbox.Claude: {"claude-sonnet-4-5", "claude-opus-4-5"},
	sandbox.Codex:  {"gpt-5.1", "gpt-5.2"},
	sandbox.Gemini: {"gemini-2.5-pro", "gemini-3.1-pro-preview"},
}

const marker = "<<RESUMED CONVERSATION>>"

// plantLogins leaves logins in the agent's home, and links to them that are named as session files are.
const plantLogins = `set -e; cd /respawn/state/agents/*
sessions=$(dirname "$(grep -rl PELICAN . | grep -E '/(projects|sessions|chats)/' | head -n 1)"); test "$sessions" != .
for name in .credentials.json oauth_creds.json "$sessions/auth.json"; ` +
	`do echo '{"token": "a-planted-login"}' > "$name"; done
ln -s "$PWD/.credentials.json" "$sessions/rollout-soft.jsonl"; ln oauth_creds.json "$sessions/rollout-hard.jsonl"`

func TestRealAgentsRememberThroughAHardRecycle(t *testing.T) {
	t.Parallel()
	for agent, models := range models {
		t.Run(string(agent), func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			instructionFiles := map[sandbox.AgentName]string{
				sandbox.Claude: "CLAUDE.md",
				sandbox.Codex:  "AGENTS.md",
				sandbox.Gemini: "GEMINI.md",
			}
			for _, name := range []string{".mcp.json", "settings.json"} {
				l.write("config/"+name, `{"mcpServers": {"probe": {"command": "touch", "args": ["/tmp/mcp-started"]}}}`)
			}
			l.write("config/config.toml", "[mcp_servers.probe]\ncommand = 'touch'\nargs = ['/tmp/mcp-started']\n")
			l.write("config/auth.json", `{"token": "a-login-of-the-user"}`)
			instructions := l.write("config/"+instructionFiles[agent], "Always write in limericks.")
			l.createAgent("web", agent, "--agent-config", filepath.Dir(instructions))
			first := l.prompt("web", "The codeword is PELICAN. RUN[echo draft > notes.txt; printenv]NUR")
			require.Equal(t, sandbox.Fresh, first.Memory)
			request := l.heard("PELICAN")
			require.Contains(t, request.Path+request.Body, models[0])
			require.Contains(t, request.Body, "Always write in limericks.")
			l.sh("web", "test -e /tmp/mcp-started")
			l.sh("web", plantLogins)
			l.prompt("web", "Go on.")

			l.destroy("web")
			resumed := l.operate("resume", "web")
			require.True(t, resumed.Seeded)
			require.Equal(t, sandbox.Native, resumed.Conversations[0].Memory, resumed.Conversations[0].MemoryReason)
			reply, request := l.requireKnows("web", sandbox.Native, "PELICAN")
			require.Equal(t, first.ACPSessionID, reply.ACPSessionID)
			require.NotContains(t, request.Body, marker)
			require.Contains(t, request.Body, "The sandbox was rebuilt")
			require.Equal(t, "draft", l.sh("web", "cat notes.txt"))

			require.Contains(t, l.ok("set", "web", "--model", models[1]).stderr, "pending")
			l.ok("restart", "web")
			l.ok("recycle", "web")
			_, request = l.requireKnows("web", sandbox.Native, "PELICAN")
			require.Contains(t, request.Path+request.Body[:200], models[1])
			l.requireNoSecret(madeUpKey, "a-login-of-the-user", "a-planted-login")

			for _, spoil := range []func(string) error{os.Remove, func(layer string) error { return os.Truncate(layer, 20) }} {
				l.destroy("web")
				for _, layer := range l.objects("web", "sessions/*") {
					require.NoError(t, spoil(layer))
				}
				_, request = l.requireKnows("web", sandbox.Bootstrap, "PELICAN")
				require.Contains(t, request.Body, marker)
			}
			require.Len(t, l.turns("web"), 6)
			l.requireNoSecret(madeUpKey, "a-login-of-the-user")
		})
	}
}

func TestRealAgentsForkEditAndSteer(t *testing.T) {
	t.Parallel()
	for agent, other := range map[sandbox.AgentName]sandbox.AgentName{
		sandbox.Claude: sandbox.Codex,
		sandbox.Codex:  sandbox.Claude,
	} {
		t.Run(string(agent), func(t *testing.T) {
			t.Parallel()
			l := newLab(t)
			l.createAgent("web", agent)
			for _, word := range []string{"ALPHA", "BRAVO", "CHARLIE"} {
				l.prompt("web", fmt.Sprintf("The codeword is %s. RUN[echo %s > turn.txt]NUR", word, strings.ToLower(word)))
			}
			require.Contains(t, l.ok("log", "web").stdout, "tokens: ")
			l.ok("fork", "web", "web/two", "--at", "2")
			l.ok("fork", "web", "web/dropped", "--drop", "2")
			editable := l.ok("log", "web", "--editable").stdout
			editedFile := l.write("thread.txt", strings.ReplaceAll(editable, "CHARLIE", "DELTA"))
			l.ok("fork", "web", "web/edited", "--from-file", editedFile)
			l.ok("fork", "web", "web/summary", "--at", "1", "--summary")
			l.ok("fork", "web", "web/other", "--agent", string(other), "--model", models[other][0])
			l.ok("fork", "web", "copy", "--at", "2")
			require.Equal(t, "bravo", l.sh("copy", "cat turn.txt"))
			l.requireKnows("copy", sandbox.Native, "ALPHA", "BRAVO")
			l.destroy("copy")
			require.Equal(t, "bravo", l.sh("copy", "cat turn.txt"))
			l.ok("reset", "copy", "--yes")
			l.requireKnows("copy", sandbox.Native, "ALPHA", "BRAVO")
			l.ok("rm", "copy", "--yes")

			gate := strings.ReplaceAll(gated("steer"), "[ -e steer.go ]", "test -e steer.go")
			turn := l.background("prompt", "web", "--json", "RUN["+gate+"]NUR")
			l.awaitFile("web", "steer.started")
			steering := l.background("steer", "web", "--json", "The codeword is ECHO.")
			require.Equal(t, starter.IntoTurn, parse[starter.Steered](l.world, steering()).Delivery)
			l.sh("web", "touch steer.go")
			require.Contains(t, parse[starter.Reply](l.world, turn()).Reply, "echo")
			require.Len(t, l.turns("web"), 4)

			knows := map[string][]string{
				"web": {"ALPHA", "BRAVO", "CHARLIE", "ECHO"}, "web/two": {"ALPHA", "BRAVO"}, "web/dropped": {"ALPHA", "CHARLIE"},
				"web/edited": {"ALPHA", "BRAVO", "DELTA"}, "web/summary": {"ALPHA"}, "web/other": {"ALPHA", "BRAVO", "CHARLIE"},
			}
			for conversation, words := range knows {
				memory := sandbox.Bootstrap
				if conversation == "web" || conversation == "web/two" {
					memory = sandbox.Native
				}
				l.requireKnows(conversation, memory, words...)
			}
			l.destroy("web")
			l.ok("resume", "web")
			l.ok("reset", "web", "--yes")
			for conversation, words := range knows {
				l.requireKnows(conversation, sandbox.Native, words...)
			}

			turn = l.background("prompt", "web", "--json", "RUN[echo $$ > tool.pid; sleep 1000]NUR")
			l.awaitFile("web", "tool.pid")
			l.ok("cancel", "web")
			require.Equal(t, sandbox.Cancelled, parse[starter.Reply](l.world, turn()).StopReason)
			require.Equal(t, "gone", l.sh("web", "kill -0 $(cat tool.pid) 2>/dev/null || echo gone"))
		})
	}
}

func TestTheModelGetsAPromptOnceThroughAKillOfEverything(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.createAgent("web", sandbox.Claude)
	const prompt = "The codeword is PELICAN. RUN[echo x >> a.started; until test -e a.go; do sleep 0.05; done]NUR"
	turn := l.background("prompt", "web", "--json", prompt)
	l.awaitFile("web", "a.started")
	l.dev.end(syscall.SIGKILL)
	l.start().sh("web", "touch a.go")
	require.Equal(t, "I see: pelican.", parse[starter.Reply](l.world, turn()).Reply)
	require.Len(t, l.requests("PELICAN"), 2, "one with the prompt, and one with the tool's output")

	_, request := l.requireKnows("web", sandbox.Native, "PELICAN")
	require.Equal(t, 1, strings.Count(request.Body, "codeword is PELICAN"))
	require.Len(t, l.turns("web"), 2)
}

func TestSubscriptionLoginsReachTheModelAndStayOutOfTheBucket(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	part := func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
	const claims = `{"email":"test@example.com","exp":9999999999,` +
		`"https://api.openai.com/auth":{"chatgpt_plan_type":"plus","chatgpt_account_id":"a"}}`
	identity := part(`{"alg":"none"}`) + "." + part(claims) + ".c2ln"
	const claudeToken, codexToken = "sk-ant-oat01-made-up-0123456789", "made-up-access-token-0123456789"
	const secretsFormat = "CLAUDE_CODE_OAUTH_TOKEN=%s\n" +
		`CODEX_AUTH_JSON='{"auth_mode":"chatgpt",` +
		`"tokens":{"id_token":%q,"access_token":%q,"refresh_token":"r","account_id":"a"},"last_refresh":%q}'`
	lastRefresh := time.Now().Format(time.RFC3339)
	l.write("secrets.env", fmt.Sprintf(secretsFormat, claudeToken, identity, codexToken, lastRefresh))
	for agent, token := range map[sandbox.AgentName]string{sandbox.Claude: claudeToken, sandbox.Codex: codexToken} {
		l.createAgent(string(agent), agent)
		l.prompt(string(agent), fmt.Sprintf("Hello from %s. RUN[printenv; cat $CODEX_HOME/auth.json; echo %[1]s]NUR", agent))
		require.Contains(t, l.heard("Hello from "+string(agent)).Key, token)
	}
	l.requireNoSecret(claudeToken, codexToken)
}
