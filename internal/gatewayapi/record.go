package gatewayapi

import (
	"slices"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// A sandbox's record has its newest RecentConnections. Of the older ones it has the newest of each kind, so that a
// flood to one host cannot wash out the others, up to MaxRecorded in all.
const (
	RecentConnections = 1000
	MaxRecorded       = 2000
)

// MergeRecords returns one record, oldest first and within its bounds, of several that may overlap.
func MergeRecords(records ...[]sandbox.Connection) []sandbox.Connection {
	all := slices.Concat(records...)
	slices.SortStableFunc(all, func(a, b sandbox.Connection) int { return b.Time.Compare(a.Time) })
	all = slices.CompactFunc(all, func(a, b sandbox.Connection) bool {
		return a.Time.Equal(b.Time) && kindOf(a) == kindOf(b)
	})

	var kept []sandbox.Connection
	seen := map[sandbox.Connection]bool{}
	for _, connection := range all {
		kind := kindOf(connection)
		if len(kept) < RecentConnections || (!seen[kind] && len(kept) < MaxRecorded) {
			kept = append(kept, connection)
			seen[kind] = true
		}
	}
	slices.Reverse(kept)
	return kept
}

func kindOf(connection sandbox.Connection) sandbox.Connection {
	connection.Time = time.Time{}
	return connection
}
