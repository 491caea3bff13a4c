package testsuite_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

// The subtests share one cluster, which is slow to fill with images. They run in turn, since each breaks it.
func TestOnKubernetes(t *testing.T) {
	t.Parallel()
	p := newPool(t)
	subtests := []struct {
		name string
		run  func(*pool)
	}{
		{"TheChartRefusesAMissingOrMisspeltValue", chartRefusesMistakes},
		{"TheChartGivesThePoliciesAlone", chartGivesPoliciesAlone},
		{"TheChartGivesAGatewayToAWorkerOutside", chartGivesGatewayAlone},
		{"ClaudeCodeRecallsAfterItsPodAndClaimsAreDeleted", recallsAfterDeletion},
		{"CommandsWorkAsOnDockerForAUserThatIsNotRoot", commandsWorkAsOnDocker},
		{"KeysStayOutsideButAnAllowlistIsRefusedWhereNoPolicyIsEnforced", keysStayOutsideWithNoPolicy},
		{"AnImageWaitsForItsPolicyAndAnAllowlistThenHolds", allowlistHoldsBehindFirewall},
		{"ADrainOrNewSettingsMoveASandboxWithAllItsFiles", movesLoseNothing},
		{"ATurnOutlivesEveryReplicaAndAnUpgrade", turnOutlivesReplicas},
		{"ClaudeCodeRecallsAfterItsNodeLosesPower", recallsAfterPowerCut},
		{"RandomOperationsAndFaultsLoseNothing", randomRunLosesNothing},
	}
	for _, subtest := range subtests {
		passed := t.Run(subtest.name, func(t *testing.T) {
			sub := p.in(t)
			subtest.run(sub)
			sub.removeSandboxes()
		})
		if !passed {
			return // The cluster may be left broken, and the rest would only wait for it.
		}
	}
}

// removeSandboxes removes every sandbox, which must leave nothing in the cluster.
func (p *pool) removeSandboxes() {
	p.Helper()
	for _, box := range asJSON[[]sandbox.Sandbox](p.world, "ls") {
		p.ok("rm", box.Name, "--yes")
	}
	p.requireNoLeak()
}

func chartRefusesMistakes(p *pool) {
	const required = "image=worker:1,bucket=s3://respawn,temporal.address=temporal:7233,existingSecret=keys"
	p.cluster.Helm(p, "template", chartDir(), "--set", required)
	for mistake, complaint := range map[string]string{
		"image=":                                    "set image to",
		"bucket=":                                   "set bucket to",
		"temporal.address=":                         "set temporal.address to",
		"existingSecret=":                           "set existingSecret to",
		"sandboxes.storageclass=fast":               "'storageclass' not allowed",
		"networkPolicy.extraEgress[0].port=443":     "'port' not allowed",
		"gateway.extraEgress[0].port=443":           "'port' not allowed",
		"networkPolicy.clusterRanges[0]=pods":       "does not match",
		"requireGateway=true,gateway.enabled=false": "requireGateway needs gateway.enabled",
		"hostTimeout=soon":                          "does not match",
	} {
		_, err := p.cluster.TryHelm("template", chartDir(), "--set", required, "--set", mistake)
		require.ErrorContains(p, err, complaint)
	}
}

func chartGivesPoliciesAlone(p *pool) {
	manifest := p.cluster.Helm(p, "template", release, chartDir(), "--namespace", "default", "--set", "policyOnly=true",
		"--set-json", `networkPolicy.extraEgress=[{"ports": [{"port": 8443}]}]`)
	apply := []string{"apply", "--dry-run=server", "--filename", p.write("policies.yaml", manifest)}
	kinds := p.cluster.Kubectl(p, append(apply, "--output=jsonpath={.items[*].kind}")...)
	require.Equal(p, "NetworkPolicy NetworkPolicy", kinds)
	ports := p.cluster.Kubectl(p, append(apply, "--output=jsonpath={.items[*].spec.egress[*].ports[*].port}")...)
	require.Equal(p, "53 53 8443", ports)
}

// createClaude makes a sandbox on the pool's default image.
func (p *pool) createClaude(name string, flags ...string) starter.Outcome {
	p.Helper()
	args := []string{
		"create", name, "--agent", string(sandbox.Claude), "--model", models[sandbox.Claude][0], "--load-timeout", "3m",
		"-e", fmt.Sprintf("ANTHROPIC_BASE_URL=http://%s:%d", testenv.Gateway, modelPort),
	}
	return p.operate(append(args, flags...)...)
}

func recallsAfterDeletion(p *pool) {
	p.ok("doctor")
	created := p.createClaude("web", p.script(counting))
	first := p.prompt("web", "The codeword is PELICAN. RUN[echo draft > notes.txt; printenv]NUR")
	require.Equal(p, madeUpKey, p.heard("PELICAN").Key)
	require.Equal(p, "blue", p.podField("web", ".metadata.labels.team"), "the pod template applies")
	p.sh("web", "test ! -e /var/run/secrets/kubernetes.io")
	require.NotContains(p, p.podField("web", ".spec.volumes"), "serviceAccountToken")

	p.onSandboxes("delete", "pod", created.ContainerID)
	p.onSandboxes(append([]string{"delete", "persistentvolumeclaims"}, created.Volumes...)...)
	reply, request := p.requireKnows("web", sandbox.Native, "PELICAN")
	require.Equal(p, first.ACPSessionID, reply.ACPSessionID)
	require.NotContains(p, request.Body, marker)
	require.Equal(p, "draft", p.sh("web", "cat notes.txt"))

	// A restart keeps the pod, and so what was installed in it.
	p.sh("web", "echo installed > /etc/package")
	podUID := p.podField("web", ".metadata.uid")
	setupRuns := p.setupRuns("web")
	p.ok("restart", "web")
	require.Equal(p, podUID, p.podField("web", ".metadata.uid"))
	require.Equal(p, setupRuns+1, p.setupRuns("web"))
	require.Equal(p, "installed\ndraft", p.sh("web", "cat /etc/package notes.txt"))
	p.requireKnows("web", sandbox.Native, "PELICAN")

	// A reset whose setup fails goes back to the old claims.
	before := p.status("web")
	p.ok("set", "web", "-e", "BREAK=1")
	require.True(p, p.fails(1, "reset", "web", "--yes").Compensated)
	after := p.status("web")
	require.Equal(p, sandbox.Running, after.State)
	require.Equal(p, before.Volumes, after.Volumes)
	require.Equal(p, "draft", p.sh("web", "cat notes.txt"))
	p.requireNoLeak()

	p.ok("set", "web", "--unset", "env.BREAK")
	clean := p.operate("reset", "web", "--yes")
	require.NotEqual(p, before.Volumes, clean.Volumes)
	p.sh("web", "test ! -e notes.txt && test ! -e /etc/package")
	p.requireKnows("web", sandbox.Native, "PELICAN")
	p.requireNoLeak()
	p.requireNoSecretOutsideTheSecret()
}

func (p *pool) requireNoSecretOutsideTheSecret() {
	p.Helper()
	const kinds = "pods,persistentvolumeclaims,leases,configmaps,events,deployments"
	objects := p.cluster.Kubectl(p, "get", kinds, "--all-namespaces", "--output=json")
	require.Contains(p, objects, "respawn.sandbox")
	logs := p.onWorkers("logs", "--selector", workerSelector, "--tail=-1")
	for _, secret := range []string{madeUpKey, p.file("token")} {
		require.False(p, strings.Contains(objects, secret), "an object of the cluster holds %s", secret)
		require.False(p, strings.Contains(logs, secret), "a worker's log holds %s", secret)
		require.Empty(p, p.objectsWith(secret))
	}
}

func turnOutlivesReplicas(p *pool) {
	p.create("web")
	podUID := p.podField("web", ".metadata.uid")
	turn := p.liveTurn("web", "gate")

	for _, replica := range p.workers() {
		p.onWorkers("delete", "pod", replica)
		p.awaitWorkers()
	}
	beforeUpgrade := p.workers()
	const gatewayRevision = "--output=jsonpath={.metadata.generation}"
	gatewayBefore := p.onSandboxes("get", "deployment", gatewayService, gatewayRevision)
	p.upgrade("sandboxes.podTemplate.metadata.labels.team=green")
	for _, replica := range p.workers() {
		require.NotContains(p, beforeUpgrade, replica, "a new pod template replaces the workers")
	}
	require.Equal(p, gatewayBefore, p.onSandboxes("get", "deployment", gatewayService, gatewayRevision))

	p.sh("web", "touch gate.go")
	reply := parse[starter.Reply](p.world, turn())
	require.Equal(p, sandbox.EndTurn, reply.StopReason)
	require.Equal(p, "passed gate", strings.TrimSpace(reply.Reply))
	require.Equal(p, "x", p.sh("web", "cat gate.started"), "the prompt ran once")
	require.Len(p, p.turns("web"), 1)
	require.Equal(p, podUID, p.podField("web", ".metadata.uid"))
}

func recallsAfterPowerCut(p *pool) {
	const savedText, lostText = "written-before-the-checkpoint", "written-after-the-checkpoint"
	old := p.createClaude("web")
	node := p.podField("web", ".spec.nodeName")
	p.keepAReplicaOff(node)
	p.sh("web", "echo "+savedText+" > saved.txt")
	first := p.prompt("web", "The codeword is HERON. RUN[echo sketch > notes.txt]NUR")
	p.sh("web", "echo "+lostText+" | tee lost.txt > notes.txt")

	p.cutPower(node)
	// Until Kubernetes has noticed, the Service sends some commands to a dead replica, and these fail as unavailable.
	var outcome result
	testenv.Eventually(p, "a prompt has reached a replica", func() bool {
		const unavailable = 5
		outcome = p.run("prompt", "web", "--request-id", "during-the-outage", "Go on.")
		return outcome.code != unavailable
	})
	require.Zero(p, outcome.code, outcome.stderr)
	reply, _ := p.requireKnows("web", sandbox.Native, "HERON")
	require.Equal(p, first.ACPSessionID, reply.ACPSessionID)
	require.NotEqual(p, node, p.podField("web", ".spec.nodeName"))
	require.Equal(p, "sketch", p.sh("web", "cat notes.txt"))
	moved := p.status("web")
	for _, claim := range old.Volumes {
		require.NotContains(p, moved.Volumes, claim)
	}
	require.Contains(p, p.names("pods"), old.ContainerID, "only its node can confirm that a pod has ended")

	p.restorePower()
	p.requireNoLeak()
	require.NotContains(p, p.names("pods"), old.ContainerID)
	p.ok("recycle", "web")
	require.Equal(p, "sketch", p.sh("web", "test ! -e lost.txt && cat notes.txt"))
	require.Len(p, p.turns("web"), 3)
	require.NotEmpty(p, p.objectsWith(savedText), "the search sees into checkpoints")
	require.Empty(p, p.objectsWith(lostText))
}
