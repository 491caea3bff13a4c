package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// Create makes a sandbox and its main conversation.
func (s *Service) Create(ctx context.Context, call Call, in api.CreateInputBody) (api.Outcome, error) {
	if in.Name == "" {
		in.Name = call.MadeUpName(ctx, "sandbox-")
	}
	change, err := s.changeOf(ctx, in.Name, in.Settings)
	if err != nil {
		return api.Outcome{}, err
	}
	change.Spec = behindGateway(ctx, change.Spec)
	request := wire.Request{Op: wire.Create, Sandbox: in.Name, Change: &change, NoCache: in.NoCache}
	return s.operate(ctx, call, request, func(request *wire.Request) (err error) {
		request.Origin.Title, err = s.maskTitle(ctx, in.Name, destination{spec: &change.Spec}, in.Title)
		return err
	})
}

// Set stores new settings, which the next restart, reset or start applies.
func (s *Service) Set(ctx context.Context, call Call, name string, in api.SetInputBody) (api.Outcome, error) {
	name = s.nameOf(ctx, name)
	change, err := s.changeOf(ctx, name, in.Settings)
	if err != nil {
		return api.Outcome{}, err
	}
	if in.Replace {
		change.Spec = behindGateway(ctx, change.Spec)
	}
	change.Replace = in.Replace
	change.Unset = canonicalFields(in.Unset)
	return s.operate(ctx, call, wire.Request{Op: wire.Set, Sandbox: name, Change: &change}, nil)
}

// changeOf stores the scripts that came as text. No path of the spec is ever read on this machine.
func (s *Service) changeOf(ctx context.Context, name string, settings api.Settings) (wire.Change, error) {
	change := wire.Change{Spec: settings.Spec.Canonical(), Uploads: settings.Uploads}
	if settings.SetupScript != "" {
		script, err := s.storeFile(ctx, name, strings.NewReader(settings.SetupScript))
		if err != nil {
			return wire.Change{}, err
		}
		change.Spec.Setup = cmp.Or(change.Spec.Setup, "setup.sh")
		change.Uploads.Setup = script.Checksum
	}
	if settings.InstallScript != "" {
		script, err := s.storeFile(ctx, name, strings.NewReader(settings.InstallScript))
		if err != nil {
			return wire.Change{}, err
		}
		change.Spec.Install.Script = cmp.Or(change.Spec.Install.Script, "install.sh")
		change.Uploads.Install = script.Checksum
	}
	return change, nil
}

// Pause freezes a sandbox's processes.
func (s *Service) Pause(ctx context.Context, call Call, name string) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Pause})
}

// Stop ends a sandbox's processes and keeps its volumes.
func (s *Service) Stop(ctx context.Context, call Call, name string) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Stop})
}

// Resume does the least that gets a sandbox running, up to rebuilding it from the bucket.
func (s *Service) Resume(ctx context.Context, call Call, name string) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Resume})
}

// Restart stops a sandbox, starts it on its newest settings and runs setup again.
func (s *Service) Restart(ctx context.Context, call Call, name string) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Restart})
}

// ResetOptions changes what a reset does.
type ResetOptions struct {
	// Force goes on even if no checkpoint can be taken.
	Force bool
	// KeepWorkspace brings the files along.
	KeepWorkspace bool
	// NoCache runs install.sh even if its result is cached.
	NoCache bool
}

// Reset moves a sandbox's conversations to a clean container and workspace.
func (s *Service) Reset(ctx context.Context, call Call, name string, o ResetOptions) (api.Outcome, error) {
	request := wire.Request{Op: wire.Reset, Force: o.Force, KeepWorkspace: o.KeepWorkspace, NoCache: o.NoCache}
	return s.operateOn(ctx, call, name, request)
}

// Recycle checkpoints a sandbox and removes its container and volumes. With force it needs no checkpoint.
func (s *Service) Recycle(ctx context.Context, call Call, name string, force bool) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Recycle, Force: force})
}

// Archive is [Service.Recycle] with no way back but a fork.
func (s *Service) Archive(ctx context.Context, call Call, name string, force bool) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Archive, Force: force})
}

// Remove leaves nothing of a sandbox.
func (s *Service) Remove(ctx context.Context, call Call, name string) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Remove})
}

// Checkpoint stores the workspace now.
func (s *Service) Checkpoint(ctx context.Context, call Call, name string) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Checkpoint})
}

// Restore puts the workspace back as it was at a checkpoint. With force it needs none of the present files.
func (s *Service) Restore(ctx context.Context, call Call, name, checkpoint string, force bool) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Restore, Checkpoint: checkpoint, Force: force})
}

// Sync gives a running sandbox the commits and edits of an upload.
func (s *Service) Sync(ctx context.Context, call Call, name, upload string) (api.Outcome, error) {
	return s.operateOn(ctx, call, name, wire.Request{Op: wire.Sync, Upload: upload})
}

// Abort cancels the running or queued request with an id, or for "" the lifecycle operation that is running.
func (s *Service) Abort(ctx context.Context, call Call, name, target string) (api.Aborted, error) {
	request := wire.Request{Op: wire.Abort, Sandbox: s.nameOf(ctx, name), Target: target}
	ticket, result, err := s.run(ctx, call, request, nil)
	return api.Aborted{Ticket: ticket, Request: result.Aborted, Stopped: result.Undone, Notices: result.Notices}, err
}

// Drain closes a host to new sandboxes and moves its own off it. With force they need no checkpoint.
func (s *Service) Drain(ctx context.Context, call Call, host string, force bool) (api.Drained, error) {
	ticket, result, err := s.run(ctx, call, wire.Request{Op: wire.Drain, Host: host, Force: force}, nil)
	return api.Drained{Ticket: ticket, Notices: result.Notices}, err
}

// Undrain opens a host to new sandboxes again.
func (s *Service) Undrain(ctx context.Context, call Call, host string) (api.Drained, error) {
	ticket, result, err := s.run(ctx, call, wire.Request{Op: wire.Drain, Host: host, Undo: true}, nil)
	return api.Drained{Ticket: ticket, Notices: result.Notices}, err
}

// Wake resumes a sandbox that a command is about to use, if it needs that. A sandbox whose setup
// fails is no error, since commands are how that is mended.
func (s *Service) Wake(ctx context.Context, call Call, name string) (api.Woken, error) {
	box, err := s.Status(ctx, name)
	if err != nil {
		return api.Woken{}, err
	}
	// A caller that rejoins its own resume finds it under way or done, and still wants its notices.
	if !call.Rejoin && !needsWaking(box) {
		return api.Woken{}, nil
	}
	call.Brief = true
	outcome, err := s.Resume(ctx, call, box.Name)
	if err != nil && ctx.Err() == nil {
		if box, statusErr := s.Status(ctx, name); statusErr == nil && box.State == sandbox.Errored {
			return api.Woken{Notices: []string{err.Error()}}, nil
		}
	}
	return api.Woken{Notices: outcome.Notices}, err
}

func needsWaking(box sandbox.Sandbox) bool {
	if box.State == sandbox.Running || box.State == sandbox.Errored {
		return false
	}
	if box.Operation == nil {
		return true
	}
	// Any other operation may be running the very setup that the command is to help along.
	running := wire.Op(box.Operation.Name)
	return running == wire.Tidy || running == wire.Checkpoint
}

// canonicalFields returns the names of a spec's fields in lower case. The key of an item, as in
// env.NAME, is the user's own and keeps its case.
func canonicalFields(fields []string) []string {
	var canonical []string
	for _, field := range fields {
		kind, key, isItem := strings.Cut(field, ".")
		kind = strings.ToLower(kind)
		if list, item, isInList := strings.Cut(key, "."); kind == "egress" && isInList {
			kind, key = "egress."+strings.ToLower(list), item
		}
		if isItem && slices.Contains([]string{"env", "labels", "secrets", "include", "egress.inject"}, kind) {
			canonical = append(canonical, kind+"."+key)
		} else {
			canonical = append(canonical, strings.ToLower(field))
		}
	}
	return canonical
}
