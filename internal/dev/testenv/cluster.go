package testenv

import (
	"context"
	"fmt"
	"os"
	"os/exec"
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

// OnNode runs a command in the network namespace of a node, such as "node1".
func (c Cluster) OnNode(tb testing.TB, node string, command ...string) {
	tb.Helper()
	pid, err := os.ReadFile(filepath.Join(filepath.Dir(c.Kubeconfig), node, "pid"))
	if err != nil {
		tb.Fatal(err)
	}
	c.Do(tb, "enter", append([]string{"nsenter", "--net", "--target", strings.TrimSpace(string(pid))}, command...)...)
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

// Gateway is the address at which pods reach what [Cluster.Serve] runs and what [Cluster.Expose] relays.
const Gateway = "10.200.0.1"

// TryHelm runs helm.
func (c Cluster) TryHelm(args ...string) (string, error) {
	return Output(context.Background(), c.Env(), c.Program("helm"), args...)
}

// Helm is [Cluster.TryHelm] for a command that must succeed.
func (c Cluster) Helm(tb testing.TB, args ...string) string {
	tb.Helper()
	output, err := c.TryHelm(args...)
	if err != nil {
		tb.Fatal(err)
	}
	return output
}

// Serve runs a server on the cluster's network until the test ends. It returns the path of the server's output, once
// the server listens on a port.
func (c Cluster) Serve(tb testing.TB, port int, command ...string) string {
	tb.Helper()
	return serve(tb, c.enter(command...), func() bool {
		listeners, err := c.Try("enter", "ss", "--no-header", "--listening", "--tcp", fmt.Sprint("sport = :", port))
		return err == nil && listeners != ""
	})
}

func (c Cluster) enter(command ...string) *exec.Cmd {
	args := append([]string{"enter", c.Name}, command...)
	cmd := exec.CommandContext(context.Background(), clusterScript(), args...)
	cmd.Env = clusterScriptEnv()
	return cmd
}

// Expose lets pods reach a server of this machine's loopback. It returns the host and port that they must use.
func (c Cluster) Expose(tb testing.TB, loopbackAddress string) string {
	tb.Helper()
	port := FreePort(tb)
	socket := c.relaySocket(port)
	outside := socat(listenOnSocket(socket), "TCP:"+loopbackAddress+",nodelay")
	serve(tb, outside, func() bool { return exists(socket) })
	c.Serve(tb, port, "socat", listenOnPort(Gateway, port)+dropDeadPeers, "UNIX-CONNECT:"+socket)
	return fmt.Sprintf("%s:%d", Gateway, port)
}

// Reach lets this machine reach an address in the cluster, such as a Service's. It returns a loopback host and port.
func (c Cluster) Reach(tb testing.TB, clusterAddress string) string {
	tb.Helper()
	port := FreePort(tb)
	socket := c.relaySocket(port)
	inside := c.enter("socat", listenOnSocket(socket), "TCP:"+clusterAddress+",nodelay,connect-timeout=3"+dropDeadPeers)
	serve(tb, inside, func() bool { return exists(socket) })
	outside := socat(listenOnPort("127.0.0.1", port), "UNIX-CONNECT:"+socket)
	Serve(tb, outside, port)
	return fmt.Sprintf("127.0.0.1:%d", port)
}

// dropDeadPeers has socat close a connection whose peer has been silent for 15 seconds. A relay answers keepalives
// itself, and would otherwise hide a dead node for ever. The last option is TCP_USER_TIMEOUT, in milliseconds.
const dropDeadPeers = ",keepalive,keepidle=5,keepintvl=2,setsockopt-int=6:18:15000"

// relaySocket names the unix socket that joins a relay's two halves, which are in different network namespaces.
func (c Cluster) relaySocket(port int) string {
	return filepath.Join(filepath.Dir(c.Kubeconfig), fmt.Sprintf("relay-%d.sock", port))
}

func socat(from, to string) *exec.Cmd {
	return exec.CommandContext(context.Background(), "socat", from, to)
}

func listenOnSocket(path string) string { return "UNIX-LISTEN:" + path + ",fork,backlog=256" }

func listenOnPort(host string, port int) string {
	return fmt.Sprintf("TCP-LISTEN:%d,bind=%s,reuseaddr,fork,nodelay,backlog=256", port, host)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
