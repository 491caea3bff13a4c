package store_test

import (
	"errors"
	"io"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/sandbox"
)

var suite = map[string]func(*testing.T, fixture){
	"an installation keeps its id":                             installationKeepsItsID,
	"the highest stamp wins over a late lower write":           highestStampWins,
	"a late write does not bring a removed conversation back":  removedStaysRemoved,
	"a listing goes past its first page":                       listingsArePaged,
	"a layer that takes a multipart upload comes back whole":   largeLayerComesBack,
	"a layer whose source fails is not stored":                 failedLayerIsNotStored,
	"a damaged layer is found by its checksum":                 damageIsFound,
	"a damaged checkpoint record gives way to the one before":  damagedRecordGivesWay,
	"a newer format is refused and is not taken for damage":    newerFormatIsRefused,
	"what a user typed never reaches a key":                    typedTextStaysOutOfKeys,
	"erasing leaves nothing of a sandbox and all of another":   eraseLeavesNothing,
	"tidying removes the garbage and all that is needed stays": tidyKeepsWhatIsNeeded,
	"tidying keeps the turns that a fork shares":               tidyKeepsSharedTurns,
	"tidying and forking keep what merges start from":          basesOutliveTheirCheckpoints,
	"a copy is made in the store and outlives its source":      copyOutlivesItsSource,
	"a copy replaces what was there, and may be repeated":      copyReplacesAndRepeats,
	"a copy of what is missing is damage":                      copyOfMissingIsDamage,
	"usage adds up to all that the bucket has":                 usageAddsUp,
	"eviction spares only the installs that are pinned":        evictionSparesOnlyPinned,
	"a sweep removes only old objects that have no sandbox":    sweepRemovesOnlyOrphans,
}

func TestEveryKindOfBucketKeepsTheContract(t *testing.T) {
	t.Run("file", func(t *testing.T) {
		runSuite(t, func(t *testing.T) string { return "file://" + t.TempDir() })
	})
	for name, start := range map[string]func(testing.TB) testenv.Bucket{"s3": testenv.S3, "gs": testenv.GCS} {
		t.Run(name, func(t *testing.T) {
			bucket := start(t)
			bucket.Use(t)
			runSuite(t, func(t *testing.T) string { return withQuery(t, bucket.URL, "prefix", records.NewID()+"/") })
		})
	}
}

func runSuite(t *testing.T, emptyBucket func(*testing.T) string) {
	for name, test := range suite {
		t.Run(name, func(t *testing.T) { test(t, open(t, emptyBucket(t))) })
	}
}

func withQuery(t *testing.T, address, name, value string) string {
	u, err := url.Parse(address)
	require.NoError(t, err)
	query := u.Query()
	query.Set(name, value)
	u.RawQuery = query.Encode()
	return u.String()
}

// fixture is a store, and its bucket as any other program sees it.
type fixture struct {
	*store.Store
	t   *testing.T
	url string
	raw *blob.Bucket
}

func open(t *testing.T, address string) fixture {
	s, err := store.Open(t.Context(), address)
	require.NoError(t, err)
	rawAddress := address
	if strings.HasPrefix(address, "file:") {
		rawAddress += "?metadata=skip&no_tmp_dir=true"
	}
	raw, err := blob.OpenBucket(t.Context(), rawAddress)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, errors.Join(s.Close(), raw.Close())) })
	return fixture{s, t, address, raw}
}

func (f fixture) keys(prefix string) (keys []string) {
	for items := f.raw.List(&blob.ListOptions{Prefix: prefix}); ; {
		item, err := items.Next(f.t.Context())
		if errors.Is(err, io.EOF) {
			return keys
		}
		require.NoError(f.t, err)
		keys = append(keys, item.Key)
	}
}

func (f fixture) overwrite(key, content string) {
	require.NoError(f.t, f.raw.WriteAll(f.t.Context(), key, []byte(content), nil))
}

// create makes a sandbox, whose id is "id-" and its name.
func (f fixture) create(name string) (records.Sandbox, store.Box) {
	record := records.Sandbox{ID: "id-" + name, Name: name, State: sandbox.Running, Stamp: records.Stamp{Epoch: 1}}
	require.NoError(f.t, f.SaveSandbox(f.t.Context(), record))
	require.NoError(f.t, f.Claim(f.t.Context(), record))
	return record, f.Box(record.ID)
}

// layer stores a snapshot of one layer, whose content is its id.
func (f fixture) layer(box store.Box, kind store.Kind, id string) checkpoint.Snapshot {
	layer, err := box.SaveLayer(f.t.Context(), kind, id, strings.NewReader(id))
	require.NoError(f.t, err)
	return checkpoint.Snapshot{layer}
}
