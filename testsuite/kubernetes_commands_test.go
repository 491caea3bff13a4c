package testsuite_test

import (
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (p *pool) loadUserImage() string {
	engine := testenv.Docker(p)
	image := engine.Image(p, testenv.User)
	p.cluster.Load(p, engine, image)
	return image
}

// commandsWorkAsOnDocker uses an image whose user is not root, since its guest is then not root either.
func commandsWorkAsOnDocker(p *pool) {
	image := p.loadUserImage()
	repo := p.repository("app", map[string]string{
		"page":                "hello",
		".gitignore":          "deps\n",
		".respawn/install.sh": "set -e; mkdir deps; echo lib > deps/lib; echo tool > ~/tool; export INSTALLED=yes",
	})
	const showInstall, installed = "cat deps/lib ~/tool; echo $INSTALLED", "lib\ntool\nyes"
	require.Equal(p, sandbox.InstallRan, p.create("web", "--image", image, "--repo", repo).Install)
	warnings := p.onWorkers("label", "--dry-run=server", "--overwrite", "--warnings-as-errors",
		"namespace", sandboxNamespace, "pod-security.kubernetes.io/enforce=restricted")
	require.Contains(p, warnings, "labeled", "the pod passes the restricted level")

	p.ok("cp", standin(), "web:/tmp/server")
	p.sh("web", "/tmp/server web 127.0.0.1:3000 >/dev/null 2>&1 & until curl -s 127.0.0.1:3000; do sleep 0.05; done")
	_, line := p.spawn(p.env, p.program, "port", "web", "0:3000")
	page := strings.Fields(line)[0] + "/page"
	p.prompt("web", "The codeword is PELICAN.\n!echo secret > notes; chmod 600 notes")
	p.ok("pause", "web")
	p.ok("checkpoint", "web")
	require.Equal(p, sandbox.Paused, p.status("web").State)
	require.Equal(p, "hello", p.curl(page), "the server was only paused")

	require.Contains(p, p.ok("stop", "web").stderr, "the pod is deleted")
	require.Empty(p, p.names("pods"))
	resumed := p.operate("resume", "web")
	require.False(p, resumed.Seeded)
	require.Contains(p, strings.Join(resumed.Notices, ""), "other than by install.sh, are gone")
	require.Equal(p, installed+"\n600", p.sh("web", showInstall+"; stat -c %a notes; test ! -e /tmp/server"))

	require.Equal(p, sandbox.InstallCached, asJSON[starter.Outcome](p.world, "fork", "web", "fork/main").Install)
	require.Equal(p, installed+"\nsecret", p.sh("fork", showInstall+"; cat notes"))
	p.requireRecall("fork", sandbox.Native, "PELICAN")
	p.ok("cp", "fork:notes", filepath.Join(p.home, "notes"))
	require.Equal(p, "secret", p.file("notes"))

	p.tries(0, "fork", "!echo won > result", "-n", "2", "--check", "test -s result && cat deps/lib ~/tool", "--keep-best")
	require.Equal(p, "won", p.sh("fork", "cat result"))

	require.Contains(p, p.fails(2, "fork", "web", "system/main", "--with-system").Message, "install.sh")
	require.Contains(p, p.fails(2, p.creating("named", "--network", "backend")...).Message, "use default or none")
}

func movesLoseNothing(p *pool) {
	old := p.create("web", "--disk", "1GiB")
	p.prompt("web", "The codeword is PELICAN.")
	p.sh("web", "echo unsaved > notes")
	node := p.podField("web", ".spec.nodeName")
	p.cluster.Kubectl(p, "drain", node, "--force", "--delete-emptydir-data", "--pod-selector", "respawn.sandbox")
	require.Equal(p, sandbox.Stopped, p.status("web").State)

	moved := p.operate("resume", "web")
	p.cluster.Kubectl(p, "uncordon", node)
	require.Contains(p, moved.Notices[0], "moved to new volumes, as its claims are on a node that takes no pods")
	require.NotEqual(p, node, p.podField("web", ".spec.nodeName"))
	require.NotContains(p, moved.Volumes, old.Volumes[0])

	// A restart moves it too, for another size or another user.
	p.sh("web", "echo more >> notes")
	p.ok("set", "web", "--disk", "2GiB")
	workspace := p.operate("restart", "web").Volumes[0]
	const size = "--output=jsonpath={.spec.resources.requests.storage}"
	require.Equal(p, "2Gi", p.onSandboxes("get", "persistentvolumeclaim", workspace, size))
	p.ok("set", "web", "--image", p.loadUserImage())
	p.ok("restart", "web")
	require.Equal(p, "unsaved\nmore\ndev", p.sh("web", "cat notes; stat -c %U notes"))
	p.requireRecall("web", sandbox.Native, "PELICAN")
	p.requireNoLeak()
}
