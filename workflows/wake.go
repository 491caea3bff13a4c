package workflows

import (
	"fmt"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/internal/server/wire"
	"github.com/respawn/respawn/sandbox"
)

// maxWakes bounds the resumes for one request, in case the sandbox keeps going down.
const maxWakes = 5

// resumingIfNeeded loads the request's conversation and runs steps on it. Whenever one finds the
// sandbox not running, it has the entity resume the sandbox, and starts again from the load.
func (o *operation) resumingIfNeeded(sequence ...stepFunc) error {
	sequence = slices.Concat([]stepFunc{o.load, o.needConversation, o.refuseArchived}, sequence)
	for wake := 1; ; wake++ {
		err := inOrder(sequence...)
		if !needsResume(err) || wake > maxWakes {
			return err
		}
		if err := o.wakeSandbox(fmt.Sprintf("%s+wake%d", o.in.ID, wake)); err != nil {
			return err
		}
	}
}

func needsResume(err error) bool {
	code := sandbox.CodeOf(err)
	return code == guestapi.CodeNotReady || code == codeHostLost
}

// wakeSandbox waits for a resume with an id, and passes on what that has to say.
func (o *operation) wakeSandbox(resumeID string) error {
	answer, err := o.askEntity(wire.Ask{For: wire.Wake, Resume: resumeID})
	if err != nil {
		return err
	}
	if answer.Failure != nil {
		return answer.Failure
	}
	if answer.Result.Seeded {
		o.outcome.Seeded = true
	}
	for _, notice := range answer.Result.Notices {
		// A resume reports the memory of the conversation used last, which may not be this one.
		if !strings.HasPrefix(notice, bootstrapNotice) {
			o.tellUser(notice)
		}
	}
	return nil
}

// needRunning returns an error that calls for a resume, unless the sandbox runs or is in error.
func (o *operation) needRunning() error {
	if err := o.refuseErrored(); err != nil {
		return err
	}
	// A turn on a swap that never ended would be lost when that is taken back, so the resume takes it back first.
	if o.record.State != sandbox.Running || o.loaded.HostLost || o.record.IsSwapping() {
		return steps.ErrNotRunning
	}
	return nil
}
