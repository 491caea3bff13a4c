package engine

import (
	"context"
	"encoding/pem"
	"errors"
	"maps"
	"slices"

	"github.com/respawn/respawn/internal/gatewayapi"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/egress"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// This file tells the gateway of a sandbox. placeholders.go has what the sandbox itself is given, and gatewayupkeep.go
// what happens between operations.

func isBehindGateway(record records.Sandbox) bool { return record.Settings.Spec.Egress != nil }

func (e *Engine) checkMayRunWithoutGateway(record records.Sandbox) error {
	if e.RequireGateway || record.Owner.Restricted {
		return sandbox.CodeInvalid.Errorf("sandbox %q may run only behind the gateway; to put it there: "+
			"respawn set %[1]s --gateway && respawn restart %[1]s", record.Name)
	}
	return nil
}

// planEgress is for a sandbox behind the gateway, whose conversations may run other agents than its spec's.
func (e *Engine) planEgress(ctx context.Context, record records.Sandbox, others ...sandbox.Agent) (egress.Plan, error) {
	if !record.Owner.Restricted {
		return egress.ForAdmin(record.Settings.Spec, others...)
	}
	grants, err := e.Grants(ctx, record.Owner.Name)
	if err != nil {
		return egress.Plan{}, err
	}
	plan, err := egress.ForUser(record.Settings.Spec, grants, others...)
	if err != nil && record.WasCreated() {
		return plan, sandbox.CodeInvalid.Errorf(
			"%v; take that out of the spec and restart the sandbox, or have an admin grant it", err)
	}
	return plan, err
}

func (e *Engine) identityOf(ctx context.Context, record records.Sandbox) (gatewayapi.Identity, error) {
	return e.DeriveKey(ctx, "respawn gateway identity of "+record.ID)
}

// admit gives the host's gateway a sandbox's rules, and its secrets as they are now.
func (e *Engine) admit(ctx context.Context, record records.Sandbox, others ...sandbox.Agent) error {
	admission, err := e.admissionOf(ctx, record, others...)
	if err != nil {
		return err
	}
	// A turn that read the record before a set must not undo that.
	admission.Revision = max(record.Stamp.Epoch, record.Boot)
	defer e.gatewayInUse.Store(true)
	return e.Gateways.Each(ctx, func(ctx context.Context, gateway *guestapi.Client) error {
		_, err := runtimes.CallGateway(ctx, gateway, gatewayapi.Admit, admission)
		return err
	})
}

// admissionOf has the lowest revision. It allows the providers of all the sandbox's conversations.
func (e *Engine) admissionOf(
	ctx context.Context, record records.Sandbox, others ...sandbox.Agent,
) (gatewayapi.Admission, error) {
	conversations, err := e.Store.Box(record.ID).Conversations(ctx)
	if err != nil {
		return gatewayapi.Admission{}, err
	}
	for _, conversation := range conversations {
		agent, _ := conversation.AgentAndModel(record.Settings.Spec)
		others = append(slices.Clip(others), agent)
	}
	plan, err := e.planEgress(ctx, record, others...)
	if err != nil {
		return gatewayapi.Admission{}, err
	}
	admission := gatewayapi.Admission{SandboxID: record.ID, Sandbox: record.Name, Allow: plan.Allow, Private: plan.Private}
	if record.Owner.Restricted {
		admission.User = record.Owner.Name
		admission.Grants = plan.Grants
	}
	if admission.Identity, err = e.identityOf(ctx, record); err != nil {
		return gatewayapi.Admission{}, err
	}
	admission.Secrets, err = e.secretsOutside(ctx, record, plan)
	return admission, err
}

// secretsOutside leaves out those that are not set, as most of the credentials that an agent could use are not.
func (e *Engine) secretsOutside(
	ctx context.Context, record records.Sandbox, plan egress.Plan,
) ([]gatewayapi.Secret, error) {
	var found []gatewayapi.Secret
	for _, name := range slices.Sorted(maps.Keys(plan.Outside)) {
		value, err := e.Secrets.Find(ctx, secretsSubject(record), name)
		if err != nil {
			return nil, err
		}
		if value != "" {
			found = append(found, gatewayapi.Secret{Name: name, Value: value, Hosts: plan.Outside[name]})
		}
	}
	return found, nil
}

// openGateway admits a sandbox whose container has just started, and returns what its guest needs to get through.
func (e *Engine) openGateway(ctx context.Context, record records.Sandbox) (*guestapi.Gateway, error) {
	if err := e.admit(ctx, record); err != nil {
		return nil, err
	}
	route, err := e.Runtime.GatewayRoute(ctx)
	if err != nil {
		return nil, err
	}
	identity, err := e.identityOf(ctx, record)
	if err != nil {
		return nil, err
	}
	authority, err := identity.Authority()
	if err != nil {
		return nil, err
	}
	config, err := e.Gateways.Config()
	roots := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: authority.Leaf.Raw}), config.Roots...)
	credential := identity.Credential()
	return &guestapi.Gateway{Route: route, Credential: credential[:], Roots: roots}, err
}

// CheckEgress refuses new rules that could not be put in force for a container that has processes.
func (e *Engine) CheckEgress(ctx context.Context, record records.Sandbox) error {
	if live, err := e.hasProcesses(ctx, record); !live {
		return err
	}
	if _, err := e.planEgress(ctx, record); err != nil {
		return err
	}
	_, err := e.checkConfinement(ctx, record)
	return err
}

// ApplyEgress puts a sandbox's rules in force, if its container has processes. If that fails, the old ones must not
// stay. So the sandbox is dismissed, and [Engine.KeepGateway] admits it when it can.
func (e *Engine) ApplyEgress(ctx context.Context, record records.Sandbox) error {
	if live, err := e.hasProcesses(ctx, record); !live {
		return err
	}
	err := e.admit(ctx, record)
	if err != nil {
		e.trySaveConnections(ctx, record)
		for _, gateway := range e.Gateways.Connected() {
			_, dismissErr := runtimes.CallGateway(ctx, gateway, gatewayapi.Dismiss, gatewayapi.Dismissal{SandboxID: record.ID})
			err = errors.Join(err, dismissErr)
		}
	}
	return err
}

func (e *Engine) hasProcesses(ctx context.Context, record records.Sandbox) (bool, error) {
	state, err := e.containerState(ctx, record.Current.Container)
	return state == sandbox.Running || state == sandbox.Paused, err
}
