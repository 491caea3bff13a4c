package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/distribution/reference"
	"golang.org/x/sync/semaphore"

	"github.com/respawn/respawn/sandbox"
)

// account is a user in an image.
type account struct{ uid, gid int64 }

// imageID is all that a pod must know of an image. Its text is what [Runtime.Prepare] returns, and records store.
type imageID struct {
	reference string
	user      account
}

const imageIDFormat = "%s as %d:%d"

func (id imageID) String() string {
	return fmt.Sprintf(imageIDFormat, id.reference, id.user.uid, id.user.gid)
}

func parseImageID(text string) (imageID, error) {
	var id imageID
	if _, err := fmt.Sscanf(text, imageIDFormat, &id.reference, &id.user.uid, &id.user.gid); err != nil {
		return id, sandbox.CodeFailed.Errorf("the image %q is not one that was prepared on Kubernetes", text)
	}
	return id, nil
}

// imageFacts are what a probe has found out.
type imageFacts struct {
	id imageID
	// digest stands for the image's content.
	digest string
}

// probedImage has what is known of one image's name.
type probedImage struct {
	// lock guards the rest. It is a semaphore, so that a wait for it ends with its context.
	lock     *semaphore.Weighted
	facts    imageFacts
	probedAt time.Time
}

// reprobeAfter is how long a name is taken to stand for the same image.
const reprobeAfter = time.Hour

// Prepare implements [runtimes.Runtime].
func (r *Runtime) Prepare(ctx context.Context, image string, _ func(string)) (string, error) {
	facts, err := r.factsOf(ctx, image)
	if err != nil {
		return "", err
	}
	return facts.id.String(), nil
}

// DescribeImage implements [runtimes.Runtime].
func (r *Runtime) DescribeImage(ctx context.Context, image string) (string, error) {
	facts, err := r.factsOf(ctx, image)
	return fmt.Sprintf("a pod of %s for %s as %d", facts.digest, r.arch(), facts.id.user.uid), err
}

func (r *Runtime) factsOf(ctx context.Context, image string) (imageFacts, error) {
	image = cmp.Or(image, r.DefaultImage)
	if image == "" {
		return imageFacts{}, errors.ErrUnsupported
	}
	stored, _ := r.probedImages.LoadOrStore(image, &probedImage{lock: semaphore.NewWeighted(1)})
	known, _ := stored.(*probedImage)
	if err := known.lock.Acquire(ctx, 1); err != nil {
		return imageFacts{}, err
	}
	defer known.lock.Release(1)
	if time.Since(known.probedAt) < reprobeAfter {
		return known.facts, nil
	}
	facts, err := r.probeImage(ctx, image)
	if err != nil {
		return imageFacts{}, finalIfRefused(err)
	}
	known.facts = facts
	known.probedAt = time.Now()
	return facts, nil
}

// pin returns a name under which every node has the same image as the one that reported an id. An image that was loaded
// onto the nodes, and not pulled, has no such name and keeps its own.
func pin(image, reportedID string) string {
	wanted, wantedErr := reference.ParseNormalizedNamed(image)
	reported, reportedErr := reference.ParseNormalizedNamed(strings.TrimPrefix(reportedID, "docker-pullable://"))
	if wantedErr != nil || reportedErr != nil || reported.Name() != wanted.Name() {
		return image
	}
	return reported.String()
}
