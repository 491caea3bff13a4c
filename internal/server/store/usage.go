package store

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
)

// Usage is the size of a bucket's objects. Those that are links to one file count once.
type Usage struct {
	Total int64
	// Sandboxes is by id, and has what is left of removed ones too.
	Sandboxes map[string]SandboxUsage
	// Shared is what two or more sandboxes have.
	Shared int64
	// Installs is by id.
	Installs map[string]int64
	// Uploads leaves out those that are also a sandbox's files.
	Uploads int64
}

// SandboxUsage is the size of the objects under a sandbox's prefix.
type SandboxUsage struct {
	// Own is what no other sandbox has, and Shared is the rest.
	Own, Shared int64
}

// content is bytes that are stored once, under one key or more.
type content struct {
	size int64
	keys []string
}

// Usage lists the whole bucket, and adds up what it has.
func (s *Store) Usage(ctx context.Context) (Usage, error) {
	return s.usageWhere(ctx, func(string) bool { return true })
}

// UsageOf is [Store.Usage] as if the bucket had only a user's uploads, and the sandboxes and installs with some ids.
func (s *Store) UsageOf(ctx context.Context, user records.Owner, sandboxes, installs []string) (Usage, error) {
	return s.usageWhere(ctx, func(key string) bool {
		switch o := (object{key: key}); {
		case strings.HasPrefix(key, uploadsPrefix):
			return IsUploadOf(user, path.Base(key))
		case belongsToInstall(o):
			return slices.Contains(installs, installIDOf(o))
		default:
			return slices.Contains(sandboxes, sandboxIDIn(key))
		}
	})
}

func (s *Store) usageWhere(ctx context.Context, counts func(key string) bool) (Usage, error) {
	if err := s.Ping(ctx); err != nil {
		return Usage{}, err
	}
	// A walk that is given up may go on adding, so after an error this is not looked at.
	usage := &Usage{Sandboxes: map[string]SandboxUsage{}, Installs: map[string]int64{}}
	add := func(c content) {
		c.keys = slices.DeleteFunc(slices.Clone(c.keys), func(key string) bool { return !counts(key) })
		if len(c.keys) > 0 {
			usage.add(c)
		}
	}
	if err := s.eachContent(ctx, add); err != nil {
		return Usage{}, err
	}
	return *usage, nil
}

func (s *Store) eachContent(ctx context.Context, visit func(content)) error {
	if s.folder != nil {
		return s.folder.eachContent(ctx, visit)
	}
	return s.eachObject(ctx, "", largestPage, func(o object) (bool, error) {
		visit(content{size: o.size, keys: []string{o.key}})
		return true, nil
	})
}

func (u *Usage) add(c content) {
	u.Total += c.size
	holders := sandboxesHolding(c)
	first := object{key: c.keys[0]}
	switch {
	case len(holders) > 0:
		u.addToSandboxes(holders, c.size)
	case belongsToInstall(first):
		u.Installs[installIDOf(first)] += c.size
	case strings.HasPrefix(first.key, uploadsPrefix):
		u.Uploads += c.size
	}
}

func (u *Usage) addToSandboxes(holders map[string]bool, size int64) {
	isShared := len(holders) > 1
	if isShared {
		u.Shared += size
	}
	for id := range holders {
		box := u.Sandboxes[id]
		if isShared {
			box.Shared += size
		} else {
			box.Own += size
		}
		u.Sandboxes[id] = box
	}
}

// sandboxesHolding returns the set of the ids of the sandboxes that have a key for some content.
func sandboxesHolding(c content) map[string]bool {
	holders := map[string]bool{}
	for _, key := range c.keys {
		if id := sandboxIDIn(key); id != "" {
			holders[id] = true
		}
	}
	return holders
}

// sandboxIDIn returns "" for a key that is under no sandbox's prefix.
func sandboxIDIn(key string) string {
	rest, inSandbox := strings.CutPrefix(key, sandboxesPrefix)
	if !inSandbox {
		return ""
	}
	id, _, _ := strings.Cut(rest, "/")
	return id
}
