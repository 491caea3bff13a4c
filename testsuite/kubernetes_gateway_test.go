package testsuite_test

import (
	"fmt"
	"strings"
	"sync"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
)

const gatewayService = release + "-gateway"

func chartGivesGatewayAlone(p *pool) {
	manifest := p.cluster.Helm(p, "template", "other", chartDir(), "--namespace", workerNamespace,
		"--set", "policyOnly=true,image=worker:1,networkPolicy.clusterRanges[0]=203.0.113.0/24")
	// That namespace has the level restricted, and warns of a Deployment whose pods it would refuse.
	objects := p.cluster.Kubectl(p, "apply", "--dry-run=server", "--warnings-as-errors", "--output=name",
		"--filename", p.write("gateway.yaml", manifest))
	require.ElementsMatch(p, []string{
		"networkpolicy.networking.k8s.io/other-respawn-deny-all",
		"networkpolicy.networking.k8s.io/other-respawn-default-network",
		"networkpolicy.networking.k8s.io/other-respawn-behind-gateway",
		"networkpolicy.networking.k8s.io/other-respawn-gateway",
		"service/other-respawn-gateway",
		"deployment.apps/other-respawn-gateway",
		"deployment.apps/other-respawn-canary",
	}, strings.Fields(objects))
	require.Equal(p, 2, strings.Count(manifest, "203.0.113.0/24"), "neither sandboxes nor the gateway reach that range")
	require.Contains(p, manifest, `{name: GOMEMLIMIT, value: "858993459"}`, "that is 80% of 1Gi")
}

// chartPodField returns a field of the gateway's or the canary's pod.
func (p *pool) chartPodField(role, path string) string {
	p.Helper()
	return p.onSandboxes("get", "pods", "--selector=respawn.role="+role, "--output=jsonpath={.items[*]"+path+"}")
}

func keysStayOutsideWithNoPolicy(p *pool) {
	const notEnforced = "enforce"
	require.Contains(p, p.ok("doctor").stdout, "keys stay outside, but its NetworkPolicy is missing or NOT enforced")
	require.Contains(p, p.fails(2, p.creating("listed", "--allow", "example.test")...).Message, notEnforced)
	alice, _ := p.teammate("alice")
	require.Contains(p, alice.fails(2, "create", "hers", "--agent", "scripted").Message, "a user's sandbox cannot run")

	created := p.createClaude("web", "--gateway")
	require.Contains(p, strings.Join(created.Notices, "\n"), notEnforced)
	require.Contains(p, p.fails(2, "set", "web", "--allow", "example.test").Message, notEnforced)
	p.prompt("web", "The codeword is PELICAN. RUN[printenv ANTHROPIC_API_KEY > before]NUR")
	require.Equal(p, madeUpKey, p.heard("PELICAN").Key)

	// This goes around respawn, which would mask the key.
	const search = "cat /proc/[0-9]*/environ; grep -ahr " + madeUpKey + " /workspace /respawn /root /tmp; true"
	found := p.onSandboxes("exec", created.ContainerID, "--container", "sandbox", "--", "sh", "-c", search)
	require.Contains(p, found, "ANTHROPIC_API_KEY=respawn-placeholder-")
	require.NotContains(p, found, madeUpKey)
	require.NotContains(p, p.chartPodField("gateway", ".spec.volumes"), "serviceAccountToken")
	p.requireNoSecretOutsideTheSecret()

	model := fmt.Sprintf("%s:%d", testenv.Gateway, modelPort)
	usualStatus := p.httpStatus("web", model)
	p.onSandboxes("delete", "pod", "--selector=respawn.role=gateway")
	testenv.Eventually(p, "the next gateway has the sandbox's rules, with no turn to give them", func() bool {
		return p.httpStatus("web", model) == usualStatus
	})
	p.prompt("web", "The codeword is HERON. RUN[printenv ANTHROPIC_API_KEY > after]NUR")
	require.Equal(p, madeUpKey, p.heard("HERON").Key)
	require.Equal(p, p.sh("web", "cat before"), p.sh("web", "cat after"))

	// This takes a helper, which no guard may hold back for a policy that will never come.
	p.ok("stop", "web")
	p.ok("checkpoint", "web")
}

// httpStatus returns the code that a sandbox gets from an address, which is 000 if it gets none.
func (p *pool) httpStatus(name, address string, flags ...string) string {
	p.Helper()
	const curl = "curl --silent --max-time 10 --output /dev/null --write-out '%{http_code}' "
	return p.sh(name, curl+strings.Join(flags, " ")+" http://"+address+"/; true")
}

// confine does to some pods' addresses what the chart's policy would, until it is lifted or the test ends.
func (p *pool) confine(source string) (lift func()) {
	p.Helper()
	const portField = `--output=jsonpath={.spec.ports[?(@.name=="proxy")].port}`
	proxyPort := p.onSandboxes("get", "service", gatewayService, portField)
	workers := p.onWorkers("get", "pods", "--selector", workerSelector, "--output=jsonpath={.items[*].status.podIP}")
	exempt := strings.Fields(workers + " " + p.chartPodField("gateway", ".status.podIP"))
	// Each goes in front of the last.
	rules := []string{
		"--source " + source + " --match conntrack --ctstate NEW --jump REJECT",
		"--source " + source + " --protocol tcp --match conntrack --ctstate NEW --jump REJECT --reject-with tcp-reset",
		"--protocol tcp --match conntrack --ctorigdstport " + proxyPort + " --jump ACCEPT",
		"--source " + strings.Join(exempt, ",") + " --jump ACCEPT",
	}
	change := func(action string) {
		lines := []string{"*filter"}
		for _, rule := range rules {
			lines = append(lines, action+" FORWARD "+rule)
		}
		lines = append(lines, "COMMIT", "")
		for _, node := range poolNodes {
			p.cluster.OnNode(p, node, "iptables-restore", "--noflush", p.write("firewall", strings.Join(lines, "\n")))
		}
	}
	change("--insert")
	lift = sync.OnceFunc(func() { change("--delete") })
	p.Cleanup(lift)
	return lift
}

// awaitGuard waits until a guard holds back the only pod of a role, whose image must not have run.
func (p *pool) awaitGuard(role string) {
	p.Helper()
	testenv.Eventually(p, "a guard holds back the image of the "+role, func() bool {
		const states = "--output=jsonpath={.items[*].status.initContainerStatuses[0].state.running}" +
			"{.items[*].status.containerStatuses[0].state}"
		found := p.onSandboxes("get", "pods", "--selector=respawn.role="+role, states)
		require.NotRegexp(p, `"(running|terminated)"`, found, "the image of the %s has run unconfined", role)
		return strings.Contains(found, "startedAt") && strings.Contains(found, "PodInitializing")
	})
}

func (p *pool) requireSuccess(command func() result) {
	p.Helper()
	ended := command()
	require.Zero(p, ended.code, ended.stderr)
}

func allowlistHoldsBehindFirewall(p *pool) {
	const listedPort, unlistedPort = 8081, 8082
	const everyPod = "10.244.0.0/16"
	listed := fmt.Sprintf("%s:%d", testenv.Gateway, listedPort)
	unlisted := fmt.Sprintf("%s:%d", testenv.Gateway, unlistedPort)
	p.cluster.Serve(p, listedPort, standin(), "web", listed)
	p.cluster.Serve(p, unlistedPort, standin(), "web", unlisted)

	// The cluster enforces policies, but is slow to give a new pod its own.
	p.confine(p.chartPodField("canary", ".status.podIP"))
	bob, _ := p.teammate("bob")
	creation := p.background(p.creating("web", "--allow", listed)...)
	bobsCreation := bob.background("create", "his", "--agent", "scripted", "--image", testenv.Busybox)
	p.awaitGuard("sandbox")
	p.awaitGuard("probe")
	lift := p.confine(everyPod)
	p.requireSuccess(creation)
	p.requireSuccess(bobsCreation)

	require.Equal(p, "200", p.httpStatus("web", listed))
	require.Equal(p, "403", p.httpStatus("web", unlisted))
	require.Equal(p, "000", p.httpStatus("web", listed, "--noproxy '*'"))
	p.ok("set", "web", "--allow", unlisted)
	require.Equal(p, "200", p.httpStatus("web", unlisted))
	require.Contains(p, p.ok("doctor").stdout, "a sandbox behind it has no other way out")
	require.Equal(p, "true", p.podField("web", ".spec.initContainers[0].securityContext.runAsNonRoot"))

	// A helper is how files are saved, so it must do without the gateway.
	p.ok("stop", "web")
	p.onSandboxes("scale", "deployment", gatewayService, "--replicas=0")
	p.onSandboxes("wait", "--for=delete", "pods", "--selector=respawn.role=gateway")
	lift()
	checkpoint := p.background("checkpoint", "web")
	p.awaitGuard("helper")
	p.confine(everyPod)
	p.requireSuccess(checkpoint)
	p.onSandboxes("scale", "deployment", gatewayService, "--replicas=1")
}
