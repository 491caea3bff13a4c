package testsuite_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/sandbox"
)

// Each call of the stand-in model costs the same. A turn has one, and perhaps a side call of Claude Code's.
func TestATurnCostsWhatItAddsToClaudeCodesTotal(t *testing.T) {
	t.Parallel()
	l := newLab(t)
	l.createAgent("web", sandbox.Claude)
	first := l.prompt("web", "Hello.").Usage.CostUSD
	second := l.prompt("web", "Hello again.").Usage.CostUSD
	require.Positive(t, first)

	l.ok("restart", "web") // Claude Code saves its total as it exits, and goes on from there.
	third := l.prompt("web", "Once more.").Usage.CostUSD
	require.Positive(t, third)
	require.Less(t, third, 2.5*first)
	require.InEpsilon(t, first+second+third, l.status("web").Usage.CostUSD, 0.001)
}
