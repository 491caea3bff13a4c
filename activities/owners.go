package activities

import (
	"context"
	"time"

	"github.com/respawn/respawn/internal/server/egress"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/secrets"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/tokens"
	"github.com/respawn/respawn/internal/transcript/mask"
	"github.com/respawn/respawn/sandbox"
)

// ReadQuota returns how many sandboxes a user may have, and has besides a new one. That has a record already if a
// worker died after writing it, and the steps are being run again.
func (a *Activities) ReadQuota(ctx context.Context, in steps.QuotaInput) (steps.Quota, error) {
	token, err := a.tokenOf(ctx, in.Owner)
	if err != nil || token.MaxSandboxes == 0 {
		return steps.Quota{}, err
	}
	quota := steps.Quota{Max: token.MaxSandboxes}
	sandboxes, err := a.store.Sandboxes(ctx)
	for _, record := range sandboxes {
		if record.Owner == in.Owner && record.ID != in.SandboxID {
			quota.Used++
		}
	}
	return quota, err
}

// CheckGrants refuses newest settings that a user's sandbox may not have, whoever has asked for them.
func (a *Activities) CheckGrants(ctx context.Context, record records.Sandbox) error {
	token, err := a.tokenOf(ctx, record.Owner)
	if sandbox.CodeOf(err) == sandbox.CodeConflict {
		return nil // The sandbox cannot start, and an admin may still set its labels or its idle policy.
	}
	if err != nil {
		return err
	}
	return egress.Check(record.Wanted().Spec, token.Secrets)
}

// tokenOf returns a user's token, if that is still good.
func (a *Activities) tokenOf(ctx context.Context, owner records.Owner) (sandbox.Token, error) {
	record, err := a.store.Token(ctx, owner.Name)
	if err != nil {
		return sandbox.Token{}, err
	}
	if record == nil || record.Role != sandbox.RoleUser || record.IsExpired(time.Now()) {
		return sandbox.Token{}, tokens.ErrOwnerGone(owner.Name)
	}
	return record.Token, nil
}

func subjectOf(record records.Sandbox) secrets.Subject {
	return secrets.Subject{Sandbox: record.Name, Owner: record.Owner.String(), Spec: record.Settings.Spec.WithDefaults()}
}

// masksFor returns the secrets to hide in text for a sandbox that runs an agent.
func (a *Activities) masksFor(ctx context.Context, record records.Sandbox, agent sandbox.Agent) (mask.Set, error) {
	if !record.Owner.Restricted {
		return a.secrets.Masks(ctx, subjectOf(record), agent)
	}
	token, err := a.tokenOf(ctx, record.Owner)
	if err != nil {
		return mask.Set{}, err
	}
	values, err := a.secrets.GrantedValues(ctx, subjectOf(record), token.Secrets)
	return mask.Set{}.With(values...), err
}
