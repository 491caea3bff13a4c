package worker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/respawn/respawn/internal/server/runtimes/kubernetes"
	"github.com/respawn/respawn/sandbox"
)

const temporalProbe = "temporal"

// probe is one of the checks that respawn doctor shows.
type probe struct {
	name string
	// run returns what it found, or an error that names the remedy.
	run func(context.Context) (string, error)
}

const (
	// quickProbeTimeout is under the ten seconds that whatever asks for a worker's health commonly waits.
	quickProbeTimeout = 9 * time.Second
	// trialTimeout leaves time for a pod to start.
	trialTimeout = 25 * time.Second
)

func runProbes(ctx context.Context, timeout time.Duration, probes ...probe) []sandbox.Check {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	checks := make([]sandbox.Check, len(probes))
	var running sync.WaitGroup
	for i, p := range probes {
		running.Go(func() {
			detail, err := p.run(ctx)
			if err != nil {
				detail = err.Error()
			}
			checks[i] = sandbox.Check{Name: p.name, OK: err == nil, Detail: detail}
		})
	}
	running.Wait()
	return checks
}

func (w *worker) engineProbes() []probe {
	return []probe{
		{string(w.Runtime), func(ctx context.Context) (string, error) { return "it answers", w.runtime.Ping(ctx) }},
		{"guest", func(ctx context.Context) (string, error) {
			if w.runtime.Ping(ctx) != nil {
				return "", errors.New("it cannot be checked until the engine says which architecture it runs")
			}
			return w.runtime.FindGuest(ctx)
		}},
	}
}

// clusterProbes returns none on another runtime. The trials make a claim and a pod, which only respawn doctor may ask
// for.
func (w *worker) clusterProbes() (reads, trials []probe) {
	cluster, isCluster := w.runtime.(*kubernetes.Runtime)
	if !isCluster {
		return nil, nil
	}
	reads = []probe{{"rights", cluster.CheckRights}}
	trials = []probe{{"storage", cluster.CheckStorage}, {"policy", cluster.CheckPolicy}, {"gateway", cluster.CheckGateway}}
	return reads, trials
}

func (w *worker) health(ctx context.Context) []sandbox.Check {
	return w.checksWith(ctx, w.checkBucketTakesWrites)
}

// checks are those of respawn doctor.
func (w *worker) checks(ctx context.Context) []sandbox.Check {
	reads, trials := w.clusterProbes()
	health := w.health(ctx)
	others := runProbes(ctx, trialTimeout, slices.Concat(w.tlsProbes(), reads, trials)...)
	return slices.Concat(health, others)
}

func (w *worker) checksWith(ctx context.Context, checkBucket func(context.Context) (string, error)) []sandbox.Check {
	probes := append(w.engineProbes(), probe{temporalProbe, w.checkTemporal}, probe{"bucket", checkBucket})
	return runProbes(ctx, quickProbeTimeout, probes...)
}

func (w *worker) checkTemporal(ctx context.Context) (string, error) {
	request := &workflowservice.DescribeNamespaceRequest{Namespace: w.Temporal.Namespace}
	if _, err := w.dispatch.Temporal.WorkflowService().DescribeNamespace(ctx, request); err != nil {
		const remedy = "set TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and its login, such as TEMPORAL_API_KEY, or run: respawn dev"
		return "", sandbox.CodeUnavailable.Errorf("Temporal at %s does not serve namespace %s (%v); %s",
			w.Temporal.HostPort, w.Temporal.Namespace, err, remedy)
	}
	return w.Temporal.HostPort + ", namespace " + w.Temporal.Namespace, nil
}

func (w *worker) checkBucket(ctx context.Context) (string, error) {
	address, _ := url.Parse(w.Bucket) // the bucket has been opened
	if err := w.store.Ping(ctx); err != nil {
		return "", fmt.Errorf("%w; check --bucket and the credentials of its cloud", err)
	}
	return address.Redacted(), nil
}

// checkBucketTakesWrites trusts a probe for a moment, since anyone may ask for the worker's health.
func (w *worker) checkBucketTakesWrites(ctx context.Context) (string, error) {
	address, err := w.checkBucket(ctx)
	if err != nil || time.Since(time.Unix(0, w.writableAt.Load())) < 2*time.Second {
		return address, err
	}
	if err := w.store.Probe(ctx); err != nil {
		return "", fmt.Errorf("%s takes no writes (%w); if it is full, make room with: respawn rm", address, err)
	}
	w.writableAt.Store(time.Now().UnixNano())
	return address, nil
}

// checkDependencies keeps a worker from starting without what it needs.
func (w *worker) checkDependencies(ctx context.Context) error {
	reads, _ := w.clusterProbes()
	cluster := runProbes(ctx, quickProbeTimeout, reads...)
	others := w.checksWith(ctx, w.checkBucket)
	for _, check := range slices.Concat(cluster, others) {
		switch {
		case check.OK:
		case check.Name == temporalProbe:
			return sandbox.CodeUnavailable.Errorf("%s", check.Detail)
		default:
			return sandbox.CodeFailed.Errorf("%s", check.Detail)
		}
	}
	return nil
}

// Check tests the engine and the guest that a worker with this configuration would use. It starts
// nothing and changes nothing; a running worker makes the other checks.
func Check(ctx context.Context, config Config) ([]sandbox.Check, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, err
	}
	w := &worker{Config: config}
	if w.runtime, err = w.newRuntime(""); err != nil {
		return nil, err
	}
	reads, _ := w.clusterProbes()
	probes := append(w.engineProbes(), reads...)
	return runProbes(ctx, quickProbeTimeout, probes...), nil
}
