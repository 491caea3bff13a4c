package openhands

import (
	"context"
	"slices"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// SandboxStatus is a sandbox's state in OpenHands' words.
type SandboxStatus string

const (
	statusStarting SandboxStatus = "STARTING"
	statusRunning  SandboxStatus = "RUNNING"
	statusPaused   SandboxStatus = "PAUSED"
	statusError    SandboxStatus = "ERROR"
	statusMissing  SandboxStatus = "MISSING"
)

// startingOperations are those that end with a sandbox running.
var startingOperations = []wire.Op{
	wire.Create, wire.Fork, wire.Resume, wire.Restart, wire.Reset, wire.Restore, wire.Rewind, wire.Adopt,
}

// StatusOf calls every sandbox that can resume paused. To OpenHands, one that is missing is gone for good.
func StatusOf(box sandbox.Sandbox) SandboxStatus {
	if box.Operation != nil && slices.Contains(startingOperations, wire.Op(box.Operation.Name)) {
		return statusStarting
	}
	switch box.State {
	case "":
		return statusStarting
	case sandbox.Running:
		return statusRunning
	case sandbox.Paused, sandbox.Stopped, sandbox.Recycled:
		return statusPaused
	case sandbox.Errored:
		return statusError
	default:
		return statusMissing
	}
}

type sandboxInfo struct {
	sandbox.Sandbox
	Status SandboxStatus `json:"status"`
}

func infoOf(box sandbox.Sandbox) sandboxInfo { return sandboxInfo{Sandbox: box, Status: StatusOf(box)} }

type sandboxIDsInput struct {
	IDs []string `query:"id,explode" maxItems:"100"`
}

func (r routes) sandboxesByID(ctx context.Context, in *sandboxIDsInput) ([]*sandboxInfo, error) {
	if len(in.IDs) == 0 {
		return nil, sandbox.CodeInvalid.Errorf("name sandboxes with ?id=, or list them with %s/sandboxes/search", api.Prefix)
	}
	return readEach(ctx, in.IDs, func(ctx context.Context, id string) (sandboxInfo, error) {
		box, err := r.service.Status(ctx, id)
		return infoOf(box), err
	})
}

func (r routes) searchSandboxes(ctx context.Context, in *pageInput) (page[sandboxInfo], error) {
	all, err := r.service.Records(ctx)
	if err != nil {
		return page[sandboxInfo]{}, err
	}
	onPage := cutPage(all, in, func(record records.Sandbox) string { return newestFirst(record.CreatedAt, record.ID) })
	views, err := r.service.Views(ctx, onPage.Items)
	found := page[sandboxInfo]{Items: []sandboxInfo{}, NextPageID: onPage.NextPageID}
	for _, view := range views {
		found.Items = append(found.Items, infoOf(view))
	}
	return found, err
}
