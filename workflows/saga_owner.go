package workflows

import (
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// This file has the steps that run only for a user's or a trial's request or sandbox. No released history has one,
// so they need no guard.

// recordNewSandbox is [saga.recordIntent] for a saga that makes its sandbox, which from then on has its name and counts
// towards its owner's quota.
func (s *saga) recordNewSandbox() error {
	if !s.record.Owner.Restricted {
		return s.recordIntent()
	}
	quota, err := s.checkQuota()
	if err != nil {
		return err
	}
	if quota.Max == 0 {
		return s.recordIntent()
	}
	// With the lock, no other sandbox of the owner's is recorded between the count and this one.
	lock, err := s.awaitLock(wire.QuotaLockID(s.record.Owner.Name))
	if err != nil {
		return err
	}
	defer lock.release(s.record, nil)
	if _, err := s.checkQuota(); err != nil {
		return err
	}
	return s.recordIntent()
}

const labelCheckingQuota = "Checking the quota"

func (s *saga) checkQuota() (steps.Quota, error) {
	owner := s.record.Owner
	in := steps.QuotaInput{Owner: owner, SandboxID: s.record.ID}
	quota, err := get(s.local(labelCheckingQuota), steps.ReadQuota, in)
	if err == nil && quota.Max > 0 && quota.Used >= quota.Max {
		message := fmt.Sprintf(
			"the token %q has reached its limit on sandboxes, which is %d; remove one first: respawn ls", owner, quota.Max)
		// The step tells a trial that there is no use in waiting.
		return quota, &sandbox.Error{Code: sandbox.CodeCapacity, Message: message, Step: labelCheckingQuota}
	}
	return quota, err
}

func (s *saga) checkGrants() error {
	if !s.record.Owner.Restricted {
		return nil
	}
	return do(s.local("Checking the grants"), steps.CheckGrants, s.record)
}

// awaitLock is for a lock that is held only for a moment.
func (s *saga) awaitLock(id string) (*heldLock, error) {
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		lock, err := s.tryLock(id)
		if lock != nil || err != nil {
			return lock, err
		}
		if err := workflow.Sleep(s.ctx, wait); err != nil {
			return nil, wire.Cause(err)
		}
	}
}

// checkOwner is for an operation that acts on others before it loads its records, which is where the rest are checked.
func (o *operation) checkOwner() error {
	if !o.in.IsLimited() {
		return nil
	}
	state, err := get(o.local("Checking the owner"), steps.ReadEntityState, o.in.Sandbox)
	if err != nil || state.State == sandbox.Removed {
		return err
	}
	if o.in.IsForAnothers(state.MadeBy) {
		return o.decline()
	}
	if err := o.in.CheckOwner(state.Owner); err != nil {
		return err
	}
	o.foundSandbox = true
	return nil
}
