package checkpoint_test

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
)

func TestDifferencesAreOfContentAndOutlastTheMergingOfLayers(t *testing.T) {
	t.Parallel()
	h := newHistory(t, t.TempDir())
	large := strings.Repeat("0123456789abcdef", 1<<18)
	for _, name := range []string{"same", "reverted", "deleted", "grown", "linked"} {
		h.write(name, name)
	}
	h.write("large", large)
	require.NoError(t, os.Link(h.path("linked"), h.path("linked-too")))
	h.take()
	h.write("earlier", "x")
	before := h.take()

	h.write("reverted", "other")
	h.write("passing", "x")
	h.remove("deleted")
	h.write("linked", "other")
	for i := range 2 * checkpoint.MaxLayers {
		h.writeAt("grown", int64(5+i), strconv.Itoa(i%10))
		h.take()
	}
	h.write("same", "same")
	h.write("large", large)
	h.write("reverted", "reverted")
	h.remove("passing")
	after := h.take()
	require.NotContains(t, after, before[1], "the layer was merged")

	differences, known := h.Differences(before, after)
	require.True(t, known)
	var paths []string
	for _, difference := range differences {
		paths = append(paths, difference.Path)
	}
	require.Equal(t, []string{"deleted", "grown", "linked", "linked-too"}, paths)

	_, known = h.Differences(after, before)
	require.False(t, known)
}
