package guest

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/agents/acp"
)

func TestACostIsWhatARunningTotalHasGrownBy(t *testing.T) {
	t.Parallel()
	costs := func(meter costMeter, totals ...float64) (each []float64) {
		for _, total := range totals {
			each = append(each, meter.advance(acp.Cost{Amount: total, Currency: "USD"}))
		}
		return each
	}
	require.Equal(t, []float64{0.1, 0.2, 0, 0.1, 0.05}, costs(costMeter{}, 0.1, 0.3, 0, 0.4, 0.05))
	require.Equal(t, []float64{0, 1}, costs(costMeter{unknown: true}, 7, 8))

	session := `{"type":"cost-state","sessionId":"s","totalCostUSD":1}
{"type":"cost-state","sessionId":"s","totalCostUSD":2}
{"type":"cost-state","sessionId":"other","totalCostUSD":9}
{"type":"user","sessionId":"s","text":"cost-state"}`
	require.Equal(t, []float64{0.5}, costs(lastCostState(strings.NewReader(session), "s"), 2.5))
}
