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
	for _, feature := range featuresOf(request) {
		if err := s.Fleet.RequireFeature(ctx, feature); err != nil {
			return err
		}
	}
	return nil
}

// newOperations are those that a worker of the first release has no workflow for.
var newOperations = map[wire.Op]records.Feature{
	wire.Rewind: records.FeatureRewind,
	wire.Import: records.FeatureImport,
	wire.Attach: records.FeatureAttach,
}

func featuresOf(request wire.Request) []records.Feature {
	var features []records.Feature
	if feature, isNew := newOperations[request.Op]; isNew {
		features = append(features, feature)
	}
	if mentionsInstall(request) {
		features = append(features, records.FeatureInstalls)
	}
	if mentionsDisk(request) {
		features = append(features, records.FeatureDisk)
	}
	return features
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
