package records_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/server/records"
)

func TestAnAgentIsToldEachNewNoticeOnce(t *testing.T) {
	t.Parallel()
	record := records.Sandbox{Notices: []records.Notice{
		{Epoch: 1, Text: "reset"},
		{Epoch: 2, Text: "restarted"},
		{Epoch: 3, Text: "restarted"},
	}}
	for name, c := range map[string]struct {
		conversation records.Conversation
		want         []string
	}{
		"told nothing yet": {records.Conversation{Turns: 1}, []string{"reset", "restarted"}},
		"told the first":   {records.Conversation{Turns: 1, ToldThrough: 1}, []string{"restarted"}},
		"told all":         {records.Conversation{Turns: 1, ToldThrough: 3}, nil},
		"its own first":    {records.Conversation{Turns: 1, ToldThrough: 2, Notice: "own"}, []string{"own", "restarted"}},
		"before any turn":  {records.Conversation{Notice: "own"}, []string{"own"}},
	} {
		assert.Equal(t, c.want, record.UntoldNotices(c.conversation), name)
	}
}
