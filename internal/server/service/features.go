package service

import (
	"context"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
)

// requireFeatures refuses a request that some host's worker would not understand. It reads nothing for a request
// that every release understands, so that such a one is admitted even while the bucket is down.
func (s *Service) requireFeatures(ctx context.Context, request wire.Request) error {
	if mentionsInstall(request) {
		if err := s.Fleet.RequireFeature(ctx, records.FeatureInstalls); err != nil {
			return err
		}
	}
	if mentionsDisk(request) {
		return s.Fleet.RequireFeature(ctx, records.FeatureDisk)
	}
	return nil
}

func mentionsDisk(request wire.Request) bool {
	change := request.Change
	return change != nil && (change.Spec.Disk != 0 || slices.Contains(change.Unset, "disk"))
}

func mentionsInstall(request wire.Request) bool {
	if request.NoCache {
		return true
	}
	change := request.Change
	if change == nil {
		return false
	}
	isInstallField := func(field string) bool { return field == "install" || strings.HasPrefix(field, "install.") }
	return !change.Spec.Install.IsZero() || change.Uploads.Install != "" ||
		slices.ContainsFunc(change.Unset, isInstallField)
}
