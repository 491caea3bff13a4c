package runtimes

import (
	"errors"
	"fmt"
)

// outageError says that a part of the runtime, such as a node, cannot be reached.
type outageError string

func (e outageError) Error() string { return string(e) }

// Outagef returns the error for a part of the runtime that cannot be reached. It says nothing of the container or its
// guest, so the caller must only wait and ask again. Either the part comes back, or the runtime gives it up and reports
// what it had as [Absent].
func Outagef(format string, args ...any) error { return outageError(fmt.Sprintf(format, args...)) }

// IsOutage reports whether an error comes from [Outagef].
func IsOutage(err error) bool {
	_, is := errors.AsType[outageError](err)
	return is
}
