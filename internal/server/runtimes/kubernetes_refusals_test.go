package runtimes_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/sandbox"
)

func requireFailure(t *testing.T, code sandbox.Code, message string, err error) {
	t.Helper()
	require.ErrorContains(t, err, message)
	require.Equal(t, code, sandbox.CodeOf(err), "%v", err)
}

func TestAQuotaIsALackOfCapacityButNotForWhatExists(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), newNamespace(t, "baseline")
	n.setQuota("pods=1,persistentvolumeclaims=4,limits.memory=10Gi")
	i := n.install(testenv.Busybox)
	first, second := i.in(sandbox.Running), i.in(sandbox.Stopped)
	_, err := i.Create(ctx, first)
	require.NoError(t, err)
	require.NoError(t, i.Start(ctx, first))

	_, err = i.Create(ctx, i.describe())
	requireFailure(t, sandbox.CodeCapacity, "limited: persistentvolumeclaims=4", err)
	requireFailure(t, sandbox.CodeCapacity, "limited: pods=1", i.Start(ctx, second))
}

func TestAnImageThatCannotBePulledOrRunIsRefusedBeforeAnyClaimIsMade(t *testing.T) {
	t.Parallel()
	n := newNamespace(t, "baseline")
	for image, message := range map[string]string{
		"registry.invalid/app:1": "the image registry.invalid/app:1 cannot be pulled",
		"Not An Image":           "cannot be pulled",
		"localhost/pause:1":      "an image needs /bin/sh",
	} {
		_, err := n.runtime().Prepare(t.Context(), image, nil)
		requireFailure(t, sandbox.CodeFailed, message, err)
	}
	n.options.PodTemplate = n.write("spec: {containers: [{name: sandbox, env: [{name: PATH, value: /empty}]}]}")
	_, err := n.runtime().Prepare(t.Context(), n.loadImage(testenv.Base), nil)
	requireFailure(t, sandbox.CodeInvalid, "needs cat and chmod", err)
	require.Empty(t, n.pods())
}

func TestAMissingStorageClassIsNamed(t *testing.T) {
	t.Parallel()
	n := newNamespace(t, "baseline")
	found, err := n.runtime().CheckStorage(t.Context())
	require.NoError(t, err)
	require.Equal(t, "class local", found)

	n.options.StorageClass = "fast"
	const message = `the cluster has no storage class "fast"`
	_, err = n.runtime().CheckStorage(t.Context())
	require.ErrorContains(t, err, message)
	i := n.install(testenv.Busybox)
	requireFailure(t, sandbox.CodeFailed, message, i.Start(t.Context(), i.in(sandbox.Stopped)))
	require.Empty(t, n.pods())
}

func TestMissingRightsAreNamed(t *testing.T) {
	t.Parallel()
	ctx, n := t.Context(), newNamespace(t, "baseline")
	c := n.install(testenv.Busybox).in(sandbox.Stopped)
	n.logInAs("create,get,list,patch,delete", "pods,persistentvolumeclaims,events")
	_, err := n.runtime().CheckRights(ctx)
	require.ErrorContains(t, err, "may not get pods/exec, create pods/exec, create leases, get leases")
	requireFailure(t, sandbox.CodeFailed, `cannot create resource "pods/exec"`, n.runtime().Start(ctx, c))
	_, err = n.runtime().Lock(ctx, "volume")
	requireFailure(t, sandbox.CodeFailed, "the worker lacks a right", err)
}

func TestAPodThatFitsNoNodeSaysWhyAndWaitsUntilItIsCancelledOrOverdue(t *testing.T) {
	t.Parallel()
	n := newNamespace(t, "baseline")
	c := n.install(testenv.Busybox).in(sandbox.Stopped)
	c.Limits.Memory = 1 << 50
	n.options.PodTemplate = n.write("spec: {containers: [{name: sandbox, resources: {requests: {memory: 1Pi}}}]}")
	const reason = "0/1 nodes are available: 1 Insufficient memory"

	ctx, cancel := context.WithCancel(t.Context())
	ctx, progress := pace.Reporting(ctx)
	ended := make(chan error, 1)
	go func() { ended <- n.runtime().Start(ctx, c) }()
	testenv.Eventually(t, "the reason is shown", func() bool { return strings.Contains(progress(), reason) })
	cancel()
	require.ErrorIs(t, <-ended, context.Canceled)

	n.options.StartTimeout = time.Second
	requireFailure(t, sandbox.CodeCapacity, reason, n.runtime().Start(t.Context(), c))
	require.Empty(t, n.pods())
}
