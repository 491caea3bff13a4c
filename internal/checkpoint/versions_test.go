package checkpoint_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/checkpoint/changes"
	"github.com/respawn/respawn/internal/git"
)

func TestALayerOfVersionsHasItsOwnFilesAndThoseOfTheOneBefore(t *testing.T) {
	t.Parallel()
	h := newHistory(t, t.TempDir())
	for _, name := range []string{"back", "dir/in", "gone", "untouched"} {
		h.write("project/"+name, "old")
	}
	base := h.take()
	blobs, err := changes.NewBlobs()
	require.NoError(t, err)
	defer blobs.Close()
	set := func(path changes.Path, mode git.Mode, content string) changes.Change {
		sum, err := blobs.Add(strings.NewReader(content))
		require.NoError(t, err)
		return changes.Change{Path: path, To: changes.Version{Mode: mode, Sum: sum}}
	}

	var first, second bytes.Buffer
	require.NoError(t, checkpoint.WriteVersions(&first, nil, "project", []changes.Change{
		set("twice", git.ModeFile, "first"), set("z-link", git.ModeSymlink, "twice"), set("brief", git.ModeFile, "first"),
		set("dir.sh", git.ModeExecutable, "first"), {Path: "gone"}, {Path: "back"},
	}, blobs))
	require.NoError(t, checkpoint.WriteVersions(&second, &first, "project", []changes.Change{
		set("twice", git.ModeFile, "second"), set("dir/in", git.ModeFile, "second"), set("back", git.ModeFile, "second"),
		{Path: "brief"},
	}, blobs))

	require.Equal(t, []string{
		"project/back 644 second",
		"project/dir.sh 755 first",
		"project/dir/in 644 second",
		"project/twice 644 second",
		"project/untouched 644 old",
		"project/z-link -> twice",
	}, listFiles(t, append(h.readers(base), &second)))
}

// listFiles describes the files and links that a reader finds in layers.
func listFiles(t *testing.T, layers []io.Reader) (files []string) {
	reader, err := checkpoint.NewReader(layers...)
	require.NoError(t, err)
	defer reader.Close()
	for {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		content, err := io.ReadAll(reader)
		require.NoError(t, err)
		switch header.Typeflag {
		case tar.TypeReg:
			files = append(files, fmt.Sprintf("%s %o %s", header.Name, header.Mode, content))
		case tar.TypeSymlink:
			files = append(files, header.Name+" -> "+header.Linkname)
		}
	}
}
