package sandbox

// Install describes install.sh: the slow, repeatable half of setup, whose result sandboxes share.
type Install struct {
	// Script is a path on the client's machine. By default it is the repository's .respawn/install.sh.
	Script string `json:"script,omitempty"`
	// Key has glob patterns, from the project folder, of the files that the script sees and that its result depends
	// on. By default they are the usual manifests and lock files, at any depth.
	Key []string `json:"key,omitempty"`
}

// IsZero reports whether the spec leaves the install to the repository.
func (i Install) IsZero() bool { return i.Script == "" && len(i.Key) == 0 }

// InstallOutcome says how an operation came by what install.sh makes.
type InstallOutcome string

// The outcomes of an install.
const (
	// InstallNone is that of a sandbox with no install.sh, and of an operation that runs no setup.
	InstallNone InstallOutcome = "none"
	// InstallRan says that the operation ran the script.
	InstallRan InstallOutcome = "ran"
	// InstallCached says that the result of an earlier run was used.
	InstallCached InstallOutcome = "cached"
)
