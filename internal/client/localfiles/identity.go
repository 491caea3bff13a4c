package localfiles

import (
	"context"

	"github.com/respawn/respawn/internal/git"
	"github.com/respawn/respawn/sandbox"
)

// GitIdentity returns the name and address that the user commits under in a spec's repository, which includeIf can
// make differ from one to the next. What is not configured is left empty.
func GitIdentity(ctx context.Context, spec sandbox.Spec) sandbox.Git {
	repo := git.Repo{Dir: spec.Repo}
	if spec.RepoIsURL() {
		// This is what includeIf "hasconfig:remote.*.url:..." looks for.
		repo = git.Repo{}.WithSetting("remote.respawn.url", spec.Repo)
	}
	// Git fails for a key that is not set, and for a folder that is missing, which the upload reports.
	name, _ := repo.Config(ctx, "--get", "user.name")
	email, _ := repo.Config(ctx, "--get", "user.email")
	return sandbox.Git{Name: name, Email: email}
}
