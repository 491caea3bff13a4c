package testsuite_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"gocloud.dev/gcerrors"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/sandbox"
)

const (
	workerNamespace  = "workers"
	sandboxNamespace = "sandboxes"
	// release is the name of the chart's release, and so of its Deployment and Service.
	release         = "respawn"
	workerSelector  = "app.kubernetes.io/name=respawn"
	poolHostTimeout = 20 * time.Second
	modelPort       = 8080
)

var poolNodes = []string{"node1", "node2"}

// pool is a lab on a cluster of two nodes, whose workers the chart has installed. Temporal, the bucket and the model
// run beside the cluster, so that its faults spare them.
type pool struct {
	*lab
	cluster testenv.Cluster
	bucket  testenv.Bucket
}

func newPool(t *testing.T) *pool {
	t.Helper()
	testenv.NeedClusters(t)
	engine := testenv.Docker(t)
	p := &pool{
		lab:     &lab{world: newWorld(t, "").start("--no-worker")},
		cluster: testenv.PrivateCluster(t, "chart", len(poolNodes)),
		bucket:  testenv.S3(t),
	}
	t.Cleanup(p.describeFailure)
	p.image = engine.Image(t, testenv.Claude)
	p.cluster.Load(t, engine, p.image)

	modelLog := p.cluster.Serve(t, modelPort, standin(), "model")
	p.modelLog = func() string {
		text, _ := os.ReadFile(modelLog)
		wholeLines := bytes.LastIndexByte(text, '\n') + 1
		return string(text[:wholeLines])
	}

	p.cluster.Namespace(t, workerNamespace, "restricted")
	p.cluster.Namespace(t, sandboxNamespace, "baseline")
	p.installChart(p.loadWorkerImage(engine))

	service := p.onWorkers("get", "service", release, "--output=jsonpath={.spec.clusterIP}:{.spec.ports[0].port}")
	url := "http://" + p.cluster.Reach(t, service)
	p.write("url", url)
	p.env = append(p.env, "RESPAWN_URL="+url, "RESPAWN_TOKEN="+p.file("token"))
	return p
}

// loadWorkerImage builds the repository's Dockerfile, gives the image to the nodes, and returns its name.
func (p *pool) loadWorkerImage(engine testenv.Engine) string {
	p.Helper()
	image := "respawn-test-worker:" + strings.ToLower(rand.Text()[:8])
	base := engine.Image(p, testenv.Base)
	engine.Run(p, "build", "--quiet", "--tag", image, "--build-arg", "BASE="+base, testenv.Root())
	defer engine.Run(p, "rmi", image)
	p.cluster.Load(p, engine, image)
	return image
}

func (p *pool) installChart(workerImage string) {
	p.Helper()
	store := p.cluster.Expose(p, strings.TrimPrefix(p.bucket.Endpoint, "http://"))
	bucket := testenv.S3At("http://" + store)
	variables := append([]string{
		"RESPAWN_TOKEN=" + p.file("token"),
		"TEMPORAL_API_KEY=" + p.file("token"), // The Temporal of respawn dev asks for that.
		"ANTHROPIC_API_KEY=" + madeUpKey,
	}, bucket.Env...)
	secretFile := p.write("worker.env", strings.Join(variables, "\n"))
	p.onWorkers("create", "secret", "generic", "keys", "--from-env-file", secretFile)

	const values = `
image: %q
bucket: %q
temporal: {address: %q}
existingSecret: keys
hostTimeout: %s
logFormat: text
sandboxes:
  namespace: %s
  defaultImage: %q
  podTemplate: {metadata: {labels: {team: blue}}}
extraEnv:
  - {name: TEMPORAL_TLS, value: "false"}
  - {name: RESPAWN_SWEEP_EVERY, value: %s}
`
	temporal := p.cluster.Expose(p, p.address)
	valuesFile := p.write("values.yaml",
		fmt.Sprintf(values, workerImage, bucket.URL, temporal, poolHostTimeout, sandboxNamespace, p.image, sweepEvery))
	p.cluster.Helm(p, "install", release, chartDir(), "--namespace", workerNamespace, "--values", valuesFile)
	p.awaitWorkers()
}

func chartDir() string { return testenv.Root("deploy", "helm", "respawn") }

// upgrade changes a value of the release, and returns once every replica has been replaced.
func (p *pool) upgrade(setting string) {
	p.Helper()
	p.cluster.Helm(p, "upgrade", release, chartDir(), "--namespace", workerNamespace, "--reuse-values", "--set", setting)
	p.awaitWorkers()
}

// in returns the pool as a subtest sees it.
func (p *pool) in(t *testing.T) *pool {
	subLab := *p.lab
	subLab.world = p.world.in(t)
	return &pool{lab: &subLab, cluster: p.cluster, bucket: p.bucket}
}

// describeFailure logs what a failed test would otherwise take with it when its cluster goes.
func (p *pool) describeFailure() {
	if !p.Failed() {
		return
	}
	objects, _ := p.cluster.TryKubectl("get", "pods,persistentvolumeclaims", "--all-namespaces", "--output=wide")
	p.Log("the cluster has:\n" + objects)
	logs, _ := p.cluster.TryKubectl("--namespace", workerNamespace, "logs", "--selector", workerSelector, "--tail=40")
	p.Log("the workers' last lines:\n" + logs)
}

// onWorkers runs kubectl in the workers' namespace.
func (p *pool) onWorkers(args ...string) string {
	p.Helper()
	return p.cluster.Kubectl(p, append([]string{"--namespace", workerNamespace}, args...)...)
}

// onSandboxes runs kubectl in the sandboxes' namespace.
func (p *pool) onSandboxes(args ...string) string {
	p.Helper()
	return p.cluster.Kubectl(p, append([]string{"--namespace", sandboxNamespace}, args...)...)
}

// tryOnSandboxes is [pool.onSandboxes] for a command that may fail.
func (p *pool) tryOnSandboxes(args ...string) (string, error) {
	return p.cluster.TryKubectl(append([]string{"--namespace", sandboxNamespace}, args...)...)
}

const namesOnly = "--output=jsonpath={.items[*].metadata.name}"

// names lists the objects of some kinds that workers have made in the sandboxes' namespace.
func (p *pool) names(kinds string) []string {
	p.Helper()
	return strings.Fields(p.onSandboxes("get", kinds, "--selector=respawn.installation", namesOnly))
}

// podField returns a field of a sandbox's pod, such as ".metadata.uid".
func (p *pool) podField(name, path string) string {
	p.Helper()
	return p.onSandboxes("get", "pod", p.status(name).ContainerID, "--output=jsonpath={"+path+"}")
}

// workers lists the replicas' pods that pass any further flags of kubectl get.
func (p *pool) workers(flags ...string) []string {
	p.Helper()
	args := append([]string{"get", "pods", "--selector", workerSelector, namesOnly}, flags...)
	return strings.Fields(p.onWorkers(args...))
}

// awaitWorkers waits until both replicas are of the newest revision and ready, and the earlier ones have gone.
func (p *pool) awaitWorkers() {
	p.Helper()
	testenv.Eventually(p, "there are two ready replicas, and no others", func() bool {
		p.onWorkers("rollout", "status", "deployment/"+release, "--timeout=3m")
		const readiness = `--output=jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}`
		return p.onWorkers("get", "pods", "--selector", workerSelector, readiness) == "True True" && len(p.workers()) == 2
	})
}

// keepAReplicaOff makes sure that a replica would outlive a node, since the chart only prefers to spread them.
func (p *pool) keepAReplicaOff(node string) {
	p.Helper()
	p.awaitWorkers()
	onNode := p.workers("--field-selector", "spec.nodeName="+node)
	if len(onNode) < 2 {
		return
	}
	p.cluster.Kubectl(p, "cordon", node)
	p.onWorkers("delete", "pod", onNode[0])
	p.awaitWorkers()
	p.cluster.Kubectl(p, "uncordon", node)
}

func (p *pool) cutPower(node string) {
	p.Helper()
	p.cluster.Do(p, "stop-node", strings.TrimPrefix(node, "node"))
}

// restorePower starts the nodes that are off, and waits for the replicas.
func (p *pool) restorePower() {
	p.Helper()
	p.cluster.Do(p, "up")
	p.awaitWorkers()
}

// requireNoLeak waits until the cluster has no pod, claim or lease that no record names.
func (p *pool) requireNoLeak() {
	p.Helper()
	var reported []string
	testenv.Eventually(p, "nothing is left that no record names", func() bool {
		var named []string
		for _, box := range asJSON[[]sandbox.Sandbox](p.world, "ls") {
			named = append(named, box.ContainerID)
			named = append(named, box.Volumes...)
		}
		left := slices.DeleteFunc(p.names("pods,persistentvolumeclaims,leases"), func(name string) bool {
			return slices.Contains(named, name)
		})
		if len(left) > 0 && !slices.Equal(left, reported) {
			p.Log("waiting for these to go:", left)
			reported = left
		}
		return len(left) == 0
	})
}

// objectsWith returns the keys of the bucket's objects that hold a text, packed or not.
func (p *pool) objectsWith(text string) (keys []string) {
	p.Helper()
	decoder, err := zstd.NewReader(nil)
	require.NoError(p, err)
	defer decoder.Close()
	bucket := p.bucket.OpenS3(p)
	listing := bucket.List(nil)
	for {
		object, err := listing.Next(p.Context())
		if errors.Is(err, io.EOF) {
			return keys
		}
		require.NoError(p, err)
		content, err := bucket.ReadAll(p.Context(), object.Key)
		if gcerrors.Code(err) == gcerrors.NotFound { // A worker has replaced it since the listing.
			continue
		}
		require.NoError(p, err)
		unpacked, _ := decoder.DecodeAll(content, nil)
		if bytes.Contains(content, []byte(text)) || bytes.Contains(unpacked, []byte(text)) {
			keys = append(keys, object.Key)
		}
	}
}

// evict asks the Eviction API for a sandbox's pod, as a drain or an autoscaler does.
func (p *pool) evict(pod string) error {
	eviction, _ := json.Marshal(map[string]any{
		"apiVersion": "policy/v1",
		"kind":       "Eviction",
		"metadata":   map[string]string{"name": pod},
	})
	path := fmt.Sprintf("/api/v1/namespaces/%s/pods/%s/eviction", sandboxNamespace, pod)
	_, err := p.cluster.TryKubectl("create", "--raw", path, "--filename", p.write("eviction.json", string(eviction)))
	return err
}
