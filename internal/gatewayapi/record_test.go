package gatewayapi_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/sandbox"
)

func connections(from, count int, host func(int) string) []sandbox.Connection {
	var made []sandbox.Connection
	for i := from; i < from+count; i++ {
		made = append(made, sandbox.Connection{Time: time.Unix(int64(i), 0), Host: host(i), Port: 443})
	}
	return made
}

func distinct(i int) string { return fmt.Sprint("host", i) }

func TestRecordsThatOverlapHaveEachConnectionOnce(t *testing.T) {
	all := connections(0, 10, func(int) string { return "same" })
	require.Equal(t, all, gatewayapi.MergeRecords(all[4:], all[:7], all[2:5]))
}

func TestAFloodToOneHostDoesNotWashOutTheOthers(t *testing.T) {
	early := connections(0, 5, distinct)
	flood := connections(5, 5000, func(int) string { return "flooded" })
	merged := gatewayapi.MergeRecords(early, flood)
	require.Equal(t, early, merged[:5])
	require.Equal(t, flood[len(flood)-gatewayapi.RecentConnections:], merged[5:])
}

func TestARecordIsBoundedAndRefusalsDoNotWashOutWhatWasAllowed(t *testing.T) {
	all := connections(0, 5000, distinct)
	all[0].Allowed = true
	merged := gatewayapi.MergeRecords(all)
	require.Equal(t, all[0], merged[0])
	require.Equal(t, all[len(all)-gatewayapi.RecentConnections-gatewayapi.OlderKinds:], merged[1:])
}
