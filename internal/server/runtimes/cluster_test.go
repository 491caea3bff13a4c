package runtimes_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/runtimes/kubernetes"
	"github.com/respawn/respawn/sandbox"
)

// sharedCluster is started by the first test that needs it.
var (
	sharedCluster = sync.OnceValues(func() (testenv.Cluster, error) {
		usedCluster = testenv.Cluster{Name: "runtimes"}
		return testenv.StartCluster(usedCluster.Name, 1)
	})
	usedCluster testenv.Cluster
)

func TestMain(m *testing.M) {
	testenv.RunWithOwnDockerConfig(m)
	if usedCluster.Name == "" {
		return
	}
	if _, err := usedCluster.Try("down"); err != nil {
		panic(err)
	}
}

// namespace is one of the shared cluster's, and the options of a runtime for it.
type namespace struct {
	t       *testing.T
	cluster testenv.Cluster
	options kubernetes.Options
}

func newNamespace(t *testing.T, podSecurity string) *namespace {
	n := inNamespace(t, records.NewID())
	n.cluster.Namespace(t, n.options.Namespace, podSecurity)
	return n
}

func inNamespace(t *testing.T, name string) *namespace {
	testenv.NeedClusters(t)
	cluster, err := sharedCluster()
	require.NoError(t, err)
	return &namespace{t: t, cluster: cluster, options: kubernetes.Options{
		Installation: records.NewID()[:8],
		Kubeconfig:   cluster.Kubeconfig,
		Namespace:    name,
		Guest:        testenv.Built(t, "respawn-guest"),
		NodeTimeout:  10 * time.Minute,
		StartTimeout: 5 * time.Minute,
	}}
}

// onKubernetes puts every installation in one namespace, where they must keep out of each other's way.
func onKubernetes(t *testing.T) installation {
	return inNamespace(t, "default").install(testenv.Busybox)
}

func (n *namespace) runtime() *kubernetes.Runtime {
	runtime, err := kubernetes.New(n.options)
	require.NoError(n.t, err)
	return runtime
}

func (n *namespace) install(image string) installation {
	i := install(n.t, patientRuntime{n.runtime()}, image)
	i.network = sandbox.NetworkDefault // The cluster enforces no policy.
	return i
}

// patientRuntime tries again, as an activity would, where a busy machine makes a kubelet seem silent.
type patientRuntime struct{ *kubernetes.Runtime }

func despiteOutages(call func() error) (err error) {
	for range 4 {
		if err = call(); !runtimes.IsOutage(err) {
			break
		}
	}
	return err
}

func (r patientRuntime) Prepare(ctx context.Context, image string, progress func(string)) (id string, err error) {
	err = despiteOutages(func() error {
		id, err = r.Runtime.Prepare(ctx, image, progress)
		return err
	})
	return id, err
}

func (r patientRuntime) Start(ctx context.Context, c runtimes.Container) error {
	return despiteOutages(func() error { return r.Runtime.Start(ctx, c) })
}

func (r patientRuntime) Stop(ctx context.Context, name string) error {
	return despiteOutages(func() error { return r.Runtime.Stop(ctx, name) })
}

func (n *namespace) kubectl(args ...string) string {
	n.t.Helper()
	return n.cluster.Kubectl(n.t, append([]string{"--namespace", n.options.Namespace}, args...)...)
}

// sh runs a shell line in a pod, whatever state its guest is in.
func (n *namespace) sh(pod, line string) string {
	n.t.Helper()
	return n.kubectl("exec", pod, "--container", "sandbox", "--", "sh", "-c", line)
}

func (n *namespace) field(object, path string) string {
	n.t.Helper()
	return n.kubectl("get", object, "--output", "jsonpath={"+path+"}")
}

func (n *namespace) pods() []string {
	return strings.Fields(n.kubectl("get", "pods", "--output", "name"))
}

func (n *namespace) write(content string) string {
	path := filepath.Join(n.t.TempDir(), "file.yaml")
	require.NoError(n.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (n *namespace) loadImage(kind testenv.Image) string {
	engine := testenv.Docker(n.t)
	image := engine.Image(n.t, kind)
	n.cluster.Load(n.t, engine, image)
	return image
}

// setQuota returns once the quota counts.
func (n *namespace) setQuota(hard string) {
	n.kubectl("create", "quota", "quota", "--hard", hard)
	testenv.Eventually(n.t, "the quota counts", func() bool { return n.field("quota/quota", ".status.used") != "" })
}

// logInAs has the runtime use an account with only some rights.
func (n *namespace) logInAs(verbs, resources string) {
	n.kubectl("create", "serviceaccount", "worker")
	n.kubectl("create", "role", "worker", "--verb", verbs, "--resource", resources)
	n.kubectl("create", "rolebinding", "worker", "--role", "worker", "--serviceaccount", n.options.Namespace+":worker")
	n.options.Kubeconfig = n.write(n.kubectl("config", "view", "--raw"))
	n.kubectl("--kubeconfig", n.options.Kubeconfig, "config", "set-credentials", "admin",
		"--token", n.kubectl("create", "token", "worker"))
}
