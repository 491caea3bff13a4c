package portable

import (
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
)

func claudeFile(_ Session, place Place) string {
	return path.Join(ClaudeProject(place.Folder), place.ID+extension)
}

var notAlphanumeric = regexp.MustCompile(`[^a-zA-Z0-9]`)

// ClaudeProject returns where in its state folder Claude Code keeps the sessions of a folder. It follows Claude
// Code's own JavaScript, which counts in units of UTF-16 and hashes in 32 bits.
func ClaudeProject(folder string) string {
	name := notAlphanumeric.ReplaceAllStringFunc(folder, func(character string) string {
		return strings.Repeat("-", len(utf16.Encode([]rune(character))))
	})
	const longest = 200
	if len(name) > longest {
		var hash int32
		for _, unit := range utf16.Encode([]rune(folder)) {
			hash = 31*hash + int32(unit)
		}
		name = name[:longest] + "-" + strconv.FormatInt(max(int64(hash), -int64(hash)), 36)
	}
	return path.Join("projects", name)
}

// claudeHistory has the types of line that make up a conversation. The others are logs, or the state of one
// machine, which Claude Code would act on: a mode of permissions, a worktree, and files for its rewind to restore.
var claudeHistory = []string{
	"user", "assistant", "system", "attachment", "progress",
	"summary", "content-replacement", "last-prompt", "custom-title", "ai-title", "tag",
}

func rewriteClaude(line []byte, _ Session, to Place) ([]byte, error) {
	if !slices.Contains(claudeHistory, gjson.GetBytes(line, "type").Str) {
		return nil, nil
	}
	line, err := sjson.DeleteBytes(line, "permissionMode")
	if err != nil {
		return nil, err
	}
	// The slug is a part of the path of the session's plan, which stays behind.
	line, err = sjson.DeleteBytes(line, "slug")
	if err != nil {
		return nil, err
	}
	line, err = replaceFields(line, to.ID, "sessionId", "session_id")
	if err != nil {
		return nil, err
	}
	return replaceFields(line, to.Folder, "cwd")
}
