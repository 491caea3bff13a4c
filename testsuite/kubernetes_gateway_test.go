package testsuite_test

import (
	"fmt"
	"strings"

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
}

// httpStatus returns the code that a sandbox gets from an address, which is 000 if it gets none.
func (p *pool) httpStatus(name, address string, flags ...string) string {
	p.Helper()
	const curl = "curl --silent --max-time 10 --output /dev/null --write-out '%{http_code}' "
	return p.sh(name, curl+strings.Join(flags, " ")+" http://"+address+"/; true")
}

// confine does to some pods' addresses what the chart's policy would, until the test ends.
func (p *pool) confine(source string) {
	p.Helper()
	const portField = `--output=jsonpath={.spec.ports[?(@.name=="proxy")].port}`
	proxyPort := p.onSandboxes("get", "service", gatewayService, portField)
	workers := p.onWorkers("get", "pods", "--selector", workerSelector, "--output=jsonpath={.items[*].status.podIP}")
	exempt := append(strings.Fields(workers), p.chartPodField("gateway", ".status.podIP"))
	// Each goes in front of the last.
	rules := []string{
		"--source " + source + " --match conntrack --ctstate NEW --jump REJECT",
		"--source " + source + " --protocol tcp --match conntrack --ctstate NEW --jump REJECT --reject-with tcp-reset",
		"--protocol tcp --match conntrack --ctorigdstport " + proxyPort + " --jump ACCEPT",
		"--source " + strings.Join(exempt, ",") + " --jump ACCEPT",
	}
	for _, node := range poolNodes {
		change := func(action string) {
			lines := []string{"*filter"}
			for _, rule := range rules {
				lines = append(lines, action+" FORWARD "+rule)
			}
			lines = append(lines, "COMMIT", "")
			p.cluster.OnNode(p, node, "iptables-restore", "--noflush", p.write("firewall", strings.Join(lines, "\n")))
		}
		change("--insert")
		p.Cleanup(func() { change("--delete") })
	}
}

func allowlistHoldsBehindFirewall(p *pool) {
	const listedPort, unlistedPort = 8081, 8082
	listed := fmt.Sprintf("%s:%d", testenv.Gateway, listedPort)
	unlisted := fmt.Sprintf("%s:%d", testenv.Gateway, unlistedPort)
	p.cluster.Serve(p, listedPort, standin(), "web", listed)
	p.cluster.Serve(p, unlistedPort, standin(), "web", unlisted)

	// The cluster enforces policies, but is slow to give the new pod its own.
	p.confine(p.chartPodField("canary", ".status.podIP"))
	creation := p.background(p.creating("web", "--allow", listed)...)
	testenv.Eventually(p, "the guard holds the sandbox's image back", func() bool {
		const states = "--output=jsonpath={.items[*].status.initContainerStatuses[0].state.running}" +
			"{.items[*].status.containerStatuses[0].state.waiting.reason}"
		found := p.onSandboxes("get", "pods", "--selector=respawn.role=sandbox", states)
		return strings.Contains(found, "startedAt") && strings.HasSuffix(found, "PodInitializing")
	})
	p.confine("10.244.0.0/16")
	created := creation()
	require.Zero(p, created.code, created.stderr)

	require.Equal(p, "200", p.httpStatus("web", listed))
	require.Equal(p, "403", p.httpStatus("web", unlisted))
	require.Equal(p, "000", p.httpStatus("web", listed, "--noproxy '*'"))
	p.ok("set", "web", "--allow", unlisted)
	require.Equal(p, "200", p.httpStatus("web", unlisted))
	require.Contains(p, p.ok("doctor").stdout, "a sandbox behind it has no other way out")
	require.Equal(p, "true", p.podField("web", ".spec.initContainers[0].securityContext.runAsNonRoot"))
}
