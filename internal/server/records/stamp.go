package records

import (
	"cmp"
)

// Stamp orders the versions of a record: the highest wins. Workflow code assigns it, so a late
// write from an attempt that timed out lands below newer state. The epoch is an operation's start
// in microseconds, or one more than the record's if that is later.
type Stamp struct {
	Epoch int64 `json:"epoch"`
	Seq   int   `json:"seq"`
}

// Compare orders two stamps.
func (s Stamp) Compare(other Stamp) int {
	return cmp.Or(cmp.Compare(s.Epoch, other.Epoch), cmp.Compare(s.Seq, other.Seq))
}
