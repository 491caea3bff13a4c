package gateway

import (
	"sync"
	"time"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/sandbox"
)

// record has a sandbox's connections since it was admitted. Workers add it to the one in the bucket.
type record struct {
	mu          sync.Mutex
	connections []sandbox.Connection
	last        time.Time
}

// add gives a connection its time, which is later than that of any other, so that a reader can tell where it left off.
func (r *record) add(connection sandbox.Connection) {
	r.mu.Lock()
	defer r.mu.Unlock()
	connection.Time = time.Now().UTC()
	if !connection.Time.After(r.last) {
		connection.Time = r.last.Add(time.Nanosecond)
	}
	r.last = connection.Time
	r.connections = append(r.connections, connection)
	if len(r.connections) >= 2*gatewayapi.MaxRecorded {
		r.connections = gatewayapi.MergeRecords(r.connections)
	}
}

func (r *record) all() []sandbox.Connection {
	r.mu.Lock()
	defer r.mu.Unlock()
	return gatewayapi.MergeRecords(r.connections)
}

func (r *record) lastTime() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.last
}
