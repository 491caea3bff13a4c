package ignored_test

import (
	"bytes"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/server/ignored"
)

type files = map[string]string

func project(t *testing.T) testenv.Folder {
	f := testenv.NewFolder(t)
	f.Git("init")
	f.Commit(files{"main.go": "", "old.log": "", "build/tracked": "", "web/old.log": ""})
	f.Write(files{
		"new.go": "", "new.log": "", "keep.log": "", "#notes": "", "a b": "",
		"build/out": "", "build/keep": "", "build/deep/out": "",
		"web/build": "", "web/new.log": "", "web/index.js": "",
		"web/node_modules/left/index.js": "", "web/src/new.go": "",
	})
	return f
}

// ignoredIn lists what a folder ignores as git ls-files does.
func ignoredIn(t *testing.T, f testenv.Folder) string {
	set, root, names := ignored.New(), os.DirFS(f.Dir), []string{}
	require.NoError(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(root, name)
		require.NoError(t, err)
		names = append(names, name)
		return set.Read(name, int64(len(content)), bytes.NewReader(content))
	}))
	var list strings.Builder
	for _, name := range names {
		if !strings.HasPrefix(name, ".git/") && set.Has(name) {
			list.WriteString(name + "\n")
		}
	}
	return strings.TrimSpace(list.String())
}

func TestWhatIsIgnoredIsWhatGitSays(t *testing.T) {
	for name, rules := range map[string]files{
		"names":                        {".gitignore": "*.log\n!keep.log\nnode_modules\n"},
		"classes and braces":           {".gitignore": "[!n]*.log\n*.{go,js}\n[\n"},
		"folders":                      {".gitignore": "build/\n"},
		"anchors":                      {".gitignore": "/new.*\nweb/src\n**/left\n"},
		"comments, escapes and spaces": {".gitignore": "#notes\n\na\\ b\nnew.go  \n"},
		"a file saved on Windows":      {".gitignore": "\ufeff*.log\r\nbuild/\r\n"},
		"an exception in a folder":     {".gitignore": "build/*\n!build/keep\n"},
		"an exception at any depth":    {".gitignore": "build/**\n!build/keep\n"},
		"an exception that is void":    {".gitignore": "build/\n!build/keep\n", "build/.gitignore": "!out\n"},
		"all but one kind":             {".gitignore": "*\n!*/\n!*.go\n"},
		"the nearest rule wins":        {".gitignore": "*.log\n", "web/.gitignore": "!*.log\n/index.js\n"},
		"the repository's own rules":   {".git/info/exclude": "*.log\n", ".gitignore": "!keep.log\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := project(t)
			f.Write(rules)
			want := f.Git("ls-files", "--others", "--ignored", "--exclude-standard")
			require.NotEmpty(t, want)
			require.Equal(t, want, ignoredIn(t, f))
		})
	}
}

func TestNothingIsIgnoredWhereThatCannotBeTold(t *testing.T) {
	for name, spoil := range map[string]func(testenv.Folder){
		"a damaged index":    func(f testenv.Folder) { f.Write(files{".git/index": "DIRC"}) },
		"a compressed index": func(f testenv.Folder) { f.Git("update-index", "--index-version=4") },
		"too many rules": func(f testenv.Folder) {
			f.Write(files{"web/.gitignore": strings.Repeat("x\n", 200_000)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := project(t)
			f.Write(files{".gitignore": "*.log"})
			require.NotEmpty(t, ignoredIn(t, f))
			spoil(f)
			require.Empty(t, ignoredIn(t, f))
		})
	}
}
