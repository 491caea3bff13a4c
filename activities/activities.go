// Package activities has the side effects of respawn's workflows, and is part of the server. Each is
// idempotent, so Temporal may run it again at any time. An error with a [sandbox.Code] is final; any
// other is retried.
//
// The package is exported for workflows and worker. Programs use starter and worker.
package activities

import (
	"time"

	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/engine"
	"github.com/respawn/respawn/internal/server/fleet"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/store"
)

// Activities are those of one worker. The ones that touch an engine run on its host's task queue.
type Activities struct {
	engine   *engine.Engine
	fleet    *fleet.Fleet
	dispatch dispatch.Client
	store    *store.Store
	secrets  secrets.Resolver
	policy   Policy
}

// Policy is the worker's settings that workflows act on.
type Policy struct {
	// CheckpointEvery is the time between periodic checkpoints.
	CheckpointEvery time.Duration
	// KeepTurns is how many checkpoints of each cause are kept, or 0 for all.
	KeepTurns int
	// Grace is the age at which an object that nothing refers to is an orphan.
	Grace time.Duration
	// RecordsOutcomes says that the namespace has the search attribute for an operation's outcome.
	RecordsOutcomes bool
}

// New returns the activities of a host's worker.
func New(hostEngine *engine.Engine, hosts *fleet.Fleet, dispatcher dispatch.Client, policy Policy) *Activities {
	return &Activities{
		engine:   hostEngine,
		fleet:    hosts,
		dispatch: dispatcher,
		store:    hostEngine.Store,
		secrets:  hostEngine.Secrets,
		policy:   policy,
	}
}
