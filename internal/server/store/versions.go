package store

import (
	"context"
	"errors"

	"github.com/respawn/respawn/internal/server/records"
)

// A sandbox's record and a conversation's are never overwritten. Each save is a new object, named
// after its stamp, and the first of a listing is the one that holds.

// saveVersion writes a version of a record and removes those that it supersedes.
func saveVersion[T records.Sandbox | records.Conversation](
	ctx context.Context, s *Store, prefix string, stamp records.Stamp, value T,
) error {
	key := prefix + versionName(stamp)
	if err := writeJSON(ctx, s, key, value); err != nil {
		return err
	}
	isOlder := func(o object) bool { return o.key > key }
	_ = s.removeWhere(ctx, prefix, isOlder) // The next save removes what is left.
	return nil
}

// versionReadTries is how many times [retryIfSuperseded] reads.
const versionReadTries = 5

// retryIfSuperseded calls listAndRead again if the version that it listed was gone when it came to
// read it, which happens when a newer one is saved in between.
func retryIfSuperseded[T any](listAndRead func() (T, error)) (value T, err error) {
	for range versionReadTries {
		value, err = listAndRead()
		if !errors.Is(err, errMissing) {
			break
		}
	}
	return value, err
}
