package store

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"

	"github.com/respawn/respawn/internal/server/records"
)

// hashed turns what a user chose, such as a name or a request id, into part of a key.
func hashed(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

var idPattern = regexp.MustCompile(`^[a-z0-9-]{1,64}$`)

// safe keeps an id that came from outside from naming any object but its own.
func safe(id string) string {
	if idPattern.MatchString(id) {
		return id
	}
	return hashed(id)
}

const (
	namesPrefix     = "names/"
	sandboxesPrefix = "sandboxes/"
	uploadsPrefix   = "uploads/"
	hostsPrefix     = "hosts/"
	drainsPrefix    = "drains/"
	orphansPrefix   = "orphans/"
)

func namePrefix(name string) string   { return namesPrefix + hashed(name) + "/" }
func uploadPrefix(name string) string { return uploadsPrefix + hashed(name) + "/" }

// Kind is a folder under a sandbox's prefix.
type Kind string

// The kinds of object that a sandbox has.
const (
	sandboxRecords Kind = "records"
	conversations  Kind = "conversations"
	turns          Kind = "turns"
	checkpoints    Kind = "checkpoints"
	receipts       Kind = "receipts"
	transcripts    Kind = "transcripts"
	live           Kind = "live"

	Workspace Kind = "workspace" // layers
	Sessions  Kind = "sessions"  // layers
	Files     Kind = "files"     // what a spec uploaded
	SetupLogs Kind = "setup"
)

// Box is the part of a store that belongs to one sandbox.
type Box struct {
	store *Store
	id    string
}

// Box returns the part of the store for the sandbox with this id.
func (s *Store) Box(id string) Box { return Box{s, safe(id)} }

func (b Box) root() string                    { return sandboxesPrefix + b.id + "/" }
func (b Box) prefix(kind Kind) string         { return b.root() + string(kind) + "/" }
func (b Box) key(kind Kind, id string) string { return b.prefix(kind) + safe(id) }

// stampName counts down, so that the highest stamp is the first of a listing.
func stampName(s records.Stamp) string {
	return fmt.Sprintf("%s-%06d.json", countdown(s.Epoch), 999_999-s.Seq)
}

func countdown(n int64) string { return fmt.Sprintf("%019d", math.MaxInt64-n) }
