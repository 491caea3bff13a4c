package localsessions

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/respawn/respawn/internal/agents/portable"
	"github.com/respawn/respawn/internal/agents/sessionlog"
	"github.com/respawn/respawn/sandbox"
)

type candidate struct {
	file     string
	modified time.Time
}

// Newest returns the file of the session in a folder that was used last, of one agent or for "" of any.
func Newest(folder string, only sandbox.AgentName) (string, error) {
	searched := slices.Sorted(maps.Keys(programs))
	if only != "" {
		searched = []sandbox.AgentName{only}
	}
	if only != "" && !portable.CanMove(only) {
		return "", sandbox.CodeInvalid.Errorf("only sessions of claude and codex can be imported, not of %.40q", only)
	}
	folder, err := realPath(folder)
	if err != nil {
		return "", err
	}

	var candidates []candidate
	var stateFolders []string
	for _, agent := range searched {
		stateFolder, err := programs[agent].stateFolder()
		if err != nil {
			return "", err
		}
		found, err := listSessions(agent, stateFolder, folder)
		if err != nil {
			return "", err
		}
		candidates = append(candidates, found...)
		stateFolders = append(stateFolders, stateFolder)
	}
	slices.SortFunc(candidates, func(a, b candidate) int { return b.modified.Compare(a.modified) })
	for _, candidate := range candidates {
		if portable.IsSessionIn(candidate.file, folder) {
			return candidate.file, nil
		}
	}
	return "", sandbox.CodeNotFound.Errorf("there is no session for %s in %s; go to the folder that it ran in, "+
		"or name its file", folder, strings.Join(stateFolders, " or "))
}

// listSessions returns the files that may be sessions of a folder.
func listSessions(agent sandbox.AgentName, stateFolder, folder string) ([]candidate, error) {
	pattern := sessionlog.Pattern(agent)
	if agent == sandbox.Claude {
		pattern = portable.ClaudeProject(folder) + "/*.jsonl"
	}
	var found []candidate
	err := doublestar.GlobWalk(os.DirFS(stateFolder), pattern, func(name string, entry fs.DirEntry) error {
		if info, err := entry.Info(); err == nil { // An agent may have removed the file meanwhile.
			found = append(found, candidate{file: filepath.Join(stateFolder, name), modified: info.ModTime()})
		}
		return nil
	})
	return found, err
}
