package sandbox

import (
	"fmt"
	"strings"
)

// promptOperation is the name that a prompt has in a sandbox's queue.
const promptOperation = "Turn"

// RewindPlan is what a rewind would do.
type RewindPlan struct {
	// To is the last turn that stays, or 0. Dropped is the turns after it, with any that is live.
	To      int   `json:"to"`
	Dropped Range `json:"dropped"`
	// KeptAs is the name under which the conversation is kept as it was.
	KeptAs string `json:"kept_as"`
	// Others names the other conversations whose changes to files would be undone, or whose live turns would be ended.
	Others []string `json:"others,omitempty"`
	// KeepsEdits says that files changed between turn To and the next, and that those changes stay.
	KeepsEdits bool `json:"keeps_edits,omitempty"`
	// MayHoldDropped says that the first dropped turn began before the checkpoint of turn To was taken, so that the
	// files may hold the start of its work.
	MayHoldDropped bool `json:"may_hold_dropped,omitempty"`
	// UndoesEdits says that a checkpoint has later changes which the dropped turns did not make.
	UndoesEdits bool `json:"undoes_edits,omitempty"`
	// BeforeReset says that the files are those of a workspace which a reset has since replaced.
	BeforeReset bool `json:"before_reset,omitempty"`
}

// Question says all that a user should agree to before the rewind, or is "". It adds to [RewindPlan.Warning] the
// prompts that wait in the conversation's sandbox.
func (p RewindPlan) Question(box Sandbox, conversation string) string {
	var prompts []string
	for _, request := range box.Queue {
		if request.Name == promptOperation {
			prompts = append(prompts, request.RequestID)
		}
	}
	// The queue does not say whose a prompt is, but a conversation that is at rest has none.
	rewound, _ := box.Conversation(conversation)
	if len(prompts) == 0 || !rewound.IsInUse() {
		return p.Warning()
	}
	queued := fmt.Sprintf("These queued prompts will run after the rewind: %s. (To withdraw one: respawn abort %s %s)",
		strings.Join(prompts, ", "), box.Name, prompts[0])
	return strings.TrimSpace(p.Warning() + " " + queued)
}

// Warning says what the rewind would do to other conversations, or is "".
func (p RewindPlan) Warning() string {
	if len(p.Others) == 0 {
		return ""
	}
	return fmt.Sprintf("The files are shared, so this also undoes the work of %s since turn %d began.",
		strings.Join(p.Others, ", "), p.Dropped.First)
}
