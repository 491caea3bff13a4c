package guest

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// This file runs install.sh: in place, for this sandbox alone, or in a builder, for all with the same key.

func (s *server) install(ctx context.Context, in guestapi.InstallInput) (guestapi.SetupResult, error) {
	return s.awaitRun(ctx, in.ID, func(ctx context.Context, run *setupRun) error {
		if in.SharedAs != "" {
			return s.installToShare(ctx, in, run)
		}
		return s.installInPlace(ctx, in, run)
	})
}

// installInPlace first marks both halves of the install as gone, so that a run which fails is not taken for done.
func (s *server) installInPlace(ctx context.Context, in guestapi.InstallInput, run *setupRun) error {
	known, err := s.knownKeyFiles(in.InstallSpec)
	if err != nil {
		return err
	}
	if err := s.writeInstallMarker(installMarker{Patterns: in.Key, KeyFiles: known}); err != nil {
		return err
	}
	if err := s.saveInstalledSystem(installedSystem{}); err != nil {
		return err
	}
	exports, err := s.runInstallScript(ctx, in, run)
	if err != nil {
		return err
	}
	installed := installedSystem{Install: in.ID, Volume: s.marker, Exports: s.withoutSecrets(exports)}
	if err := s.saveInstalledSystem(installed); err != nil {
		return err
	}
	return s.markInstalled(ctx, in.ID, in.InstallSpec, known)
}

func (s *server) installToShare(ctx context.Context, in guestapi.InstallInput, run *setupRun) error {
	system, err := s.systemTree()
	if err != nil {
		return err
	}
	baseline, err := system.Baseline()
	if err != nil {
		return err
	}
	exports, err := s.runInstallScript(ctx, in, run)
	if err != nil {
		return err
	}
	if err := s.saveInstalledSystem(installedSystem{Install: in.SharedAs, Exports: exports}); err != nil {
		return err
	}
	s.systemBeforeInstall.Store(&baseline)
	return nil
}

func (s *server) runInstallScript(
	ctx context.Context, in guestapi.InstallInput, run *setupRun,
) (exports map[string]string, err error) {
	found, err := s.readInstallScript(in.InstallSpec)
	if err != nil || found == nil {
		return nil, err
	}
	exports, err = s.runScript(ctx, *found, in.Timeout, run)
	// A sandbox on a shared install has none of its processes, so no sandbox may come to rely on them.
	if !procs.End(s.otherProcesses, quiesceGrace) && err == nil {
		return nil, errors.New("install.sh left processes that cannot be ended")
	}
	return exports, err
}

// installScriptPath is where a repository has its install.sh.
const installScriptPath = ".respawn/install.sh"

// readInstallScript returns nil for a sandbox that has no install.sh.
func (s *server) readInstallScript(spec guestapi.InstallSpec) (*script, error) {
	path := s.findProjectFile(installScriptPath)
	_, err := os.Lstat(filepath.Join(s.projectDir(), installScriptPath))
	if spec.Script == nil && path == "" && err == nil {
		return nil, sandbox.CodeFailed.Errorf("%s is not a file, or is a link that leads to none", installScriptPath)
	}
	return s.readScript("install.sh", spec.Script, path)
}

func (s *server) getInstallStatus(context.Context, guestapi.None) (guestapi.InstallStatus, error) {
	return guestapi.InstallStatus{LowerLayer: s.overlay.LayerID, HasSystem: s.systemInstall() != ""}, nil
}
