package records

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/respawn/respawn/sandbox"
)

// Placement names a generation's container and volumes. Those that it does not have are "".
type Placement struct {
	Host        string `json:"host"`
	Generation  int    `json:"generation"`
	Container   string `json:"container,omitempty"`
	ContainerID string `json:"container_id,omitempty"`
	// Workspace and State are the volumes.
	Workspace   string `json:"workspace,omitempty"`
	StateVolume string `json:"state,omitempty"`
	// Image is the id of the container's image.
	Image string `json:"image,omitempty"`
	// System is the image that a fork made of its parent's container, used in place of the spec's.
	System string `json:"system,omitempty"`
}

// CodeStranded is the code of a start that needs new volumes, as when the old ones are on a node that has been drained.
// The error's message is a clause that says why.
const CodeStranded sandbox.Code = "stranded"

// Helper is the name of the container that reads the volumes while the sandbox's own cannot.
func (p Placement) Helper() string { return p.Workspace + "-helper" }

// Builder names the container and volumes in which install.sh runs, for a result that is to be shared.
func (p Placement) Builder() Placement {
	name := p.Container + "-install"
	return Placement{Host: p.Host, Container: name, Workspace: name + "-workspace", StateVolume: name + "-state"}
}

// Volumes lists the volumes.
func (p Placement) Volumes() []string {
	return slices.DeleteFunc([]string{p.Workspace, p.StateVolume}, func(name string) bool { return name == "" })
}

// Has reports whether a container, a volume or an image is the placement's.
func (p Placement) Has(name string) bool {
	return name != "" && slices.Contains([]string{p.Container, p.Workspace, p.StateVolume, p.System}, name)
}

// Without returns the parts of p that kept does not have.
func (p Placement) Without(kept Placement) Placement {
	for _, name := range []*string{&p.Container, &p.Workspace, &p.StateVolume, &p.System} {
		if kept.Has(*name) {
			*name = ""
		}
	}
	return p
}

// IsEmpty reports whether there is nothing on the host.
func (p Placement) IsEmpty() bool {
	return p.Container == "" && p.Workspace == "" && p.StateVolume == "" && p.System == ""
}

// NextPlacement names the next generation. The names have the epoch in them, so what a failed operation
// made late is never taken for a later one's.
func (r Sandbox) NextPlacement(host string, epoch int64) Placement {
	generation := r.Current.Generation + 1
	name := fmt.Sprintf("respawn-%s-%d-%s", r.Name, generation, strconv.FormatInt(epoch, 36))
	return Placement{
		Host:        host,
		Generation:  generation,
		Container:   name,
		Workspace:   name + "-workspace",
		StateVolume: name + "-state",
	}
}

// Observation is what a host has of a placement.
type Observation struct {
	// Container is Running, Paused or Stopped, or "" if there is none.
	Container sandbox.State `json:"container"`
	// Workspace and State say that the host has those volumes.
	Workspace   bool `json:"workspace"`
	StateVolume bool `json:"state"`
	// Ready says that the guest answers and is set up, and Closed that it admits nothing.
	Ready  bool `json:"ready"`
	Closed bool `json:"closed"`
	// StopLosesSystem says that what the container has outside its volumes goes when it is stopped.
	StopLosesSystem bool `json:"stop_loses_system,omitempty"`
	// Warning, if set, tells the user what has happened to the container. Only a survey of many has it.
	Warning string `json:"warning,omitempty"`
}

// Observed returns the record as the host shows it to be.
func (r Sandbox) Observed(found Observation) Sandbox {
	if found.Container == "" {
		r.Current.Container = ""
		r.Current.ContainerID = ""
		if !found.Workspace {
			r.Current.Workspace = ""
		}
		if !found.StateVolume {
			r.Current.StateVolume = ""
		}
	}
	switch {
	case r.State == sandbox.Errored || r.State == sandbox.Archived:
		// Only an operation ends these states, whatever the host has.
	case found.Container != "":
		r.State = found.Container
	case r.Current.Workspace != "":
		r.State = sandbox.Stopped
	default:
		r.State = sandbox.Recycled
	}
	return r
}
