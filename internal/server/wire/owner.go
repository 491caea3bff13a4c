package wire

import (
	"slices"

	"github.com/respawn/respawn/internal/server/records"
)

// The keys of the memo of an operation's workflow, which says who asked for it.
const (
	// ByMemo has the token's name.
	ByMemo = "by"
	// RestrictedMemo is true if that token is a user's.
	RestrictedMemo = "restricted"
)

// Memo returns the memo of the request's workflow. What respawn begins by itself, and for nobody, has none.
func (r Request) Memo() map[string]any {
	if r.Auto && r.By == (records.Owner{}) {
		return nil
	}
	return map[string]any{ByMemo: r.By.String(), RestrictedMemo: r.By.Restricted}
}

// MakesSandbox reports whether the operation makes its sandbox, if there is none of that name.
func (op Op) MakesSandbox() bool { return op == Create || op == Fork || op == Run }

// IsLimited reports whether the request may act only on some sandboxes: a user's own, or a trial's.
func (r Request) IsLimited() bool { return r.By.Restricted || !r.PartOf.IsZero() }

// IsForAnothers reports whether the request is part of a trial, and its sandbox turns out not to be that trial's.
func (r Request) IsForAnothers(madeBy records.Trial) bool {
	return !r.PartOf.IsZero() && r.PartOf.ID != madeBy.ID
}

// CheckOwner refuses a request whose sandbox turns out to be another's.
func (r Request) CheckOwner(owner records.Owner) error {
	switch {
	case r.By.MayUse(owner):
		return nil
	case r.Op.MakesSandbox():
		return records.ErrNameTaken(r.Sandbox)
	default:
		return records.ErrNoSandbox(r.Sandbox)
	}
}

// Uploads lists the checksums of the uploads that the request names.
func (r Request) Uploads() []string {
	checksums := []string{r.Upload, r.Prompt.Upload, r.Prompt.Files, r.Origin.Thread, r.Origin.Summary, r.Origin.Session}
	if r.Change != nil {
		checksums = append(checksums, records.Settings{Uploads: r.Change.Uploads}.Files()...)
	}
	return slices.DeleteFunc(checksums, func(checksum string) bool { return checksum == "" })
}

// QuotaLockID is the id of the workflow that runs for as long as an operation counts a user's sandboxes and adds one.
func QuotaLockID(user string) string { return "respawn-quota/" + user }
