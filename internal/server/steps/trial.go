package steps

import (
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// The activities of a try, a bisect and a run.
var (
	// PlanTry reads what a try's attempts start from. It refuses a conversation with a turn under way.
	PlanTry = Activity[wire.Request, TryPlan]{"PlanTry"}
	// WritePrompt stores an attempt's next prompt as an upload of its own sandbox, masked for that.
	WritePrompt = Activity[PromptInput, wire.Prompt]{"WritePrompt"}
	// RunCheck runs a check, or attaches to the run with an id.
	RunCheck = Activity[CheckInput, sandbox.CheckResult]{"RunCheck"}
	// MeasureWork sums up an attempt's turns.
	MeasureWork = Activity[AttemptInput, sandbox.Work]{"MeasureWork"}
	// PlanBisect lists the states of the files that a bisect can try.
	PlanBisect = Activity[BisectInput, BisectPlan]{"PlanBisect"}
	// FindRun returns the result of a run that is over, or nil. It fails if the id was used for another request.
	FindRun = Activity[wire.Request, *wire.Result]{"FindRun"}
	// SaveRun stores a run's patch, its reply and then its receipt, outside its sandbox. It returns the result, with a
	// notice of what the patch leaves out.
	SaveRun = Activity[RunInput, wire.Result]{"SaveRun"}
	// FindTrial returns the running trial that an abort means, or nil.
	FindTrial = Activity[wire.Request, *sandbox.Queued]{"FindTrial"}
	// CancelTrial cancels the workflow with an id, and returns its failure once it has ended, or nil if it had none.
	CancelTrial = Activity[string, *sandbox.Error]{"CancelTrial"}
)

// ErrRemovedMeanwhile is the error of a step whose trial has lost a sandbox.
var ErrRemovedMeanwhile = sandbox.CodeNotFound.Errorf("the sandbox was removed meanwhile")

// TryPlan is the original as it is when a try begins.
type TryPlan struct {
	Base records.TryBase `json:"base"`
	// Agent is the original's.
	Agent string `json:"agent"`
	// Taken has the names of the sandboxes that begin as those of attempts do.
	Taken []string `json:"taken,omitempty"`
}

// AttemptInput names the conversation of an attempt, whose own turns are those after the first Inherited.
type AttemptInput struct {
	ConversationID string `json:"conversation_id"`
	Inherited      int    `json:"inherited,omitempty"`
}

// PromptInput is a trial's request, and one of its attempts. With Failed, the prompt is about that run of the check.
type PromptInput struct {
	AttemptInput
	Request wire.Request         `json:"request"`
	Failed  *sandbox.CheckResult `json:"failed,omitempty"`
}

// CheckInput is a sandbox, a command, and the id of its run.
type CheckInput struct {
	ItemInput
	Command wire.Command `json:"command"`
}

// BisectInput is a thread, and the turns to search.
type BisectInput struct {
	Thread
	Good int `json:"good"`
	Bad  int `json:"bad"`
}

// BisectPlan has the states of the files that are kept, oldest first, and the turns whose files are not.
type BisectPlan struct {
	States  []FilesState    `json:"states"`
	NotKept []sandbox.Range `json:"not_kept,omitempty"`
}

// FilesState is the workspace as it was after each of some turns, of which only the first changed it.
type FilesState struct {
	Turns sandbox.Range `json:"turns"`
	Files wire.Files    `json:"files"`
	// AfterEdits says that files had also changed between the first of the turns and the one before.
	AfterEdits bool `json:"after_edits,omitempty"`
}

// RunInput is a run's request, its attempt and its result.
type RunInput struct {
	AttemptInput
	Request wire.Request `json:"request"`
	Result  wire.Result  `json:"result"`
}
