package api

import "runtime/debug"

// stamped is set by the Makefile.
var stamped string

// Version returns the version of this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && stamped == "" {
		return info.Main.Version
	}
	return stamped
}
