package guestapi

import (
	_ "embed"
)

const (
	// BundleRef is the one ref of the bundle that [BundleCommand] writes.
	BundleRef = "refs/heads/work"
	// UncommittedSubject is the subject of the bundle's last commit, if the sandbox had uncommitted work.
	UncommittedSubject = "Uncommitted work from the sandbox"
)

//go:embed bundle.sh
var bundleScript string

// BundleCommand returns what a sandbox whose guest lacks the call [Work] runs in its place. The bundle leaves out
// the commits in have, which its reader has already.
func BundleCommand(have []string) []string {
	return append([]string{"sh", "-c", bundleScript, "sh", UncommittedSubject}, have...)
}
