package workflows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/sandbox"
)

// A notice goes to the user in the operation's result. One that is kept in the sandbox's record also
// goes to each agent, in its next prompt.

// bootstrapNotice starts the notice that an agent's memory is a bootstrap.
const bootstrapNotice = "the agent's memory is a bootstrap from the transcript"

// packagesGone says what a new container lacks.
func (o *operation) packagesGone() string {
	if o.record.Install != nil {
		return "Earlier processes, and packages installed outside /workspace other than by install.sh, are gone."
	}
	return "Earlier processes, and packages installed outside /workspace, are gone."
}

// maxKeptNotices is how many changes an agent that has been away is told of.
const maxKeptNotices = 4

// tellUser adds a notice to the result, unless it is there already.
func (o *operation) tellUser(text string) {
	if !slices.Contains(o.outcome.Notices, text) {
		o.outcome.Notices = append(o.outcome.Notices, text)
	}
}

// tellUserAndAgents says that the sandbox no longer matches what its agents remember. A sandbox that
// is being created has no past to differ from.
func (s *saga) tellUserAndAgents(text string) {
	if !s.before.WasCreated() {
		return
	}
	s.tellUser(text)
	s.keepNotice(records.Notice{Text: text})
}

// keepNotice puts a notice last in the record, in place of any with the same text.
func (s *saga) keepNotice(notice records.Notice) {
	notice.Epoch = s.stamp.Epoch
	// The list is shared with s.before, so it must not be changed in place.
	kept := slices.Clone(s.record.Notices)
	kept = slices.DeleteFunc(kept, func(earlier records.Notice) bool { return earlier.Text == notice.Text })
	kept = append(kept, notice)
	s.record.Notices = kept[max(0, len(kept)-maxKeptNotices):]
}

func (o *operation) notePendingSettings() error {
	if o.record.Pending != nil {
		o.tellUser(fmt.Sprintf("settings are pending; apply them with: respawn %s %s", o.record.ApplyWith(), o.record.Name))
	}
	return nil
}

// noteMemory puts an agent's kind of memory in the result, and explains a bootstrap. The explanation
// names the conversation if that is not the one that the request is about.
func (o *operation) noteMemory(agent records.LoadedAgent) {
	o.outcome.Memory = agent.Memory
	if agent.Memory != sandbox.Bootstrap {
		return
	}
	where := ""
	if agent.Name != "" && agent.Name != o.in.Ref().Name() {
		where = " in " + sandbox.Ref{Sandbox: o.in.Sandbox, Conversation: agent.Name}.String()
	}
	o.tellUser(bootstrapNotice + where + ", as " + agent.Reason)
}

func (o *operation) noteIfInexact(checkpointID string, inexact bool) {
	if inexact {
		o.tellUser(fmt.Sprintf("checkpoint %s is inexact: files were being written, and could not be held still "+
			"for long enough, so a database among them may be damaged", checkpointID))
	}
}

// joinNotices makes one notice of those that are not empty.
func joinNotices(notices ...string) string {
	return strings.Join(slices.DeleteFunc(notices, func(notice string) bool { return notice == "" }), " ")
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
