package sandbox

import "time"

// Cause says why a checkpoint was taken.
type Cause string

// The causes of a checkpoint.
const (
	CauseTurn       Cause = "turn"
	CauseManual     Cause = "manual"
	CausePeriodic   Cause = "periodic"
	CauseBeforeTurn Cause = "before-turn"
	CauseFork       Cause = "fork"
	CauseRestored   Cause = "restored"
	CauseRestart    Cause = "before-restart"
	CauseStop       Cause = "before-stop"
	CauseReset      Cause = "before-reset"
	CauseRecycle    Cause = "before-recycle"
	CauseArchive    Cause = "before-archive"
	CauseRestore    Cause = "before-restore"
	CauseRewind     Cause = "before-rewind"
	CauseTry        Cause = "before-try"
	CauseAdopt      Cause = "before-adopt"
	CauseAdopted    Cause = "adopted"
	CauseSync       Cause = "before-sync"
	CauseSynced     Cause = "synced"
)

// Checkpoint is the workspace as it was at one time.
type Checkpoint struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	Cause     Cause     `json:"cause"`
	// Conversation and Turn are set for the checkpoint at the end of a turn.
	Conversation string `json:"conversation"`
	Turn         int    `json:"turn"`
	// Bytes is what the checkpoint added to the bucket.
	Bytes int64 `json:"bytes"`
	// Inexact says that files were being written and could not be held still, so that they may be of
	// different moments.
	Inexact bool `json:"inexact,omitempty"`
}
