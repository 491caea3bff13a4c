package store

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"strconv"

	"github.com/respawn/respawn/internal/server/records"
)

// hashed turns what a user chose, such as a name or a request id, into part of a key.
func hashed(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

var idPattern = regexp.MustCompile(`^[a-z0-9-]{1,64}$`)

// safeID turns an id into part of a key. An id may have come from outside, so one with unusual
// characters is hashed, and cannot name any object but its own.
func safeID(id string) string {
	if idPattern.MatchString(id) {
		return id
	}
	return hashed(id)
}

// The objects and folders at the top of the bucket.
const (
	installationKey = "installation.json"
	probeKey        = "probe"

	namesPrefix     = "names/"
	sandboxesPrefix = "sandboxes/"
	uploadsPrefix   = "uploads/"
	runsPrefix      = "runs/"
	hostsPrefix     = "hosts/"
	drainsPrefix    = "drains/"
	orphansPrefix   = "orphans/"
)

func namePrefix(name string) string   { return namesPrefix + hashed(name) + "/" }
func uploadPrefix(name string) string { return uploadsPrefix + hashed(name) + "/" }
func hostKey(name string) string      { return hostsPrefix + hashed(name) }
func drainKey(name string) string     { return drainsPrefix + hashed(name) }

func uploadKey(name, checksum string) string { return uploadPrefix(name) + safeID(checksum) }

// Kind is a folder under a sandbox's prefix.
type Kind string

// The kinds of object that a sandbox has.
const (
	kindRecords       Kind = "records"
	kindConversations Kind = "conversations"
	kindTurns         Kind = "turns"
	kindCheckpoints   Kind = "checkpoints"
	kindReceipts      Kind = "receipts"
	kindTranscripts   Kind = "transcripts"
	kindLive          Kind = "live"
	kindFillings      Kind = "fillings"
	kindWorkingTrees  Kind = "working-trees"
	kindInstallPins   Kind = "installs"

	Workspace Kind = "workspace" // the layers of checkpoints
	Sessions  Kind = "sessions"  // the layers of session blobs
	Files     Kind = "files"     // what a spec uploaded
	SetupLogs Kind = "setup"     // the output of each run of setup
)

// Box is the part of a store that belongs to one sandbox.
type Box struct {
	store *Store
	id    string
}

// Box returns the part of the store for the sandbox with this id.
func (s *Store) Box(id string) Box { return Box{store: s, id: safeID(id)} }

func (b Box) root() string                    { return sandboxesPrefix + b.id + "/" }
func (b Box) prefix(kind Kind) string         { return b.root() + string(kind) + "/" }
func (b Box) key(kind Kind, id string) string { return b.prefix(kind) + safeID(id) }

func (b Box) serverLogKey(run string) string { return b.key(SetupLogs, run+"-servers") }

// highestSeq is the highest sequence number that fits in a version's name.
const highestSeq = 999_999

// versionName names a version of a record. It counts down, so that the highest stamp is the first of a listing.
func versionName(s records.Stamp) string {
	return fmt.Sprintf("%s-%06d.json", countdown(s.Epoch), highestSeq-s.Seq)
}

// countdown writes a number so that a higher one sorts before a lower one.
func countdown(n int64) string { return fmt.Sprintf("%019d", math.MaxInt64-n) }

// parseCountdown is the inverse of [countdown].
func parseCountdown(text string) int64 {
	remaining, _ := strconv.ParseInt(text, 10, 64) // Text that is no number counts as 0, which sorts first.
	return math.MaxInt64 - remaining
}
