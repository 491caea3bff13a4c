package chat

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/respawn/respawn/internal/client/slash"
	"github.com/respawn/respawn/internal/home"
)

const (
	// historyFile has a quoted message on each line, the newest last.
	historyFile          = "chat/history"
	maxHistoryEntries    = 500
	maxHistoryEntryBytes = 8 << 10
)

// history keeps what was typed for later chats.
//
// Only the worker knows a sandbox's secrets. So a message is kept once it has come back unchanged as an event of a
// turn, which shows that there was nothing in it to mask.
type history struct {
	home home.Dir
	// unrecorded has the messages that have not come back.
	unrecorded []string
}

// credential matches the usual forms of keys, tokens and passwords, for those that the worker does not know.
var credential = regexp.MustCompile(strings.Join([]string{
	`\b(sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|hf_|AKIA|AIza|eyJ)[\w-]{16,}`,
	`PRIVATE KEY-----`,
	`://[^/\s:]+:[^/\s]+@`,
	`(?i:bearer\s+\S{16,})`,
	`(?i:(key|token|secret|password|passwd)["']?\s*[=:]\s*\S{8,})`,
}, "|"))

// load returns the messages of earlier chats, the newest last. It passes over a line that is damaged.
func (h *history) load() ([]string, error) {
	text, err := h.home.Read(historyFile)
	var messages []string
	for line := range strings.Lines(text) {
		if message, err := strconv.Unquote(strings.TrimSpace(line)); err == nil {
			messages = append(messages, message)
		}
	}
	return messages, err
}

// typed takes note of a message as it was entered. As in a shell, one that starts with a space is not kept.
func (h *history) typed(text string) error {
	message := strings.TrimSpace(text)
	isPrivate := strings.HasPrefix(text, " ") || credential.MatchString(message)
	if isPrivate || message == "" || len(message) > maxHistoryEntryBytes {
		return nil
	}
	if _, _, isCommand := slash.Parse(message); isCommand {
		return h.keep(message)
	}
	h.unrecorded = append(h.unrecorded, message)
	return nil
}

// recorded takes note of the user's words as a turn has them.
func (h *history) recorded(text string) error {
	i := slices.Index(h.unrecorded, text)
	if i < 0 {
		return nil
	}
	h.unrecorded = slices.Delete(h.unrecorded, i, i+1)
	return h.keep(text)
}

func (h *history) keep(message string) error {
	entry := strconv.Quote(message)
	return h.home.Update(historyFile, func(text string) string {
		others := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool {
			return line == "" || line == entry
		})
		return joinLast(append(others, entry), maxHistoryEntries)
	})
}
