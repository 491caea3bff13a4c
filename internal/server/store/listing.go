package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"gocloud.dev/blob"
)

// largestPage is the most keys that S3 and GCS list at once.
const largestPage = 1000

// object is an item of a listing.
type object struct {
	key  string
	size int64
	// modified is that of its source for an object that was copied within a folder.
	modified time.Time
}

// page is a part of a listing.
type page struct {
	objects []object
	// nextToken asks for the following page. It is empty on the last one.
	nextToken string
}

// pager returns up to size items of a listing. The first page's token is empty.
type pager func(ctx context.Context, token string, size int) (page, error)

func (s *Store) cloudPager(options blob.ListOptions) pager {
	return func(ctx context.Context, token string, size int) (page, error) {
		if token == "" {
			token = string(blob.FirstPageToken)
		}
		items, next, err := s.bucket.ListPage(ctx, []byte(token), size, &options)
		found := page{nextToken: string(next)}
		for _, item := range items {
			if !strings.HasSuffix(item.Key, unfinishedSuffix) {
				found.objects = append(found.objects, object{key: item.Key, size: item.Size, modified: item.ModTime})
			}
		}
		return found, err
	}
}

// visitPages visits the items of a listing, in pages that grow, until visit returns false.
func (s *Store) visitPages(ctx context.Context, fetch pager, size int, visit func(object) (bool, error)) error {
	token := ""
	for {
		found, err := request(ctx, s.stallLimit, func(ctx context.Context) (page, error) {
			return fetch(ctx, token, size)
		})
		if err != nil {
			return fmt.Errorf("the bucket cannot be listed: %w", err)
		}
		for _, o := range found.objects {
			more, err := visit(o)
			if err != nil || !more {
				return err
			}
		}
		if found.nextToken == "" {
			return nil
		}
		token = found.nextToken
		size = min(10*size, largestPage)
	}
}

// eachObject visits the objects under a prefix, which ends in a slash, in key order until visit returns
// false. It fails if it comes to a part of the bucket that it cannot read.
func (s *Store) eachObject(ctx context.Context, prefix string, firstPage int, visit func(object) (bool, error)) error {
	if s.folder != nil {
		return s.visitPages(ctx, s.folder.objectPager(prefix), firstPage, visit)
	}
	return s.visitPages(ctx, s.cloudPager(blob.ListOptions{Prefix: prefix}), firstPage, visit)
}

// list returns the objects under a prefix, in key order. It returns none only if the bucket is there.
func (s *Store) list(ctx context.Context, prefix string) ([]object, error) {
	var objects []object
	err := s.eachObject(ctx, prefix, largestPage, func(o object) (bool, error) {
		objects = append(objects, o)
		return true, nil
	})
	if err == nil && len(objects) == 0 {
		err = s.Ping(ctx)
	}
	// Callers rely on the order, and not every S3-compatible store promises it.
	slices.SortFunc(objects, func(a, b object) int { return strings.Compare(a.key, b.key) })
	return objects, err
}

// listFolders returns the names directly under a prefix.
func (s *Store) listFolders(ctx context.Context, prefix string) ([]string, error) {
	fetch := s.cloudPager(blob.ListOptions{Prefix: prefix, Delimiter: "/"})
	if s.folder != nil {
		fetch = s.folder.folderPager(prefix)
	}
	var names []string
	err := s.visitPages(ctx, fetch, largestPage, func(o object) (bool, error) {
		names = append(names, strings.TrimSuffix(strings.TrimPrefix(o.key, prefix), "/"))
		return true, nil
	})
	return names, err
}
