package runtimes_test

import (
	"context"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

func statusOf(t *testing.T, guest *guestapi.Client) guestapi.Status {
	status, err := guestapi.GetStatus.Do(t.Context(), guest, guestapi.None{})
	require.NoError(t, err)
	return status
}

func (i installation) guest(name string) *guestapi.Client {
	guests := &runtimes.Guests{Runtime: i.Runtime}
	i.t.Cleanup(guests.Close)
	guest, err := guests.Guest(i.t.Context(), name)
	require.NoError(i.t, err)
	return guest
}

// sleeperState prints the state of each sleep in a pod, such as T for one that is stopped.
const sleeperState = `cat /proc/[0-9]*/stat 2>/dev/null | grep '(sleep)' | cut -d' ' -f3; true`

func TestAPodIsPausedAndHaltedWithItsFilesUntilItsLimitsChange(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), newNamespace(t, "baseline")
	i := n.install(testenv.Busybox)
	c := i.in(sandbox.Running)
	require.True(t, statusOf(t, i.guest(c.Name)).NewSystem)
	n.sh(c.Name, "touch /package /workspace/work /respawn/run/token; setsid /bin/sleep 1000 >/dev/null 2>&1 &")
	_, err := i.DialHelper(ctx, c.Name)
	require.ErrorIs(t, err, runtimes.ErrNotHalted)

	require.NoError(t, i.Pause(ctx, c.Name))
	testenv.Eventually(t, "the sleep is stopped", func() bool { return n.sh(c.Name, sleeperState) == "T" })
	conn, err := i.DialHelper(ctx, c.Name)
	require.NoError(t, err)
	helper, err := guestapi.NewClient(conn)
	require.NoError(t, err)
	require.True(t, statusOf(t, helper).WorkspaceIntact)
	require.NoError(t, helper.Close())
	require.NoError(t, i.Thaw(ctx, c.Name))
	require.Equal(t, "S", n.sh(c.Name, sleeperState))

	require.NoError(t, i.Halt(ctx, c.Name))
	require.Empty(t, n.sh(c.Name, sleeperState), "an orphan is ended, and reaped")
	require.NoError(t, i.Start(ctx, c))
	require.False(t, statusOf(t, i.guest(c.Name)).NewSystem)
	const listFiles = "ls /package /workspace/work /respawn/run/token 2>/dev/null; true"
	require.Equal(t, "/package\n/workspace/work", n.sh(c.Name, listFiles))

	require.NoError(t, i.Halt(ctx, c.Name))
	c.Limits.Memory = 200 << 20
	require.NoError(t, i.Start(ctx, c))
	require.True(t, statusOf(t, i.guest(c.Name)).NewSystem)
	require.Equal(t, "/workspace/work", n.sh(c.Name, listFiles))
	require.Equal(t, "200Mi", n.field("pod/"+c.Name, ".spec.containers[0].resources.limits.memory"))
}

func TestAPodWhoseGuestDiesIsGoneAndSaysWhy(t *testing.T) {
	t.Parallel()
	n := newNamespace(t, "baseline")
	i := n.install(testenv.Busybox)
	c := i.in(sandbox.Running)
	n.sh(c.Name, `(sleep 0.2; kill -9 $(grep -la 'guest.serv[e]' /proc/[0-9]*/cmdline | cut -d/ -f3)) >/dev/null 2>&1 &`)
	testenv.Eventually(t, "the pod has ended", func() bool { return i.state(runtimes.Containers, c.Name) == absent })
	require.Contains(t, i.list(runtimes.Containers)[0].Warning, "its pod has ended")
	require.NoError(t, i.Start(t.Context(), c))
	require.NoError(t, i.ask(c.Name))
}

func TestNoPodStartsOnClaimsThatAnotherCanWriteTo(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), newNamespace(t, "baseline")
	i := n.install(testenv.Busybox)
	old := i.in(sandbox.Running)
	next := old
	next.Name += "-next"
	require.ErrorContains(t, i.Start(ctx, next), "is running on the sandbox's claims")
	require.NoError(t, i.Halt(ctx, old.Name))
	require.NoError(t, i.Start(ctx, next))
	require.Equal(t, []string{"pod/" + next.Name}, n.pods())

	// The test takes the place of a pod that was deleted by force, and that the API no longer knows.
	workspace, err := os.Open(n.field("pv/"+n.field("pvc/"+old.Workspace, ".spec.volumeName"), ".spec.local.path"))
	require.NoError(t, err)
	defer workspace.Close()
	require.ErrorIs(t, syscall.Flock(int(workspace.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK)
	require.NoError(t, i.Stop(ctx, next.Name))
	require.NoError(t, syscall.Flock(int(workspace.Fd()), syscall.LOCK_EX))
	require.ErrorContains(t, i.Start(ctx, old), "another pod still has the workspace")
	require.NoError(t, syscall.Flock(int(workspace.Fd()), syscall.LOCK_UN))
	require.NoError(t, i.Start(ctx, old))
}

func TestClaimsThatAreDeletedOrOfAnotherSizeStrandAHaltedPodAndLeaveIt(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), newNamespace(t, "baseline")
	i := n.install(testenv.Busybox)
	c := i.in(sandbox.Running)
	require.NoError(t, i.Halt(ctx, c.Name))

	resized := c
	resized.Limits.Disk = 1 << 30
	requireFailure(t, records.CodeStranded, "made for the size 20GiB, not 1GiB", i.Start(ctx, resized))
	n.kubectl("delete", "pvc", c.Workspace, "--wait=false")
	require.Equal(t, absent, i.state(runtimes.Volumes, c.Workspace))
	requireFailure(t, records.CodeStranded, "its claims were deleted", i.Start(ctx, resized))
	require.NoError(t, i.Start(ctx, c), "a pod keeps a claim that is deleted")
}

func TestAPodHasNoTokenAndAllThatItsTemplateGives(t *testing.T) {
	t.Parallel()
	n := newNamespace(t, "baseline")
	class := n.options.Namespace
	n.kubectl("apply", "--filename", n.write(
		"{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: "+class+"}, handler: runc}"))
	n.options.PodTemplate = n.write(`
metadata: {labels: {team: a, respawn.network: other}}
spec:
  runtimeClassName: ` + class + `
  nodeSelector: {kubernetes.io/hostname: node1}
  tolerations: [{key: agents, operator: Exists}]
  imagePullSecrets: [{name: registry}]
  containers:
    - {name: sidecar, image: ` + testenv.Busybox + `, command: [sh, -c, 'trap exit TERM; sleep 1000 & wait']}
    - {name: sandbox, env: [{name: FROM_TEMPLATE, value: "yes"}], resources: {requests: {memory: 64Mi}}}
`)
	c := n.install(testenv.Busybox).in(sandbox.Running)
	for path, want := range map[string]string{
		".metadata.labels.team":                         "a",
		`.metadata.labels.respawn\.network`:             "default",
		".spec.runtimeClassName":                        class,
		`.spec.nodeSelector.kubernetes\.io/hostname`:    "node1",
		".spec.tolerations[0].key":                      "agents",
		".spec.imagePullSecrets[0].name":                "registry",
		".spec.containers[0].resources.requests.memory": "64Mi",
	} {
		require.Equal(t, want, n.field("pod/"+c.Name, path), path)
	}
	require.Equal(t, "yes", n.sh(c.Name, "echo $FROM_TEMPLATE; ls /var/run/secrets /run/secrets 2>/dev/null; true"))
}

func TestOnlyAnImageWhoseUserIsNotRootRunsUnderTheRestrictedLevel(t *testing.T) {
	t.Parallel()
	n := newNamespace(t, "restricted")
	_, err := n.runtime().Prepare(t.Context(), testenv.Busybox, nil)
	requireFailure(t, sandbox.CodeInvalid, "runs as root, which namespace", err)

	c := n.install(n.loadImage(testenv.User)).in(sandbox.Running)
	require.Equal(t, "dev /home/dev", n.sh(c.Name, "touch /workspace/a /respawn/state/a && echo $(id -un) $HOME"))

	n.options.PodTemplate = n.write("spec: {securityContext: {runAsUser: 1234, runAsGroup: 1235}}")
	c = n.install(testenv.Busybox).in(sandbox.Running)
	require.Equal(t, "1234 1235", n.sh(c.Name, "touch /workspace/a && echo $(id -u) $(id -g)"))
}

// This test changes the cluster's firewall, and so runs alone.
func TestNoNetworkIsRefusedUntilAPodIsReallyCutOff(t *testing.T) {
	ctx, n := t.Context(), newNamespace(t, "baseline")
	n.options.DefaultImage = testenv.Busybox
	i := n.install("")
	c := i.in(sandbox.Stopped)
	c.Network = sandbox.NetworkNone
	requireFailure(t, sandbox.CodeInvalid, "network: none needs the chart's NetworkPolicy", i.Start(ctx, c))
	require.Empty(t, n.pods())

	rule := []string{"INPUT", "--source", "10.244.0.0/16", "--jump", "REJECT"}
	n.cluster.Do(t, "enter", append([]string{"iptables", "--insert"}, rule...)...)
	defer n.cluster.Do(t, "enter", append([]string{"iptables", "--delete"}, rule...)...)
	require.NoError(t, i.Start(ctx, c))
	found, err := n.runtime().CheckPolicy(ctx)
	require.NoError(t, err)
	require.Equal(t, "NetworkPolicy is enforced", found)
}

func TestALockKeepsReplicasApartUntilItIsReleasedOrItsHolderIsGone(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), newNamespace(t, "baseline")
	one, other := n.runtime(), n.runtime()
	unlock, err := one.Lock(ctx, "volume")
	require.NoError(t, err)
	lease := strings.TrimSpace(n.kubectl("get", "leases", "--output", "name"))
	takenAt := n.field(lease, ".spec.renewTime")
	testenv.Eventually(t, "the lock is renewed", func() bool { return n.field(lease, ".spec.renewTime") != takenAt })
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err = other.Lock(brief, "volume")
	require.Error(t, err)
	require.Error(t, brief.Err())

	leftBehind := n.kubectl("get", lease, "--output", "yaml")
	unlock()
	require.Empty(t, n.kubectl("get", "leases", "--output", "name"))
	expired := strings.Replace(leftBehind, "leaseDurationSeconds: 15", "leaseDurationSeconds: 1", 1)
	n.kubectl("create", "--filename", n.write(expired))
	unlock, err = other.Lock(ctx, "volume")
	require.NoError(t, err)
	unlock()
}

func TestReplicasShareReservationsAndClearUpThoseThatExpire(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), newNamespace(t, "baseline")
	one, other := n.runtime(), n.runtime()
	reserved := func() []string {
		ids, err := other.Reservations(ctx)
		require.NoError(t, err)
		return ids
	}
	for range 2 {
		require.NoError(t, one.Reserve(ctx, "kept", time.Hour))
	}
	require.NoError(t, one.Reserve(ctx, "brief", time.Second))
	testenv.Eventually(t, "one has expired", func() bool { return len(reserved()) == 1 })
	require.NoError(t, other.Release(ctx))
	require.Equal(t, []string{"kept"}, reserved())
	require.NoError(t, other.Unreserve(ctx, "kept"))
	require.Empty(t, n.kubectl("get", "leases", "--output", "name"))
}
