package runtimes_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

func TestAMissingGatewayIsNamedAndNoSandboxCanPassForIt(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), newNamespace(t, "baseline")
	n.options.PodTemplate = n.write("metadata: {labels: {respawn.role: gateway, respawn.gateway: respawn-gateway}}")
	impostor := n.install(testenv.Busybox).in(sandbox.Running)
	require.Empty(t, n.kubectl("get", "pods", "--selector", "respawn.gateway", "--output", "name"))
	_, err := n.runtime().DialGateway(ctx, impostor.Name)
	require.ErrorContains(t, err, "is not running")

	const missing = "has no Service respawn-gateway; install the chart"
	_, err = n.runtime().Gateways(ctx)
	requireFailure(t, sandbox.CodeFailed, missing, err)
	require.NoError(t, n.runtime().Halt(ctx, impostor.Name))
	impostor.BehindGateway = true
	requireFailure(t, sandbox.CodeFailed, missing, n.runtime().Start(ctx, impostor))
	found, err := n.runtime().CheckGateway(ctx)
	require.NoError(t, err)
	require.Contains(t, found, missing)

	n.kubectl("create", "service", "clusterip", "respawn-gateway", "--tcp", "3128")
	_, err = n.runtime().GatewayRoute(ctx)
	requireFailure(t, sandbox.CodeFailed, "that is not a gateway's", err)
}

func TestAGatewayServesOneInstallation(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), newNamespace(t, "baseline")
	run := func(name, labels string) {
		n.kubectl("run", name, "--image", testenv.Busybox, "--labels", labels+",respawn.gateway=respawn-gateway",
			"--", "sh", "-c", "trap exit TERM; sleep 1000 & wait")
		n.kubectl("wait", "--for=condition=Ready", "--timeout=2m", "pod/"+name)
	}
	run("gateway", "respawn.role=gateway")
	run("theirs", "respawn.installation=theirs")
	ours := n.runtime()
	_, err := ours.Gateways(ctx)
	requireFailure(t, sandbox.CodeFailed, "the pod theirs is that one's", err)

	n.kubectl("delete", "pod", "theirs", "--wait=false")
	names, err := ours.Gateways(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"gateway"}, names)
	n.options.Installation = "theirs"
	_, err = n.runtime().Gateways(ctx)
	requireFailure(t, sandbox.CodeFailed, "serves another installation", err)

	n.options.GatewayService = "their-gateway"
	_, err = n.runtime().Gateways(ctx)
	requireFailure(t, sandbox.CodeFailed, "has no Service their-gateway", err)
}
