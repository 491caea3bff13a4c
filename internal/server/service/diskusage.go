package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/store"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/sandbox"
)

// DiskUsage returns the bucket's bytes by sandbox, and the cached installs. For a user, the bucket has only its own.
func (s *Service) DiskUsage(ctx context.Context) (sandbox.DiskUsage, error) {
	sandboxes, err := s.Records(ctx)
	if err != nil {
		return sandbox.DiskUsage{}, err
	}
	installs, err := s.cachedInstalls(ctx, sandboxes)
	if err != nil {
		return sandbox.DiskUsage{}, err
	}

	// Every size comes from this one listing, so that they add up while the bucket changes.
	usage, err := s.usageOf(ctx, sandboxes, installs)
	if err != nil {
		return sandbox.DiskUsage{}, err
	}
	report := sandbox.DiskUsage{
		Sandboxes:   []sandbox.Footprint{},
		Installs:    installs,
		SharedBytes: usage.Shared,
		UploadBytes: usage.Uploads,
		OtherBytes:  usage.Total - usage.Shared - usage.Uploads,
		TotalBytes:  usage.Total,
	}
	for _, record := range sandboxes {
		box := usage.Sandboxes[record.ID]
		report.Sandboxes = append(report.Sandboxes, sandbox.Footprint{
			Name:        record.Name,
			ID:          record.ID,
			Bytes:       box.Own + box.Shared,
			OwnBytes:    box.Own,
			SharedBytes: box.Shared,
		})
		report.OtherBytes -= box.Own
	}
	for i, install := range report.Installs {
		report.Installs[i].Bytes = usage.Installs[install.ID]
		report.OtherBytes -= usage.Installs[install.ID]
	}
	return report, nil
}

func (s *Service) usageOf(
	ctx context.Context, sandboxes []records.Sandbox, installs []sandbox.CachedInstall,
) (store.Usage, error) {
	caller := tokens.CallerOf(ctx)
	if !caller.IsUser() {
		return s.Store.Usage(ctx)
	}
	var installIDs []string
	for _, install := range installs {
		installIDs = append(installIDs, install.ID)
	}
	return s.Store.UsageOf(ctx, caller.Owner(), idsOf(sandboxes), installIDs)
}

func idsOf(sandboxes []records.Sandbox) []string {
	var ids []string
	for _, record := range sandboxes {
		ids = append(ids, record.ID)
	}
	return ids
}

// cachedInstalls describes each install that the caller sees, but for its size.
func (s *Service) cachedInstalls(ctx context.Context, sandboxes []records.Sandbox) ([]sandbox.CachedInstall, error) {
	stored, err := s.Store.StoredInstalls(ctx)
	if err != nil {
		return nil, err
	}
	caller := tokens.CallerOf(ctx)
	ids := idsOf(sandboxes)
	installs := []sandbox.CachedInstall{}
	for _, entry := range stored {
		install, owner, err := s.describeInstall(ctx, entry)
		if err != nil {
			return nil, err
		}
		if !caller.Owner().MayUse(owner) {
			continue
		}
		if caller.IsUser() {
			// An admin's fork of a user's sandbox has its install too.
			entry.PinnedBy = slices.DeleteFunc(entry.PinnedBy, func(id string) bool { return !slices.Contains(ids, id) })
		}
		install.UsedBy = namesOf(entry.PinnedBy, sandboxes)
		installs = append(installs, install)
	}
	return installs, nil
}

// describeInstall also returns the install's owner. One with no record counts as the admin's.
func (s *Service) describeInstall(
	ctx context.Context, entry store.StoredInstall,
) (sandbox.CachedInstall, records.Owner, error) {
	install := sandbox.CachedInstall{ID: entry.ID, CreatedAt: entry.WrittenAt.UTC(), State: sandbox.InstallUncached}
	record, err := s.Store.Install(ctx, entry.ID)
	if sandbox.CodeOf(err) != "" {
		// The fault is this record's own, such as a newer format, and must hide no other.
		install.Reason = err.Error()
		return install, records.Owner{}, nil
	}
	if err != nil || record == nil {
		return install, records.Owner{}, err
	}

	install.CreatedAt = record.CreatedAt
	install.MadeFor = record.Sandbox
	switch {
	case record.IsExpired(time.Now()):
		install.State = sandbox.InstallExpired
	case entry.Superseded:
		install.State = sandbox.InstallSuperseded
	case record.Unshared != "":
		install.State = sandbox.InstallUnshared
		install.Reason = record.Unshared
	default:
		install.State = sandbox.InstallCurrent
	}
	return install, record.Owner, nil
}

// namesOf returns the sorted names of the sandboxes with some ids. One that has no record goes by its id.
func namesOf(ids []string, sandboxes []records.Sandbox) []string {
	names := []string{}
	for _, id := range ids {
		name := id
		if i := slices.IndexFunc(sandboxes, func(record records.Sandbox) bool { return record.ID == id }); i >= 0 {
			name = cmp.Or(sandboxes[i].Name, id)
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}
