package store

import "context"

// OpenWithLimit is [Open] with another limit on how long the bucket may stall.
var OpenWithLimit = openWithLimit

// Keys lists a prefix in pages, the first of which has firstPage keys.
func (s *Store) Keys(ctx context.Context, prefix string, firstPage int) (keys []string, err error) {
	err = s.each(ctx, prefix, firstPage, func(o object) (bool, error) {
		keys = append(keys, o.key)
		return true, nil
	})
	return keys, err
}
