package records

import (
	"time"

	"github.com/respawn/respawn/sandbox"
)

// Host is what a worker says of itself, every so often.
type Host struct {
	Name    string `json:"name"`
	URL     string `json:"url"`
	Running int    `json:"running"`
	// MaxRunning is 0 for no limit.
	MaxRunning int `json:"max_running"`
	// SeenAt is renewed every Interval. After Timeout without that, the host is lost.
	SeenAt   time.Time     `json:"seen_at"`
	Interval time.Duration `json:"interval"`
	Timeout  time.Duration `json:"timeout"`
	// Left is set by a worker that shuts down.
	Left bool `json:"left,omitempty"`
	// Features is what the worker can do that those of the first release cannot.
	Features []Feature `json:"features,omitempty"`
	// Draining is stored as an object of its own, so that a worker's report cannot undo it.
	Draining bool `json:"-"`
}

// Feature is something that a worker of an earlier release would pass over, or refuse to read.
type Feature string

const (
	// FeatureInstalls is install.sh and its cache.
	FeatureInstalls Feature = "installs"
	// FeatureDisk is a spec's disk.
	FeatureDisk Feature = "disk sizes"
	// FeatureRewind is the operation Rewind, and the repair of one.
	FeatureRewind Feature = "rewind"
	// FeatureImport is the operation Import.
	FeatureImport Feature = "import"
	// FeatureAttach is an agent's own terminal, and the turns in it.
	FeatureAttach Feature = "attach"
	// FeaturePromptFiles is images and files in a prompt.
	FeaturePromptFiles Feature = "files in a prompt"
	// FeatureGateway is a spec's egress.
	FeatureGateway Feature = "the gateway"
	// FeatureTokens is named tokens, and the owners of sandboxes.
	FeatureTokens Feature = "named tokens"
	// FeatureTrials is the operations Try, Bisect and Run, and those that they need.
	FeatureTrials Feature = "try, adopt, bisect or run"
)

// Features lists the features of this release.
func Features() []Feature {
	return []Feature{
		FeatureInstalls, FeatureDisk, FeatureRewind, FeatureImport, FeatureAttach, FeaturePromptFiles,
		FeatureGateway, FeatureTokens, FeatureTrials,
	}
}

// missedReports is how many intervals may pass with no report before a host's worker is taken to be down.
const missedReports = 3

// Up reports whether the host's worker seems to be running.
func (h Host) Up(now time.Time) bool { return !h.Left && now.Sub(h.SeenAt) < missedReports*h.Interval }

// LostAfter is how long the host may show no sign of life before its sandboxes resume elsewhere.
func (h Host) LostAfter() time.Duration {
	switch {
	case h.Draining && h.Left:
		return 0
	case h.Draining:
		return missedReports * h.Interval
	}
	return h.Timeout
}

// View returns what users see of a host.
func (h Host) View(now time.Time, lost bool) sandbox.Host {
	view := sandbox.Host{
		Name:       h.Name,
		State:      sandbox.HostUp,
		Running:    h.Running,
		MaxRunning: h.MaxRunning,
		SeenAt:     h.SeenAt,
	}
	switch {
	case lost:
		view.State = sandbox.HostLost
	case !h.Up(now):
		view.State = sandbox.HostDown
	case h.Draining:
		view.State = sandbox.HostDraining
	}
	return view
}
