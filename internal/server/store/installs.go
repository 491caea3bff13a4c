package store

import (
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/server/records"
)

// Installs are the only objects that sandboxes share. One is in the cache from when its record is written, after its
// layers, until that is removed. Its layers stay for as long as any sandbox has a pin for it.

const (
	installsPrefix     = "installs/"
	installHintsPrefix = "install-hints/"

	installRecordName = "install.json"
	// installOutlineName is a layer with the few files of the install that a comparison of projects needs.
	installOutlineName = "outline"
)

func installKeyPrefix(key string) string { return installsPrefix + safeID(key) + "/" }

func installPrefix(id string) string {
	return installKeyPrefix(records.InstallKeyOf(id)) + safeID(id) + "/"
}

// installIDOf returns the id of the install that an object belongs to.
func installIDOf(o object) string { return path.Base(path.Dir(o.key)) }

// belongsToInstall tells an install's objects from stray ones, such as those that a file manager leaves.
func belongsToInstall(o object) bool { return path.Dir(o.key)+"/" == installPrefix(installIDOf(o)) }

func isInstallRecord(o object) bool { return path.Base(o.key) == installRecordName }

// layerKey returns where a layer of the sandbox is, which for an install's is outside the sandbox's prefix.
func (b Box) layerKey(kind Kind, layer checkpoint.Layer) string {
	if layer.Install != "" {
		return installPrefix(layer.Install) + safeID(layer.ID)
	}
	return b.key(kind, layer.ID)
}

// InstallPart is one of an install's two layers.
type InstallPart string

// The parts of an install.
const (
	InstalledWorkspace InstallPart = "workspace"
	InstalledSystem    InstallPart = "system"
)

// SaveInstallLayer stores a part of an install. If r fails, nothing is stored.
func (s *Store) SaveInstallLayer(
	ctx context.Context, id string, part InstallPart, r io.Reader,
) (checkpoint.Layer, error) {
	layerID := id + "-" + string(part)
	layer, err := s.saveLayer(ctx, installPrefix(id)+safeID(layerID), r)
	layer.ID = layerID
	layer.Install = id
	return layer, err
}

// SaveInstallOutline stores what [checkpoint.WriteOutline] made of an install's workspace.
func (s *Store) SaveInstallOutline(ctx context.Context, id string, outline io.Reader) error {
	return s.put(ctx, installPrefix(id)+installOutlineName, outline)
}

// SaveInstall puts an install whose layers are stored in the cache.
func (s *Store) SaveInstall(ctx context.Context, install records.Install) error {
	return writeJSON(ctx, s, installPrefix(install.ID)+installRecordName, install)
}

// Install returns the install with an id, or nil if the cache does not have it.
func (s *Store) Install(ctx context.Context, id string) (*records.Install, error) {
	install, err := readJSON[*records.Install](ctx, s, installPrefix(id)+installRecordName)
	if errors.Is(err, ErrDamaged) {
		return nil, nil
	}
	return install, err
}

// NewestInstall returns the install that a new sandbox gets for a key, or nil.
func (s *Store) NewestInstall(ctx context.Context, key string) (*records.Install, error) {
	objects, err := s.list(ctx, installKeyPrefix(key))
	if err != nil {
		return nil, err
	}
	// The ids under one key differ only in their times.
	for _, o := range slices.Backward(objects) {
		if !isInstallRecord(o) {
			continue
		}
		install, err := s.Install(ctx, installIDOf(o))
		if install == nil || install.IsExpired(time.Now()) {
			return nil, err
		}
		return install, nil
	}
	return nil, nil
}

// Uncache keeps new sandboxes from getting an install, and any that it has replaced. Those that have one keep it.
func (s *Store) Uncache(ctx context.Context, id string) error {
	isCached, err := s.exists(ctx, installPrefix(id)+installRecordName)
	if err != nil || !isCached {
		return err // One that was never whole has replaced none.
	}
	isItOrOlder := func(o object) bool { return isInstallRecord(o) && installIDOf(o) <= id }
	return s.removeWhere(ctx, installKeyPrefix(records.InstallKeyOf(id)), isItOrOlder)
}

// DiscardInstall removes all of an install that no sandbox is built on.
func (s *Store) DiscardInstall(ctx context.Context, id string) error {
	if err := s.eraseWhere(ctx, installPrefix(id), func(object) bool { return true }); err != nil {
		return err
	}
	s.folder.removeLeftovers(installKeyPrefix(records.InstallKeyOf(id)), time.Now().Add(-time.Minute))
	return nil
}

// PinInstall keeps an install from being evicted, until a tidying finds that the sandbox no longer refers to it.
func (b Box) PinInstall(ctx context.Context, id string) error {
	return b.store.put(ctx, b.key(kindInstallPins, id), strings.NewReader(id+"\n"))
}

// SaveInstallHint notes which key sandboxes with a [records.Settings.InstallHint] last had. It forgets for "".
func (s *Store) SaveInstallHint(ctx context.Context, hint, key string) error {
	if key == "" {
		return s.remove(ctx, installHintsPrefix+safeID(hint))
	}
	return s.put(ctx, installHintsPrefix+safeID(hint), strings.NewReader(key))
}

// InstallHint returns what [Store.SaveInstallHint] noted, or "".
func (s *Store) InstallHint(ctx context.Context, hint string) (string, error) {
	key, err := ReadAll(s.open(ctx, installHintsPrefix+safeID(hint)))
	if errors.Is(err, ErrDamaged) {
		return "", nil
	}
	return string(key), err
}
