package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// This file gets the guest program into a pod, and runs its commands there.

// receiveGuestScript leaves alone a program that is whole, which may be running. It reads all of its input in any case,
// since a command that ends sooner breaks the stream, and its answer is then lost.
const receiveGuestScript = `[ -e ` + guestSentFile + ` ] || { cat >"$0" && chmod 755 "$0"; }
status=$?
cat >/dev/null
[ $status = 0 ] && echo ` + guestapi.PodDone

func (r *Runtime) sendGuest(ctx context.Context, pod *corev1.Pod) error {
	path, err := r.FindGuest(ctx)
	if err != nil {
		return err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	_, err = r.ask(ctx, pod, bytes.NewReader(program), "/bin/sh", "-c", receiveGuestScript, guestapi.PodGuest)
	return err
}

// commandScript also marks the guest program as whole. The script that receives it cannot, since to that a stream which
// was cut looks like the end of the file.
const commandScript = `[ -e ` + guestSentFile + ` ] || : >` + guestSentFile + `; exec "$@"`

// podCommand returns the command line for one of the guest program's commands in a pod.
func podCommand(pod *corev1.Pod, command guestapi.PodCommand, args ...string) []string {
	program := guestapi.PodGuest
	if isChartPod(pod) {
		program = guestapi.ImageGuest
	}
	return append([]string{program, "pod", string(command)}, args...)
}

// askGuestProgram runs one of the guest program's commands that end, and returns its answer.
func (r *Runtime) askGuestProgram(
	ctx context.Context, pod *corev1.Pod, command guestapi.PodCommand, args ...string,
) (string, error) {
	line := podCommand(pod, command, args...)
	if !hasGuestProgram(pod) {
		line = append([]string{"/bin/sh", "-c", commandScript, "sh"}, line...)
	}
	return r.ask(ctx, pod, nil, line...)
}

// tell has a pod's first process start, halt, pause or thaw the others.
func (r *Runtime) tell(ctx context.Context, pod *corev1.Pod, command guestapi.PodCommand) error {
	_, err := r.askGuestProgram(ctx, pod, command)
	return err
}

// isolationWait is how long a policy gets to take hold on a pod with no guard.
const isolationWait = 5 * time.Second

func (r *Runtime) isIsolated(ctx context.Context, pod *corev1.Pod) (bool, error) {
	answer, err := r.askGuestProgram(ctx, pod, guestapi.PodAwaitIsolation, isolationWait.String())
	return answer == guestapi.PodDone, err
}

// Dial implements [runtimes.Runtime].
func (r *Runtime) Dial(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	pod, err := r.findPod(ctx, name)
	if r.stateOf(pod) != sandbox.Running {
		return nil, cmp.Or(err, errNotRunning)
	}
	return r.openStream(ctx, pod, guestapi.PodDial)
}

// DialHelper implements [runtimes.Runtime].
func (r *Runtime) DialHelper(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	pod, err := r.findPod(ctx, name)
	state := r.stateOf(pod)
	if state == runtimes.Absent || state == sandbox.Running || !hasGuestProgram(pod) {
		return nil, cmp.Or(err, runtimes.ErrNotHalted)
	}
	return r.openStream(ctx, pod, guestapi.PodHelper, guestFlags(claimsOf(pod)[0])...)
}

// stream is the standard input and output of a command in a pod.
type stream struct {
	*io.PipeReader
	*io.PipeWriter
	hangUp context.CancelFunc
}

func (s stream) Close() error {
	s.hangUp()
	return errors.Join(s.PipeWriter.Close(), s.PipeReader.Close())
}

// openStream returns once the command's first heartbeat has come, since the API accepts a stream before it has reached
// the node.
func (r *Runtime) openStream(
	ctx context.Context, pod *corev1.Pod, command guestapi.PodCommand, flags ...string,
) (io.ReadWriteCloser, error) {
	stdin, toCommand := io.Pipe()
	fromCommand, stdout := io.Pipe()
	streamCtx, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	opened := stream{PipeReader: fromCommand, PipeWriter: toCommand, hangUp: hangUp}

	alive := make(chan struct{})
	ended := make(chan error, 1)
	go func() {
		defer hangUp()
		err := r.exec(streamCtx, pod, execution{
			command: podCommand(pod, command, flags...),
			stdin:   stdin,
			stdout:  stdout,
			onAlive: func() { close(alive) },
		})
		_ = stdin.CloseWithError(err)
		_ = stdout.CloseWithError(err)
		ended <- cmp.Or(err, io.ErrUnexpectedEOF)
	}()
	select {
	case <-alive:
		r.contact.countStream(pod.UID, 1)
		context.AfterFunc(streamCtx, func() { r.contact.countStream(pod.UID, -1) })
		return opened, nil
	case err := <-ended:
		return nil, errors.Join(err, opened.Close())
	case <-ctx.Done():
		return nil, errors.Join(context.Cause(ctx), opened.Close())
	}
}
