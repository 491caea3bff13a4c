// Package version says which respawn this is.
package version

import "runtime/debug"

// stamped is set by the Makefile.
var stamped string

// String returns the version.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && stamped == "" {
		return info.Main.Version
	}
	return stamped
}
