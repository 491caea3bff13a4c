package docker

import "context"

// IsMadeImage implements [runtimes.InstallKeeper]. An image that is built on such a one has its labels too.
func (r *Runtime) IsMadeImage(ctx context.Context, id string) (bool, error) {
	found, err := r.inspectImage(ctx, id)
	if err != nil || found.Config == nil {
		return false, err
	}
	return found.Config.Labels[labelInstallation] != "", nil
}
