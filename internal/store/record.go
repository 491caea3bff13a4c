package store

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/respawn/respawn/sandbox"
)

// Record is one version of what is known of a sandbox.
type Record struct {
	Stamp Stamp         `json:"stamp"`
	ID    string        `json:"id"`
	Name  string        `json:"name"`
	State sandbox.State `json:"state"`
	// Error says why the state is error, and Warning why the idle policy could not act.
	Error   string `json:"error,omitempty"`
	Warning string `json:"warning,omitempty"`

	Settings Settings  `json:"settings"`
	Pending  *Settings `json:"pending,omitempty"`
	// PendingFailed keeps a resume from applying settings that a restart or a reset has backed out of.
	PendingFailed bool `json:"pending_failed,omitempty"`

	Current Placement `json:"current"`
	// WorkspaceSince is the generation in which the workspace last started clean. A resume never
	// goes back to a checkpoint from before it.
	WorkspaceSince int `json:"workspace_since,omitempty"`
	// Boot is the epoch of the operation that last started the processes, and Loaded what it loaded.
	Boot   int64  `json:"boot,omitempty"`
	Loaded Loaded `json:"loaded,omitzero"`
	// Notices are the latest changes that agents' memories do not show.
	Notices   []Notice `json:"notices,omitempty"`
	SetupRuns []string `json:"setup_runs,omitempty"`
	// Intent is the operation in flight.
	Intent    *Intent   `json:"intent,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	ActiveAt  time.Time `json:"active_at"`
}

// Placement names a generation's container and volumes. Those that it does not have are "".
type Placement struct {
	Host        string `json:"host"`
	Generation  int    `json:"generation"`
	Container   string `json:"container,omitempty"`
	ContainerID string `json:"container_id,omitempty"`
	Workspace   string `json:"workspace,omitempty"`
	State       string `json:"state,omitempty"`
	// Image is the id of the container's image.
	Image string `json:"image,omitempty"`
	// System is the image that a fork made of its parent's container, used in place of the spec's.
	System string `json:"system,omitempty"`
}

// Helper is the name of the container that reads the volumes while the sandbox's own cannot.
func (p Placement) Helper() string { return p.Workspace + "-helper" }

// Volumes lists the volumes.
func (p Placement) Volumes() []string {
	return slices.DeleteFunc([]string{p.Workspace, p.State}, func(name string) bool { return name == "" })
}

// Has reports whether a container, a volume or an image is the placement's.
func (p Placement) Has(name string) bool {
	return name != "" && slices.Contains([]string{p.Container, p.Workspace, p.State, p.System}, name)
}

// Without returns the parts of p that kept does not have.
func (p Placement) Without(kept Placement) Placement {
	for _, name := range []*string{&p.Container, &p.Workspace, &p.State, &p.System} {
		if kept.Has(*name) {
			*name = ""
		}
	}
	return p
}

// IsEmpty reports whether there is nothing on the host.
func (p Placement) IsEmpty() bool { return p.Container+p.Workspace+p.State+p.System == "" }

// Intent is written before an operation touches anything, so that one that is terminated can be repaired.
type Intent struct {
	Operation string `json:"operation"`
	Request   string `json:"request"`
	// Making names all that the operation may create.
	Making Placement `json:"making"`
}

// Loaded is how a conversation's agent came back.
type Loaded struct {
	Conversation string         `json:"conversation"`
	Name         string         `json:"name,omitempty"`
	ACPSessionID string         `json:"acp_session_id"`
	CWD          string         `json:"cwd"`
	Memory       sandbox.Memory `json:"memory"`
	Reason       string         `json:"reason,omitempty"`
}

// Notice is something to tell each agent in its next prompt.
type Notice struct {
	Epoch int64  `json:"epoch"`
	Text  string `json:"text"`
	// Unseen says that no user waited for the operation, so the next prompt's result has the text too.
	Unseen bool `json:"unseen,omitempty"`
}

// News returns what a conversation's agent has yet to be told.
func (r Record) News(c Conversation) (news []string) {
	if c.Notice != "" {
		news = append(news, c.Notice)
	}
	for _, notice := range r.Notices {
		if c.Turns > 0 && notice.Epoch > c.Told && !slices.Contains(news, notice.Text) {
			news = append(news, notice.Text)
		}
	}
	return news
}

// Born reports whether the sandbox has had a container, as every one has once its creation has ended.
func (r Record) Born() bool { return r.Current.Generation > 0 }

// Successor names the next generation. The names have the epoch in them, so what a failed operation
// made late is never taken for a later one's.
func (r Record) Successor(host string, epoch int64) Placement {
	generation := r.Current.Generation + 1
	name := fmt.Sprintf("respawn-%s-%d-%s", r.Name, generation, strconv.FormatInt(epoch, 36))
	return Placement{Host: host, Generation: generation, Container: name, Workspace: name + "-workspace", State: name + "-state"}
}

// Found is what a host has of a placement.
type Found struct {
	// Container is Running, Paused or Stopped, or "" if there is none.
	Container sandbox.State `json:"container"`
	Workspace bool          `json:"workspace"`
	State     bool          `json:"state"`
	// Ready says that the guest answers and is set up, and Closed that it admits nothing.
	Ready  bool `json:"ready"`
	Closed bool `json:"closed"`
}

// Observed returns the record as the host shows it to be.
func (r Record) Observed(found Found) Record {
	if found.Container == "" {
		r.Current.Container, r.Current.ContainerID = "", ""
		if !found.Workspace {
			r.Current.Workspace = ""
		}
		if !found.State {
			r.Current.State = ""
		}
	}
	switch {
	case r.State == sandbox.Errored || r.State == sandbox.Archived:
	case found.Container != "":
		r.State = found.Container
	case r.Current.Workspace != "":
		r.State = sandbox.Stopped
	default:
		r.State = sandbox.Recycled
	}
	return r
}
