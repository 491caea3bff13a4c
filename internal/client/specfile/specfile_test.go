package specfile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/client/specfile"
	"github.com/respawn/respawn/sandbox"
)

const example = `image: node:22-bookworm
agent: claude          # claude, codex, gemini, scripted; or any ACP agent:
                       # {command: [my-agent], state_env: MY_HOME, session_files: ["chats/**"]}
agent_config: ./claude # uploaded into each agent state folder: instructions, skills, MCP servers
model: sonnet
repo: https://example.com/team/app.git    # or a local folder: uploaded without what git ignores,
branch: main                              # and kept for a reset
git: {name: Build Bot, email: bot@example.com, token_secret: GITHUB_TOKEN}
setup: ./setup.sh      # uploaded, and run in place of the repository's own
install: {script: ./install.sh, key: [package-lock.json]}
labels: {team: web}
env: {ANTHROPIC_BASE_URL: "http://llm-proxy:4000"}
secrets: [NPM_TOKEN]
network: default       # the internet and no other sandbox; none; or a Docker network's name
cpus: 2
memory: 4GiB
disk: 50GiB
setup_timeout: 10m     # this and the next two lines are the defaults
turn_timeout: 6h
idle: {pause: 15m, stop: 4h, recycle: never, archive: never}
checkpoint: {exclude: ["**/.cache/**"]}
`

func TestTheExampleParsesHoweverAnEditorSavesIt(t *testing.T) {
	want := sandbox.Spec{
		Image: "node:22-bookworm", Agent: sandbox.Agent{Name: sandbox.Claude}, AgentConfig: "./claude", Model: "sonnet",
		Repo: "https://example.com/team/app.git", Branch: "main", Setup: "./setup.sh",
		Install: sandbox.Install{Script: "./install.sh", Key: []string{"package-lock.json"}},
		Git:     sandbox.Git{Name: "Build Bot", Email: "bot@example.com", TokenSecret: "GITHUB_TOKEN"},
		Labels:  map[string]string{"team": "web"}, Env: map[string]string{"ANTHROPIC_BASE_URL": "http://llm-proxy:4000"},
		Secrets: []string{"NPM_TOKEN"}, Network: "default", CPUs: 2, Memory: 4 << 30, Disk: 50 << 30,
		SetupTimeout: sandbox.Duration(10 * time.Minute), TurnTimeout: sandbox.Duration(6 * time.Hour),
		Idle: sandbox.Idle{
			Pause:   sandbox.Duration(15 * time.Minute),
			Stop:    sandbox.Duration(4 * time.Hour),
			Recycle: sandbox.Never,
			Archive: sandbox.Never,
		},
		Checkpoint: sandbox.CheckpointPolicy{Exclude: []string{"**/.cache/**"}},
	}
	for name, text := range map[string]string{
		"as it is":          example,
		"CRLF":              strings.ReplaceAll(example, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(example, "\n", "\r"),
		"a byte order mark": "\ufeff" + example,
		"no last newline":   strings.TrimSpace(example),
		"trailing spaces":   strings.ReplaceAll(example, "\n", "  \n"),
		"document markers":  "# mine\n---\n" + example + "...\n",
		"a directive":       "%YAML 1.2\n---\n" + example,
	} {
		spec, err := specfile.Parse([]byte(text))
		if assert.NoError(t, err, name) {
			assert.Equal(t, want, spec, name)
		}
	}
}

func TestValuesStayAsTheyWereTyped(t *testing.T) {
	const template = "branch: x\nmodel: @\nenv:\n  A: @\nlabels:\n  @: x\nagent:\n  command:\n    - run\n    - @\n"
	for _, value := range []string{
		"1.10", "007", "0x1F", "1e3", "1_000", "99999999999999999999", ".inf",
		"true", "True", "no", "2024-01-01", "12:30",
	} {
		spec, err := specfile.Parse([]byte(strings.ReplaceAll(template, "@", value)))
		if assert.NoError(t, err, value) {
			assert.Equal(t, []string{value, value}, []string{spec.Model, spec.Env["A"]})
			assert.Equal(t, map[string]string{value: "x"}, spec.Labels)
			assert.Equal(t, []string{"run", value}, spec.Agent.Command)
		}
	}
}

func TestAnchorsBlocksAndJSONAreUnderstood(t *testing.T) {
	pair := map[string]string{"A": "1.10"}
	for text, want := range map[string]sandbox.Spec{
		"env: &same {A: 1.10}\nlabels: *same": {Env: pair, Labels: pair},
		"model: &v 1.10\nenv: {A: *v}":        {Model: "1.10", Env: pair},
		"env: &base {A: 1.10}\nlabels:\n  <<: *base\n  B: two": {
			Env: pair, Labels: map[string]string{"A": "1.10", "B": "two"},
		},
		"model: &v x\nagent: {command: [*v]}": {
			Model: "x", Agent: sandbox.Agent{Command: []string{"x"}},
		},
		"env:\n  A: |\n    one\n    two\n":                     {Env: map[string]string{"A": "one\ntwo\n"}},
		"env:\nmodel:\nagent:\nidle:\nmemory:\n":               {},
		"{\n\t\"env\": {\"A\": \"1.10\"},\n\t\"cpus\": 0.5\n}": {Env: pair, CPUs: 0.5},
		`{"agent":"codex","memory":1073741824}`: {
			Agent: sandbox.Agent{Name: sandbox.Codex}, Memory: 1 << 30,
		},
	} {
		spec, err := specfile.Parse([]byte(text))
		if assert.NoError(t, err, text) {
			assert.Equal(t, want, spec, text)
		}
	}
}

var refusals = map[string]string{
	"image: a\nmodl: b":                                `^line 2: .*"modl"`,
	"image: a\nidle:\n  pause: 1m\n  stp: 1h":          `^line 4: .*"stp"`,
	"image: a\nagent:\n  command: [a]\n  stat: b":      `^line 4: .*"stat"`,
	"image: a\nagent:\n  command: a":                   `^line 3: .*(wrong kind|sequence)`,
	"image: a\ninstall:\n  script: a\n  keys: [b]":     `^line 4: .*"keys"`,
	"image: a\ninstall: ./install.sh":                  `^line 2: .*install: \{script: `,
	"install:\n  script: a\n  key: go.sum":             `^line 3: install.key is a list`,
	"image: a\ninstall: {key: [../go.sum]}":            `^line 2: install.key: .*inside the project`,
	"image: a\ninstall: {key: [\"[\"]}":                `^line 2: install.key: .*not a valid pattern`,
	"image: a\nagent: cluade":                          `^line 2: unknown agent "cluade"`,
	"image: a\nimage: b":                               `^line 2: .*"image"`,
	"image: a\nturn_timeout: 10":                       `^line 2: "10" is not a duration`,
	"image: a\ndisk: 20":                               `^line 2: disk: .*give a unit`,
	"image: a\nmemory: 4":                              `^line 2: memory: .*give a unit`,
	"image: a\nsecrets: NPM_TOKEN":                     `^line 2: .*(wrong kind|sequence)`,
	"image: a\nenv: {A: *nothing}":                     `^line 2: .*nothing`,
	"env:\n\tA: b":                                     `^line 2: .*tab`,
	"image: a\nmodel: “sonnet”":                        `^line 2: .*curly quotes`,
	"include: [*.local.json]":                          `^line 1: .*needs quotes`,
	"image:\u00a0a":                                    `^line 1: .*no-break`,
	"image: a\nsecrets: !Ref TOKEN":                    `^line 2: .*no YAML tags`,
	"- image: a":                                       `^line 1: a spec is a list`,
	"image: a\n---\nimage: b":                          `2 YAML documents`,
	"# nothing\n":                                      `0 YAML documents`,
	"\xff\xfei\x00m\x00a\x00g\x00e\x00:\x00 \x00a\x00": `UTF-16`,
}

func TestARefusalNamesItsLineAndItsCause(t *testing.T) {
	for text, want := range refusals {
		if _, err := specfile.Parse([]byte(text)); assert.Error(t, err, text) {
			assert.Regexp(t, want, err.Error(), text)
		}
	}
}

func TestASpecMayBe64KiBAndNoMore(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spec.yaml")
	text := "image: a\n#" + strings.Repeat("x", sandbox.MaxSpecBytes)
	require.NoError(t, os.WriteFile(path, []byte(text[:sandbox.MaxSpecBytes]), 0o600))
	_, err := specfile.Read(path)
	require.NoError(t, err)

	require.NoError(t, os.WriteFile(path, []byte(text[:sandbox.MaxSpecBytes+1]), 0o600))
	_, err = specfile.Read(path)
	require.ErrorContains(t, err, "over the limit of 64KiB")
	require.Equal(t, sandbox.CodeInvalid, sandbox.CodeOf(err))
}

func TestLocalPathsStartInTheSpecsOwnFolder(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", "/home/ada")
	const text = "setup: ./setup.sh\ninstall: {script: i.sh}\nagent_config: ~/.claude\nrepo: git@example.com:a/b"
	require.NoError(t, os.WriteFile(filepath.Join(dir, "spec.yaml"), []byte(text), 0o600))
	spec, err := specfile.Read(filepath.Join(dir, "spec.yaml"))
	require.NoError(t, err)
	want := sandbox.Spec{
		Setup:       filepath.Join(dir, "setup.sh"),
		Install:     sandbox.Install{Script: filepath.Join(dir, "i.sh")},
		AgentConfig: "/home/ada/.claude",
		Repo:        "git@example.com:a/b",
	}
	require.Equal(t, want, spec)
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(example))
	f.Add([]byte("env: &a {A: 1}\nlabels:\n  <<: *a\nagent:\n  command:\n  - >\n    x\n"))
	for text := range refusals {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if spec, err := specfile.Parse(text); err != nil {
			require.Regexp(t, `^(line \d+: |it |the spec )`, err.Error())
		} else if len(text) < 1000 { // a longer one may be over the limit once it is JSON
			require.NoError(t, spec.Validate())
		}
	})
}
