package engine

import (
	"context"
	"fmt"
	"strings"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/steps"
)

// Prepare checks a sandbox's network and secrets and, if its placement has no image yet, gets one. It
// touches no container, so what would keep the sandbox from starting is known before anything is stopped.
func (e *Engine) Prepare(ctx context.Context, in steps.PrepareInput) (steps.PrepareResult, error) {
	record := in.Sandbox
	if _, err := e.GuestConfig(ctx, record); err != nil {
		return steps.PrepareResult{}, err
	}
	notices, err := e.loginNotices(ctx, record)
	if err != nil {
		return steps.PrepareResult{}, err
	}
	prepared := steps.PrepareResult{
		Image:   record.Current.Image,
		System:  record.Current.System,
		Install: record.Install,
		Notices: notices,

		BehindGateway: isBehindGateway(record),
	}
	if prepared.Image != "" {
		return prepared, nil
	}
	// For a container that exists, this may be another host's worker, with another runtime.
	if err := e.checkNetwork(record.Settings.Spec.Network); err != nil {
		return steps.PrepareResult{}, err
	}
	if err := e.checkHostConfines(ctx, record); err != nil {
		return steps.PrepareResult{}, err
	}
	if in.GuessInstall {
		guessed, err := e.guessInstall(ctx, record)
		if err != nil {
			return steps.PrepareResult{}, err
		}
		prepared.Install = guessed.Install
		prepared.Notices = append(prepared.Notices, guessed.Notices...)
	}
	return e.prepareImage(ctx, record, prepared)
}

// prepareImage takes the system that a fork brought along, or else the spec's image with the install.
func (e *Engine) prepareImage(
	ctx context.Context, record records.Sandbox, prepared steps.PrepareResult,
) (steps.PrepareResult, error) {
	systemState, err := e.Runtime.Inspect(ctx, runtimes.Snapshots, prepared.System)
	if err != nil {
		return prepared, err
	}
	if systemState == runtimes.Absent {
		prepared.System = ""
	}
	say := func(progress string) { pace.Say(ctx, progress) }
	// An install is unpacked even for a system that has it, since the workspace lies on it too.
	if prepared.System == "" || prepared.Install != nil {
		prepared.Image, err = e.getSpecImage(ctx, record, say)
	}
	if err == nil && prepared.Install != nil {
		prepared, err = e.prepareInstall(ctx, record, prepared)
	}
	if err == nil && prepared.System != "" {
		prepared.Image, err = e.getImage(ctx, prepared.System, say)
	}
	return prepared, err
}

// loginNotices tells the user if the sandbox's agent needs a login and has none, or a secret does not stay outside.
func (e *Engine) loginNotices(ctx context.Context, record records.Sandbox) ([]string, error) {
	if isBehindGateway(record) {
		return e.gatewayNotices(ctx, record)
	}
	spec := record.Settings.Spec
	credentials, err := e.Secrets.Credentials(ctx, secretsSubject(record), spec.Agent)
	if err != nil {
		return nil, err
	}
	variables := agents.Credentials(spec.Agent)
	if len(variables) == 0 || len(credentials) > 0 || spec.Env[variables[0]] != "" {
		return nil, nil
	}
	notice := fmt.Sprintf("%s has no login: add %s to %s", spec.Agent, strings.Join(variables, " or "), e.Secrets.File)
	return []string{notice}, nil
}

// GuestConfig returns the environment of a sandbox, with its secrets as they are now.
func (e *Engine) GuestConfig(ctx context.Context, record records.Sandbox) (guestapi.Config, error) {
	if isBehindGateway(record) {
		return e.configBehindGateway(ctx, record)
	}
	if err := e.checkMayRunWithoutGateway(record); err != nil {
		return guestapi.Config{}, err
	}
	named, err := e.Secrets.Variables(ctx, secretsSubject(record))
	if err != nil {
		return guestapi.Config{}, err
	}
	gitToken, err := e.Secrets.GitToken(ctx, secretsSubject(record))
	if err != nil {
		return guestapi.Config{}, err
	}
	spec := record.Settings.Spec
	return guestapi.Config{Env: spec.Env, Secrets: named, Git: spec.Git, GitToken: gitToken, Repo: spec.Repo}, nil
}

func secretsSubject(record records.Sandbox) secrets.Subject {
	return secrets.Subject{Sandbox: record.Name, Owner: record.Owner.String(), Spec: record.Settings.Spec}
}
