package sandbox

import "time"

// Where a sandbox keeps its files. A checkpoint has all of WorkspaceDir, and agents work in ProjectDir.
const (
	WorkspaceDir = "/workspace"
	ProjectDir   = WorkspaceDir + "/project"
)

// State is where a sandbox is in its life.
type State string

// The states of a sandbox.
const (
	Running  State = "running"
	Paused   State = "paused"   // its processes are frozen
	Stopped  State = "stopped"  // its processes are gone and its volumes kept
	Recycled State = "recycled" // only the bucket holds it
	Archived State = "archived" // as recycled, with no way back but a fork
	Errored  State = "error"    // Sandbox.Error says what failed
	Removed  State = "removed"  // only the outcome of a removal has it
)

// Applier is the command that applies all of a sandbox's pending settings.
type Applier string

// The commands that apply settings.
const (
	ByRestart Applier = "restart"
	ByReset   Applier = "reset" // a new repository or branch needs a new workspace
)

// Sandbox is a sandbox as it is now.
type Sandbox struct {
	Name  string `json:"name"`
	ID    string `json:"id"`
	State State  `json:"state"`
	// Owner is the name of the token that made the sandbox, or [AdminName].
	Owner string `json:"owner"`
	// MadeBy is set for a sandbox that a try, a bisect or a run has made.
	MadeBy *Trial `json:"made_by,omitempty"`
	// Generation counts the containers that the sandbox has had.
	Generation  int      `json:"generation"`
	Host        string   `json:"host"`
	ContainerID string   `json:"container_id"`
	Volumes     []string `json:"volumes"`
	// Spec has the newest settings. SettingsPending says that the container runs on earlier ones.
	Spec            Spec `json:"spec"`
	SettingsPending bool `json:"settings_pending"`
	// ApplyWith is set while settings are pending.
	ApplyWith Applier `json:"apply_with,omitempty"`
	// ActiveEgress is the one in force, where that of Spec may be pending. It is nil if there is no gateway now.
	ActiveEgress  *Egress        `json:"active_egress,omitempty"`
	Conversations []Conversation `json:"conversations"`
	// Usage is that of the turns that ran in this sandbox, and that one of its conversations has. Each counts once.
	Usage Usage `json:"usage"`
	// Operation is the lifecycle operation that runs now, if any.
	Operation *Operation `json:"operation"`
	// Queue has the requests that wait, in order.
	Queue []Queued `json:"queue"`
	// NextIdle is what the idle policy will do if the sandbox is not used before.
	NextIdle *NextIdle `json:"next_idle"`
	// Error says why the state is [Errored].
	Error string `json:"error_message,omitempty"`
	// Warnings has what is amiss in a sandbox that otherwise works.
	Warnings  []string  `json:"warnings,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ActiveAt  time.Time `json:"active_at"`
}

// Conversation returns the conversation of that name.
func (s Sandbox) Conversation(name string) (Conversation, bool) {
	for _, c := range s.Conversations {
		if c.Name == name {
			return c, true
		}
	}
	return Conversation{}, false
}

// Operation is an operation in flight.
type Operation struct {
	Name string `json:"name"`
	Step string `json:"step"`
	// Detail is how far the step has come, or why it is being tried again.
	Detail     string `json:"detail,omitempty"`
	WorkflowID string `json:"workflow_id"`
	// By is the name of the token that asked for it. One that respawn began by itself has none.
	By string `json:"by,omitempty"`
}

// Queued is a request that was admitted, and the name of its operation.
type Queued struct {
	RequestID string `json:"request_id"`
	Name      string `json:"name"`
}
