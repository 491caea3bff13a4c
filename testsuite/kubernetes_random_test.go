package testsuite_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/respawn/respawn/sandbox"
)

var clusterOperations = flag.Int("cluster-operations", 0,
	"how many operations the random test runs on Kubernetes, with every fault (default: a few, with the quick faults)")

func randomRunLosesNothing(p *pool) {
	c := &clusterChaos{pool: p, faults: quickClusterFaults, random: rand.New(rand.NewPCG(0, *seed))}
	c.shared = newRandomRun(p.world, c)
	operations := *clusterOperations
	if operations == 0 {
		operations = 15
		c.shared.faultEvery = 2
	} else {
		c.faults = slices.Concat(quickClusterFaults, slowClusterFaults)
	}
	c.shared.play(operations, sandbox.Spec{Agent: sandbox.Agent{Name: sandbox.Scripted}, Memory: 96 << 20})
	c.underWay.Wait()
	p.requireNoLeak()
	p.requireNothingStranded()
}

// clusterChaos is the [faultSource] for Kubernetes. The chart's workers have no hooks, so it strikes after a delay.
type clusterChaos struct {
	*pool
	shared *randomRun
	faults []clusterFault
	// underWay counts the faults that are armed or not yet repaired.
	underWay sync.WaitGroup

	drawing sync.Mutex
	undrawn []clusterFault

	// These are used only while a fault is under way, and so by one goroutine at a time.
	random   *rand.Rand
	upgrades int
}

// clusterFault is something that happens to a cluster. Its tenant goes on once strike has returned, while repair runs.
type clusterFault struct {
	name   string
	strike func(*clusterChaos, target)
	repair func(*clusterChaos, target)
}

// target is what a sandbox has in the cluster when a fault strikes. It may have no pods and no claims.
type target struct {
	pods, claims []string
	// node is that of one of the pods, or else any.
	node string
}

func (c *clusterChaos) arm(t *tenant) (disarm func()) {
	fault := c.draw(t.random)
	delay := time.Duration(t.random.Int64N(int64(2 * time.Second)))
	struck := make(chan struct{})
	letTenantOn := sync.OnceFunc(func() { close(struck) })
	c.underWay.Go(func() {
		defer letTenantOn()
		time.Sleep(delay)
		t.suffer(fault.name, func() {
			target := c.locate(t.name)
			now := time.Now().UTC().Format(time.TimeOnly)
			c.Logf("%s %s: %s; it has %v on %s", now, t.name, fault.name, target.pods, target.node)
			fault.strike(c, target)
			letTenantOn()
			if fault.repair != nil {
				fault.repair(c, target)
			}
		})
	})
	return func() { <-struck }
}

// draw returns the faults in a random order, each once before any comes again, so that a run meets as many as it can.
func (c *clusterChaos) draw(random *rand.Rand) clusterFault {
	c.drawing.Lock()
	defer c.drawing.Unlock()
	if len(c.undrawn) == 0 {
		c.undrawn = slices.Clone(c.faults)
	}
	i := random.IntN(len(c.undrawn))
	fault := c.undrawn[i]
	c.undrawn = slices.Delete(c.undrawn, i, i+1)
	return fault
}

// locate goes by names and not by the record, so that it also finds what an operation has only just made.
func (c *clusterChaos) locate(name string) target {
	found := target{node: poolNodes[c.random.IntN(len(poolNodes))]}
	const columns = "--output=custom-columns=KIND:.kind,NAME:.metadata.name,NODE:.spec.nodeName"
	for line := range strings.Lines(c.onSandboxes("get", "pods,persistentvolumeclaims", "--no-headers", columns)) {
		fields := strings.Fields(line)
		kind, object, node := fields[0], fields[1], fields[2]
		if !strings.HasPrefix(object, "respawn-"+name+"-") {
			continue
		}
		if kind == "Pod" {
			found.pods = append(found.pods, object)
		} else {
			found.claims = append(found.claims, object)
		}
		if slices.Contains(poolNodes, node) {
			found.node = node
		}
	}
	return found
}

// reconfigure upgrades the release to a new pod template.
func (c *clusterChaos) reconfigure() {
	c.shared.disturb("upgrades", func() {
		c.upgrades++
		c.upgrade(fmt.Sprint("sandboxes.podTemplate.metadata.labels.team=team", c.upgrades))
	})
}

var quickClusterFaults = []clusterFault{
	{name: "pod evicted", strike: (*clusterChaos).evictPods},
	{name: "pod deleted", strike: func(c *clusterChaos, t target) { c.delete("pods", t.pods) }},
	{name: "pod force-deleted", strike: func(c *clusterChaos, t target) { c.delete("pods", t.pods, "--force") }},
	{name: "claims deleted", strike: func(c *clusterChaos, t target) { c.delete("persistentvolumeclaims", t.claims) }},
	{name: "pod and claims deleted", strike: func(c *clusterChaos, t target) {
		c.delete("persistentvolumeclaims", t.claims)
		c.delete("pods", t.pods)
	}},
	{name: "exec streams cut", strike: func(c *clusterChaos, t target) {
		c.execute(t, `kill -9 $(grep -la 'respawn-guest.pod.dia[l]' /proc/[0-9]*/cmdline | cut -d/ -f3)`)
	}},
	{name: "out of memory", strike: func(c *clusterChaos, t target) { c.execute(t, "tail /dev/zero") }},
	{name: "API server restarted", strike: func(c *clusterChaos, _ target) { c.cluster.Do(c, "restart-api") }},
	{name: "replica deleted", strike: (*clusterChaos).deleteReplica, repair: (*clusterChaos).awaitReplicas},
	{name: "rolling restart", strike: (*clusterChaos).restartReplicas, repair: (*clusterChaos).awaitReplicas},
}

var slowClusterFaults = []clusterFault{
	{name: "node drained", strike: (*clusterChaos).drain, repair: (*clusterChaos).uncordon},
	{name: "power cut for a moment", strike: (*clusterChaos).stopNode, repair: func(c *clusterChaos, _ target) {
		c.restorePower()
	}},
	{name: "power cut within the host timeout", strike: (*clusterChaos).stopNode, repair: func(c *clusterChaos, t target) {
		c.awaitUnreachable(t.node)
		c.restorePower()
	}},
	{name: "power cut past the host timeout", strike: (*clusterChaos).stopNode, repair: func(c *clusterChaos, t target) {
		c.awaitUnreachable(t.node)
		time.Sleep(2 * poolHostTimeout) // This is the length of the outage.
		c.restorePower()
	}},
}

func (c *clusterChaos) evictPods(t target) {
	for _, pod := range t.pods {
		if err := c.evict(pod); err != nil && !strings.Contains(err.Error(), "NotFound") {
			c.Error(err)
		}
	}
}

func (c *clusterChaos) delete(kind string, names []string, flags ...string) {
	if len(names) > 0 {
		c.onSandboxes(slices.Concat([]string{"delete", kind, "--wait=false", "--ignore-not-found"}, flags, names)...)
	}
}

// execute runs a shell line in each pod. It may well fail, as the pod may be starting or ending, or the line be killed.
func (c *clusterChaos) execute(t target, line string) {
	for _, pod := range t.pods {
		if strings.HasSuffix(pod, "-helper") { // A helper may have far more memory to fill than its sandbox.
			continue
		}
		_, err := c.tryOnSandboxes("exec", pod, "--container", "sandbox", "--", "sh", "-c", line)
		c.Logf("in %s, %q ended with: %v", pod, line, errors.Unwrap(err))
	}
}

func (c *clusterChaos) deleteReplica(target) {
	replicas := c.workers()
	c.onWorkers("delete", "pod", replicas[c.random.IntN(len(replicas))], "--wait=false")
}

func (c *clusterChaos) restartReplicas(target) {
	c.onWorkers("rollout", "restart", "deployment/"+release)
}

func (c *clusterChaos) awaitReplicas(target) { c.awaitWorkers() }

func (c *clusterChaos) drain(t target) {
	// A sandbox's pod has no controller, and a drain refuses such pods without --force.
	c.cluster.Kubectl(c, "drain", t.node, "--force", "--delete-emptydir-data", "--timeout=3m")
}

// uncordon keeps the node closed for long enough that its sandboxes must move.
func (c *clusterChaos) uncordon(t target) {
	time.Sleep(30 * time.Second)
	c.cluster.Kubectl(c, "uncordon", t.node)
	c.awaitWorkers()
}

func (c *clusterChaos) stopNode(t target) {
	c.keepAReplicaOff(t.node)
	c.cutPower(t.node)
}

func (c *clusterChaos) awaitUnreachable(node string) {
	c.cluster.Kubectl(c, "wait", "node/"+node, "--for=condition=Ready=Unknown", "--timeout=3m")
}
