package openhands

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/respawn/respawn/sandbox"
)

type pageInput struct {
	PageID string `query:"page_id"`
	Limit  int    `query:"limit" default:"100" minimum:"1" maximum:"100"`
}

type page[T any] struct {
	Items      []T     `json:"items"`
	NextPageID *string `json:"next_page_id"`
}

// newestFirst returns a key that sorts before those of all that was created earlier.
func newestFirst(createdAt time.Time, id string) string {
	return fmt.Sprintf("%020d-%s", math.MaxInt64-uint64(createdAt.UnixMicro()), id)
}

// cutPage sorts items by key, and cuts a page from them. A page's id is the key of its first item, so
// it stays good while items come and go.
func cutPage[T any](items []T, in *pageInput, key func(T) string) page[T] {
	slices.SortFunc(items, func(a, b T) int { return cmp.Compare(key(a), key(b)) })
	first, _ := slices.BinarySearchFunc(items, in.PageID, func(item T, id string) int {
		return cmp.Compare(key(item), id)
	})
	items = items[first:]
	if len(items) > in.Limit {
		return page[T]{Items: items[:in.Limit], NextPageID: new(key(items[in.Limit]))}
	}
	return page[T]{Items: append([]T{}, items...)}
}

type idsInput struct {
	IDs []string `query:"ids,explode" maxItems:"100"`
}

// readEach reads each id, with null for one that is unknown.
func readEach[T any](ctx context.Context, ids []string, read func(context.Context, string) (T, error)) ([]*T, error) {
	found := make([]*T, len(ids))
	for i, id := range ids {
		item, err := read(ctx, id)
		if sandbox.CodeOf(err) == sandbox.CodeNotFound {
			continue
		}
		if err != nil {
			return nil, err
		}
		found[i] = &item
	}
	return found, nil
}
