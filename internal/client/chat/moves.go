package chat

import (
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/home"
	"github.com/respawn/respawn/sandbox"
)

const (
	// movesFile has a line "SANDBOX-ID FROM TO" for each move, the newest last.
	movesFile = "chat/moves"
	maxMoves  = 500
)

// moves remembers which conversation of a sandbox a command, such as /model, left for which.
type moves struct {
	home home.Dir
	// sandboxID keeps a later sandbox of the same name from inheriting them.
	sandboxID string
}

// linePrefix starts the line of the move from a conversation.
func (m moves) linePrefix(from string) string { return m.sandboxID + " " + from + " " }

// without returns the lines of the file, less the move from a conversation.
func (m moves) without(text, from string) []string {
	return slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
		return line == "" || strings.HasPrefix(line, m.linePrefix(from))
	})
}

func (m moves) add(from, to string) error {
	return m.home.Update(movesFile, func(text string) string {
		lines := append(m.without(text, from), m.linePrefix(from)+to)
		return joinLast(lines, maxMoves)
	})
}

// forget drops the move from a conversation, since the user has gone back to that.
func (m moves) forget(from string) error {
	text, err := m.home.Read(movesFile)
	if err != nil || m.destination(text, from) == "" {
		return err
	}
	return m.home.Update(movesFile, func(text string) string { return strings.Join(m.without(text, from), "\n") })
}

// destination returns where the move from a conversation went, or "" if there was none.
func (m moves) destination(text, from string) string {
	for line := range strings.Lines(text) {
		if to, found := strings.CutPrefix(line, m.linePrefix(from)); found {
			return strings.TrimSpace(to)
		}
	}
	return ""
}

// follow returns the last conversation that the moves from ref lead to and that still exists, or else ref.
func (m moves) follow(box sandbox.Sandbox, ref sandbox.Ref) (sandbox.Ref, error) {
	text, err := m.home.Read(movesFile)
	visited := map[string]bool{} // A name that was removed and used again can close a circle.
	for name := ref.Name(); name != "" && !visited[name]; name = m.destination(text, name) {
		visited[name] = true
		if _, exists := box.Conversation(name); exists {
			ref.Conversation = name
		}
	}
	return ref, err
}

// joinLast returns a text of the last n lines.
func joinLast(lines []string, n int) string { return strings.Join(lines[max(0, len(lines)-n):], "\n") }
