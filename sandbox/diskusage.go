package sandbox

import "time"

// DiskUsage says what fills the bucket. TotalBytes is the sum of the other sizes, of each sandbox's OwnBytes, and of
// each install's Bytes.
type DiskUsage struct {
	// Sandboxes are sorted by name, and Installs oldest first.
	Sandboxes []Footprint     `json:"sandboxes"`
	Installs  []CachedInstall `json:"installs"`
	// SharedBytes is what two or more sandboxes have, counted once. Only a bucket that is a folder shares so.
	SharedBytes int64 `json:"shared_bytes"`
	// UploadBytes is what clients sent ahead of their requests, less what became a sandbox's files.
	UploadBytes int64 `json:"upload_bytes"`
	// OtherBytes is the records of names and hosts, and what the sweep has yet to remove.
	OtherBytes int64 `json:"other_bytes"`
	TotalBytes int64 `json:"total_bytes"`
}

// Footprint is what the bucket has of a sandbox, but for its installs.
type Footprint struct {
	Name string `json:"name"`
	ID   string `json:"id"`
	// Bytes is the sum of OwnBytes, which removing the sandbox frees, and SharedBytes, which another sandbox has too.
	Bytes       int64 `json:"bytes"`
	OwnBytes    int64 `json:"own_bytes"`
	SharedBytes int64 `json:"shared_bytes"`
}

// CachedInstall is what the bucket has of one run of install.sh.
type CachedInstall struct {
	ID        string    `json:"id"`
	Bytes     int64     `json:"bytes"`
	CreatedAt time.Time `json:"created_at"`
	// MadeFor names the sandbox for which the script ran, if that is known.
	MadeFor string `json:"made_for"`
	// UsedBy names the sandboxes that keep it from being evicted.
	UsedBy []string     `json:"used_by"`
	State  InstallState `json:"state"`
	// Reason says why an install is [InstallUnshared], or why the record of one that is [InstallUncached] was refused.
	Reason string `json:"reason,omitempty"`
}

// InstallState says whether new sandboxes get an install.
type InstallState string

// The states of an install. New sandboxes get only one that is current.
const (
	InstallCurrent    InstallState = "current"
	InstallSuperseded InstallState = "superseded" // the script has run again, on the same inputs
	InstallExpired    InstallState = "expired"
	InstallUnshared   InstallState = "unshared" // its result was not stored, so each sandbox runs the script
	InstallUncached   InstallState = "uncached" // it is being stored, or is damaged, or is being evicted
)
