package service

import (
	"context"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// requireFeatures refuses a request that some host's worker would not understand. Except for a fork into another
// sandbox, it reads nothing for a request that every release understands, so that such a one is admitted even while
// the bucket is down.
func (s *Service) requireFeatures(ctx context.Context, request wire.Request) error {
	features := featuresOf(request)
	inherits, err := s.inheritsEgress(ctx, request)
	if err != nil {
		return err
	}
	if inherits {
		features = append(features, records.FeatureGateway)
	}
	for _, feature := range features {
		if err := s.Fleet.RequireFeature(ctx, feature); err != nil {
			return err
		}
	}
	return nil
}

// inheritsEgress reports whether a request is a fork that may give a new sandbox the egress of its source.
func (s *Service) inheritsEgress(ctx context.Context, request wire.Request) (bool, error) {
	sourceName := request.Origin.From.Sandbox
	if request.Op != wire.Fork || sourceName == request.Sandbox {
		return false, nil
	}
	source, err := s.find(ctx, sourceName)
	if sandbox.CodeOf(err) == sandbox.CodeNotFound {
		return false, nil // The operation says so, unless it is a repeat of one that is done.
	}
	return source.Settings.Spec.Egress != nil, err
}

// newOperations are those that a worker of the first release has no workflow for.
var newOperations = map[wire.Op]records.Feature{
	wire.Rewind: records.FeatureRewind,
	wire.Import: records.FeatureImport,
	wire.Attach: records.FeatureAttach,
	wire.Try:    records.FeatureTrials,
	wire.Adopt:  records.FeatureTrials,
	wire.Bisect: records.FeatureTrials,
	wire.Run:    records.FeatureTrials,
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
	if mentionsEgress(request) {
		features = append(features, records.FeatureGateway)
	}
	return features
}

func mentionsEgress(request wire.Request) bool {
	change := request.Change
	isEgressField := func(field string) bool { return field == "egress" || strings.HasPrefix(field, "egress.") }
	return change != nil && (change.Spec.Egress != nil || slices.ContainsFunc(change.Unset, isEgressField))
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
