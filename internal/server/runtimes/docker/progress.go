package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/docker/docker/pkg/jsonmessage"

	"github.com/respawn/respawn/internal/pace"
)

var errNoProgress = errors.New("the Docker engine did not answer with any progress")

// followProgress starts a pull or a build and visits its messages. It fails once limit passes with no progress.
func followProgress(
	ctx context.Context, limit time.Duration,
	start func(context.Context) (io.ReadCloser, error), visit func(jsonmessage.JSONMessage),
) error {
	ctx, watchdog := pace.Watch(ctx, limit, fmt.Errorf("%w for %s", errNoProgress, limit))
	defer watchdog.Stop()
	body, err := awaitCall(ctx, start)
	if err != nil {
		return err
	}
	defer body.Close()
	latest := map[string]layerState{}
	decoder := json.NewDecoder(body)
	for {
		var message jsonmessage.JSONMessage
		err := decoder.Decode(&message)
		switch {
		case err != nil && ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case message.Error != nil:
			return message.Error
		}
		// An engine may repeat the state of a download that stands still.
		state := layerStateOf(message)
		if message.ID == "" || state != latest[message.ID] {
			watchdog.Moved()
		}
		latest[message.ID] = state
		visit(message)
	}
}

// layerState is how far the pull of one layer has come.
type layerState struct {
	status string
	bytes  int64
}

func layerStateOf(message jsonmessage.JSONMessage) layerState {
	state := layerState{status: message.Status}
	if message.Progress != nil {
		state.bytes = message.Progress.Current
	}
	return state
}
