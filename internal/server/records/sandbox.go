package records

import (
	"time"

	"github.com/respawn/respawn/sandbox"
)

// Sandbox is one version of a sandbox's record.
type Sandbox struct {
	Stamp Stamp         `json:"stamp"`
	ID    string        `json:"id"`
	Name  string        `json:"name"`
	State sandbox.State `json:"state"`
	Owner Owner         `json:"owner,omitzero"`
	// MadeBy is the trial that made the sandbox, if one did.
	MadeBy Trial `json:"made_by,omitzero"`
	// Error says why the state is error, and Warning why the idle policy could not act.
	Error   string `json:"error,omitempty"`
	Warning string `json:"warning,omitempty"`

	// Settings are those in force, and Pending newer ones that wait to be applied.
	Settings Settings  `json:"settings"`
	Pending  *Settings `json:"pending,omitempty"`
	// PendingFailed keeps a resume from applying settings that a restart or a reset has backed out of.
	PendingFailed bool `json:"pending_failed,omitempty"`

	Current Placement `json:"current"`
	// Install is what the sandbox was built on, and what each new container and workspace starts from.
	Install *Install `json:"install,omitempty"`
	// HintedAtInstall says that the user has been told that a slow setup.sh can be split.
	HintedAtInstall bool `json:"hinted_at_install,omitempty"`
	// WorkspaceSince is the generation in which the workspace last started clean. A resume never
	// goes back to a checkpoint from before it.
	WorkspaceSince int `json:"workspace_since,omitempty"`
	// Boot is the epoch of the operation that last started the processes, and Loaded the agent that it loaded.
	Boot   int64       `json:"boot,omitempty"`
	Loaded LoadedAgent `json:"loaded,omitzero"`
	// Notices tell of the latest changes to the sandbox, which its agents would not otherwise know of.
	Notices   []Notice `json:"notices,omitempty"`
	SetupRuns []string `json:"setup_runs,omitempty"`
	// Intent is the operation in flight.
	Intent    *Intent   `json:"intent,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ActiveAt  time.Time `json:"active_at"`
}

// Intent is written before an operation touches anything, so that one that is terminated can be repaired.
type Intent struct {
	Operation string `json:"operation"`
	Request   string `json:"request"`
	// Making names all that the operation may create.
	Making Placement `json:"making"`
	// Swap is set once the operation may have changed which conversation a name is for.
	Swap *Swap `json:"swap,omitempty"`
}

// WasCreated reports whether the sandbox has had a container, as every one has once its creation has ended.
func (r Sandbox) WasCreated() bool { return r.Current.Generation > 0 }

// LastActive is when the sandbox last had an operation or a turn.
func (r Sandbox) LastActive(conversations []Conversation) time.Time {
	last := r.ActiveAt
	for _, c := range conversations {
		if c.UpdatedAt.After(last) {
			last = c.UpdatedAt
		}
	}
	return last
}

// UsesNewFeature reports whether the sandbox has something that a worker of the first release would drop.
func (r Sandbox) UsesNewFeature() bool {
	isNew := func(spec sandbox.Spec) bool { return !spec.Install.IsZero() || spec.Disk != 0 || spec.Egress != nil }
	hasNewField := r.Install != nil || r.Owner != Owner{} || !r.MadeBy.IsZero()
	return hasNewField || r.IsSwapping() || isNew(r.Settings.Spec) || isNew(r.Wanted().Spec)
}
