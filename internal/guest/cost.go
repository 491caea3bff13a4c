package guest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/agents/acp"
	"github.com/respawn/respawn/sandbox"
)

// costMeter works out what turns cost from an agent's running total. Its zero value is for a new session.
type costMeter struct {
	totalUSD float64
	// unknown says that the next total may include earlier turns, so that only the ones after it can be compared.
	unknown bool
}

// advance returns the dollars that were spent since the last total.
func (m *costMeter) advance(total acp.Cost) float64 {
	// Claude Code reports a total of zero when it crashes.
	if total.Currency != "USD" || total.Amount <= 0 {
		return 0
	}
	last := *m
	*m = costMeter{totalUSD: total.Amount}
	switch {
	case last.unknown:
		return 0
	case total.Amount < last.totalUSD: // The agent has begun to count anew.
		return total.Amount
	default:
		const precision = 1e9 // Past this, a difference has only the noise of floating point.
		return math.Round((total.Amount-last.totalUSD)*precision) / precision
	}
}

// savedCost returns the meter for a session that is about to be loaded. Claude Code goes on from the total that it last
// wrote to the session's file, which it does only now and then, or else from zero.
func (c *conversation) savedCost(launch agents.Launch, sessionID string) costMeter {
	if launch.Name != string(sandbox.Claude) {
		return costMeter{unknown: true}
	}
	home, err := os.OpenRoot(c.agentHome())
	if err != nil {
		return costMeter{unknown: true}
	}
	defer home.Close()
	names, _ := fs.Glob(home.FS(), "projects/*/"+sessionID+".jsonl")
	if len(names) != 1 {
		return costMeter{unknown: true}
	}
	session, err := home.Open(names[0])
	if err != nil {
		return costMeter{unknown: true}
	}
	defer session.Close()
	return lastCostState(session, sessionID)
}

// lastCostState reads a session file of Claude Code's.
func lastCostState(session io.Reader, sessionID string) costMeter {
	const costState = "cost-state"
	var meter costMeter
	lines := bufio.NewScanner(session)
	lines.Buffer(nil, sandbox.MaxTurnBytes)
	for lines.Scan() {
		if !bytes.Contains(lines.Bytes(), []byte(costState)) {
			continue
		}
		var line struct {
			Type      string  `json:"type"`
			SessionID string  `json:"sessionId"`
			TotalUSD  float64 `json:"totalCostUSD"`
		}
		if json.Unmarshal(lines.Bytes(), &line) == nil && line.Type == costState && line.SessionID == sessionID {
			meter.totalUSD = line.TotalUSD
		}
	}
	meter.unknown = lines.Err() != nil
	return meter
}
