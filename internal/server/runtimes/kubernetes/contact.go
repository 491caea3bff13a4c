package kubernetes

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// contact is what this replica knows first hand of the cluster. It keeps a pod from being taken for lost on the word of
// a status that is out of date.
type contact struct {
	mu sync.Mutex
	// lastAway is when the API last failed to answer, or else when this replica started.
	lastAway time.Time
	// liveStreams counts, by pod, the streams on which heartbeats are arriving.
	liveStreams map[types.UID]int
}

func (c *contact) noteAway() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastAway = time.Now()
}

// wasAwayLately reports whether kubelets may have had no chance yet to report again.
func (c *contact) wasAwayLately() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return time.Since(c.lastAway) < 2*kubeletLag
}

// countStream adds 1 for a stream that has come alive, and -1 when that has ended.
func (c *contact) countStream(pod types.UID, change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.liveStreams == nil {
		c.liveStreams = map[types.UID]int{}
	}
	c.liveStreams[pod] += change
	if c.liveStreams[pod] == 0 {
		delete(c.liveStreams, pod)
	}
}

func (c *contact) hears(pod types.UID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.liveStreams[pod] > 0
}
