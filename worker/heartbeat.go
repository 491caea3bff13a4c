package worker

import (
	"context"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"

	"github.com/respawn/respawn/internal/server/dispatch"
	"github.com/respawn/respawn/internal/server/wire"
)

// heartbeatInterval is short, since a cancellation comes in the answer to a heartbeat. A distant
// Temporal may bill each call, so it gets fewer.
func (w *worker) heartbeatInterval() time.Duration {
	if dispatch.IsLoopback(w.Temporal.HostPort) {
		return time.Second
	}
	return 4 * time.Second
}

// awaitHeartbeats gives Temporal as long to answer a heartbeat as it gives a step to send one. The
// SDK allows only the interval between two, and ends the step at the first answer that is late.
func awaitHeartbeats(
	ctx context.Context, method string, in, out any,
	conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	if method != workflowservice.WorkflowService_RecordActivityTaskHeartbeat_FullMethodName {
		return invoke(ctx, method, in, out, conn, opts...)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wire.HeartbeatTimeout)
	defer cancel()
	return invoke(ctx, method, in, out, conn, opts...)
}
