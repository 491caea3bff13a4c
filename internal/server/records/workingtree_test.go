package records_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
)

// story is a workspace and a working tree. Each checkpoint has one layer, whose id is the checkpoint's name.
type story struct {
	tree        records.WorkingTree
	lineage     records.Lineage
	checkpoints map[string]records.Checkpoint
	newest      records.Checkpoint
}

// tell plays events such as "turn a, apply, sync b, restore a".
func tell(events string) *story {
	s := &story{checkpoints: map[string]records.Checkpoint{}}
	s.lineage = records.Lineage{Start: checkpoint.Snapshot{{ID: "start"}}, Line: "first"}
	for i, event := range strings.Split(events, ", ") {
		switch verb, name, _ := strings.Cut(event, " "); verb {
		case "turn":
			s.take(name)
		case "apply":
			s.tree = s.tree.WithApplied(s.newest)
		case "sync":
			s.take(name)
			base := s.tree.BaseFor(s.newest)
			base.Synced = checkpoint.Layer{ID: name}
			s.tree = s.tree.WithBase(s.newest, base)
		case "restore":
			s.lineage = s.checkpoints[name].Branch(fmt.Sprint("line-", i))
			s.take(name + "-restored")
		default:
			panic(event)
		}
	}
	return s
}

func (s *story) take(name string) {
	next := records.Checkpoint{Layers: checkpoint.Snapshot{{ID: name}}, Lineage: s.lineage}
	next.CreatedAt = s.newest.CreatedAt.Add(time.Minute)
	s.checkpoints[name] = next
	s.newest = next
}

// base names the layers of the working tree's base for the newest checkpoint, as in "a+b".
func (s *story) base() string {
	var ids []string
	for _, layer := range s.tree.BaseFor(s.newest).Snapshot() {
		ids = append(ids, layer.ID)
	}
	return strings.Join(ids, "+")
}

func TestTheBaseIsTheNewestFilesThatBothSidesHaveHad(t *testing.T) {
	t.Parallel()
	for events, want := range map[string]string{
		"turn a":                               "start",
		"turn a, apply, turn b":                "a",
		"turn a, apply, turn b, apply, turn c": "b",
		"turn a, sync s, turn b":               "start+s",
		"turn a, apply, sync s, sync t":        "a+t",
		"sync s, turn a, apply, turn b":        "a",

		// A restore to before, between and after applies.
		"turn a, turn b, restore a":                       "start",
		"turn a, turn b, apply, restore a":                "a",
		"turn a, apply, turn b, turn c, apply, restore b": "b",
		"turn a, apply, turn b, turn c, restore b":        "a",

		// The same for syncs, which give the working tree nothing.
		"turn a, sync s, restore a":                "start",
		"sync s, turn a, sync t, restore a":        "start+s",
		"sync s, turn a, restore s":                "start+s",
		"turn a, apply, turn b, sync s, restore b": "a",
		"turn a, sync s, turn b, apply, restore a": "a",
		"turn a, apply, turn b, restore a, sync s": "a+s",

		// Twice to the same point.
		"turn a, turn b, restore a, turn c, apply, restore a": "a",
		"turn a, turn b, restore a, sync s, restore a":        "start",

		// The undo of a restore.
		"turn a, turn b, apply, restore a, restore b":                "b",
		"turn a, turn b, apply, restore a, turn c, apply, restore b": "b",
		"turn a, turn b, restore a, turn c, apply, restore b":        "a",
		"turn a, sync s, restore a, restore s":                       "start+s",
	} {
		assert.Equal(t, want, tell(events).base(), events)
	}
}

func TestApplyingAgainAndAgainDoesNotPushOutTheBaseOfAnotherLine(t *testing.T) {
	t.Parallel()
	events := "turn a, turn b, apply, restore a" + strings.Repeat(", turn c, apply", 100) + ", restore b"
	assert.Equal(t, "b", tell(events).base())
}
