package activities_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"

	"github.com/respawn/respawn/activities"
)

// nameRegistry notes the names under which activities are registered.
type nameRegistry []string

func (r *nameRegistry) RegisterActivityWithOptions(_ any, options activity.RegisterOptions) {
	*r = append(*r, options.Name)
}

// declaredNames reads the names of the activities from the source of package steps, which has no list of them.
func declaredNames(t *testing.T) []string {
	declaration := regexp.MustCompile(`= (?:Activity|Action)\[.*\]\{(?:Name: )?"(\w+)"\}`)
	files, err := filepath.Glob("../internal/server/steps/*.go")
	require.NoError(t, err)
	var names []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		require.NoError(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}

func TestEveryDeclaredActivityIsRegisteredOnce(t *testing.T) {
	t.Parallel()
	var registered nameRegistry
	activities.Register(&registered, newFixture(t).Activities)
	require.ElementsMatch(t, declaredNames(t), registered)

	distinct := slices.Compact(slices.Sorted(slices.Values(registered)))
	require.Len(t, registered, len(distinct), "two activities have one name")
}
