package testenv

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Busybox is an image that every node of a [Cluster] has. It runs as root.
const Busybox = "localhost/busybox:1"

// Cluster is a throwaway Kubernetes cluster with real kubelets; see .ci/private-cluster. Tests use no other, so that
// none runs on a user's own cluster by accident.
type Cluster struct {
	Name       string
	Kubeconfig string
	// clients is the folder with kubectl and helm.
	clients string
}

// NeedClusters skips a test where it may not start a cluster.
func NeedClusters(tb testing.TB) {
	tb.Helper()
	skipIfQuick(tb)
	if os.Getenv("RESPAWN_TEST_PRIVATE_CLUSTERS") == "" {
		Lack(tb, "a Kubernetes cluster of its own, which .ci/run allows")
	}
}

// PrivateCluster starts a cluster for one test, which may break it.
func PrivateCluster(tb testing.TB, name string, nodes int) Cluster {
	tb.Helper()
	NeedClusters(tb)
	tb.Cleanup(func() { Cluster{Name: name}.Do(tb, "down") })
	cluster, err := StartCluster(name, nodes)
	if err != nil {
		tb.Fatal(err)
	}
	return cluster
}

// StartCluster is [PrivateCluster] outside a test. It also starts those nodes of a running cluster that are off.
func StartCluster(name string, nodes int) (Cluster, error) {
	const script = `exports=$("$0" up "$1" "$2") && eval "$exports" && echo "$KUBECONFIG" && command -v kubectl`
	output, err := Output(context.Background(), clusterScriptEnv(),
		"bash", "-c", script, clusterScript(), name, strconv.Itoa(nodes))
	kubeconfig, kubectl, _ := strings.Cut(output, "\n")
	return Cluster{Name: name, Kubeconfig: kubeconfig, clients: filepath.Dir(kubectl)}, err
}

func clusterScript() string { return Root(".ci", "private-cluster") }

func clusterScriptEnv() []string {
	return []string{"HOME=" + os.Getenv("HOME"), "PRIVATE_CLUSTER_ROOT=" + os.Getenv("PRIVATE_CLUSTER_ROOT")}
}

// Try runs a command of .ci/private-cluster on the cluster, such as "stop-node", "2".
func (c Cluster) Try(command string, args ...string) (string, error) {
	return Output(context.Background(), clusterScriptEnv(), clusterScript(), append([]string{command, c.Name}, args...)...)
}

// Do is [Cluster.Try] for a command that must succeed.
func (c Cluster) Do(tb testing.TB, command string, args ...string) string {
	tb.Helper()
	output, err := c.Try(command, args...)
	if err != nil {
		tb.Fatal(err)
	}
	return output
}

// Env is the environment of a program that uses the cluster as its administrator.
func (c Cluster) Env() []string {
	dir := filepath.Dir(c.Kubeconfig)
	return []string{"KUBECONFIG=" + c.Kubeconfig, "KUBECACHEDIR=" + filepath.Join(dir, "cache"), "HOME=" + dir}
}

// Program returns the path of kubectl or helm.
func (c Cluster) Program(name string) string { return filepath.Join(c.clients, name) }

// TryKubectl runs kubectl.
func (c Cluster) TryKubectl(args ...string) (string, error) {
	return Output(context.Background(), c.Env(), c.Program("kubectl"), args...)
}

// Kubectl is [Cluster.TryKubectl] for a command that must succeed.
func (c Cluster) Kubectl(tb testing.TB, args ...string) string {
	tb.Helper()
	output, err := c.TryKubectl(args...)
	if err != nil {
		tb.Fatal(err)
	}
	return output
}

// Namespace makes a namespace that enforces a level of Pod Security, and returns once pods can be made in it.
func (c Cluster) Namespace(tb testing.TB, name, podSecurity string) {
	tb.Helper()
	c.Kubectl(tb, "create", "namespace", name)
	c.Kubectl(tb, "label", "namespace", name, "pod-security.kubernetes.io/enforce="+podSecurity)
	c.Kubectl(tb, "wait", "--namespace", name, "--for=create", "--timeout=2m", "serviceaccount/default")
}

// Load gives every node an image of an engine's, under the same name.
func (c Cluster) Load(tb testing.TB, engine Engine, image string) {
	tb.Helper()
	saved := filepath.Join(tb.TempDir(), "image.tar")
	defer os.Remove(saved)
	engine.Run(tb, "save", "--output", saved, image)
	c.Do(tb, "load", saved)
}
