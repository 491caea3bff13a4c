package agents

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// privateFiles has the names of files that never leave a machine, whatever an allowlist says.
var privateFiles = []string{
	"auth.json", ".credentials.json", "history.jsonl", ".claude.json", "oauth_creds.json",
	"google_accounts.json", "mcp-oauth-tokens.json", ".env",
}

// IsPrivate reports whether a path names a file of credentials or typed history, or a backup of one.
func IsPrivate(name string) bool {
	base := strings.ToLower(path.Base(name))
	return slices.ContainsFunc(privateFiles, func(private string) bool {
		return base == private || strings.HasPrefix(base, private+".")
	})
}

// IsSessionPath reports whether a path in a state folder is a session file, or a folder that may hold one.
func IsSessionPath(sessionFiles []string, name string, isDir bool) bool {
	if name == "." {
		return isDir
	}
	if IsPrivate(name) || leavesFolder(name) {
		return false
	}
	return slices.ContainsFunc(sessionFiles, func(pattern string) bool {
		if isDir {
			return mayHoldMatch(name, pattern)
		}
		return doublestar.MatchUnvalidated(pattern, name)
	})
}

func leavesFolder(name string) bool {
	return path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..")
}

// mayHoldMatch reports whether dir is on the way to the part of a pattern that has no wildcard, or under that part.
func mayHoldMatch(dir, pattern string) bool {
	base, _ := doublestar.SplitPattern(pattern)
	return base == "." || strings.HasPrefix(base+"/", dir+"/") || strings.HasPrefix(dir, base+"/")
}
