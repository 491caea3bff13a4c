package gatewayapi

import (
	"slices"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// A sandbox's record has its newest RecentConnections. Of the older ones it has the newest of each kind, up to
// OlderKinds that were allowed and as many that were refused. So no flood of refusals washes out where it has been.
const (
	RecentConnections = 1000
	OlderKinds        = 500
	MaxRecorded       = RecentConnections + 2*OlderKinds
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
	olderByAllowed := map[bool]int{}
	for i, connection := range all {
		kind := kindOf(connection)
		if i >= RecentConnections {
			if seen[kind] || olderByAllowed[kind.Allowed] == OlderKinds {
				continue
			}
			olderByAllowed[kind.Allowed]++
		}
		kept = append(kept, connection)
		seen[kind] = true
	}
	slices.Reverse(kept)
	return kept
}

func kindOf(connection sandbox.Connection) sandbox.Connection {
	connection.Time = time.Time{}
	return connection
}
