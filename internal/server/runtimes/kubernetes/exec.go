package kubernetes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/httpstream"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/util/exec"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/pace"
	"github.com/respawn/respawn/internal/server/runtimes"
)

// silenceLimit is how long a stream may carry nothing, not even a heartbeat. It is shorter than the time that the
// engine gives a guest to answer, so that a dead node is not taken for a stalled guest.
const silenceLimit = 6 * guestapi.PodHeartbeatInterval

var (
	errSilent     = errors.New("the stream is silent")
	errNotRunning = errors.New("the sandbox's pod is not running")
)

// execution is a command that runs in a pod.
type execution struct {
	command []string
	// stdin may be nil.
	stdin  io.Reader
	stdout io.Writer
	// onAlive, if set, is called once the command is known to run.
	onAlive func()
}

// exec runs a command to its end. A stream that was cut may look like a success.
func (r *Runtime) exec(ctx context.Context, pod *corev1.Pod, e execution) error {
	executor, err := r.newExecutor(pod, e)
	if err != nil {
		return err
	}
	streamCtx, watchdog := pace.Watch(ctx, silenceLimit, errSilent)
	defer watchdog.Stop()
	stderr := &shortOutput{onFirstWrite: e.onAlive}
	streams := remotecommand.StreamOptions{
		Stdin:  e.stdin,
		Stdout: io.MultiWriter(watchdog, e.stdout),
		Stderr: io.MultiWriter(watchdog, stderr),
	}
	if upload, isUpload := e.stdin.(*bytes.Reader); isUpload {
		// A shell sends no heartbeat, so the bytes that it takes stand in for one.
		streams.Stdin = io.TeeReader(upload, watchdog)
	}
	err = executor.StreamWithContext(streamCtx, streams)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(context.Cause(streamCtx), errSilent):
		return r.errNodeSilent(pod)
	}
	return r.explainExec(ctx, pod, err, stderr.String())
}

// newExecutor tries a WebSocket first, as kubectl does, since proxies seldom pass SPDY.
func (r *Runtime) newExecutor(pod *corev1.Pod, e execution) (remotecommand.Executor, error) {
	options := &corev1.PodExecOptions{
		Container: ownContainer(pod), Command: e.command, Stdin: e.stdin != nil, Stdout: true, Stderr: true,
	}
	request := r.core.RESTClient().Post().Timeout(0).Namespace(r.Namespace).Resource("pods").Name(pod.Name)
	address := request.SubResource("exec").VersionedParams(options, scheme.ParameterCodec).URL()
	webSocket, err := remotecommand.NewWebSocketExecutor(r.config, http.MethodGet, address.String())
	if err != nil {
		return nil, err
	}
	spdy, err := remotecommand.NewSPDYExecutor(r.config, http.MethodPost, address)
	if err != nil {
		return nil, err
	}
	return remotecommand.NewFallbackExecutor(webSocket, spdy, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	})
}

// explainExec tells a fault of the pod's from one on the way to it. What the kubelet says arrives only as text.
func (r *Runtime) explainExec(ctx context.Context, pod *corev1.Pod, err error, stderr string) error {
	if exit, ok := errors.AsType[exec.CodeExitError](err); ok {
		return fmt.Errorf("a command in the pod ended with code %d: %s", exit.Code, stderr)
	}
	current, findErr := r.getPod(ctx, pod.Name)
	isGone := r.stateOf(current) == runtimes.Absent || current.UID != pod.UID
	switch {
	case findErr != nil:
		return findErr
	case isGone && isChartPod(pod):
		return fmt.Errorf("the %s's pod %s has ended", pod.Labels[labelRole], pod.Name)
	case isGone:
		return errNotRunning
	case apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || isDeniedByAdmission(err):
		return r.explain(ctx, err)
	case strings.Contains(err.Error(), "OCI runtime exec failed"):
		return fmt.Errorf("the pod cannot run a command: %w", err)
	}
	return runtimes.Outagef("the pod cannot be reached on node %s: %v", pod.Spec.NodeName, err)
}

// isDeniedByAdmission goes by the message, since a webhook chooses the code of its denial.
func isDeniedByAdmission(err error) bool {
	return apierrors.IsInvalid(err) || strings.Contains(err.Error(), "denied the request")
}

// maxShortOutput bounds what is kept of a command's output, which the sandbox controls.
const maxShortOutput = 500

// shortOutput keeps the start of a command's output, without the heartbeats.
type shortOutput struct {
	// onFirstWrite may be nil.
	onFirstWrite func()

	mu   sync.Mutex
	text []byte
}

func (o *shortOutput) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.onFirstWrite != nil {
		o.onFirstWrite()
		o.onFirstWrite = nil
	}
	text := bytes.ReplaceAll(p, []byte(guestapi.PodHeartbeat), nil)
	o.text = append(o.text, text[:min(len(text), maxShortOutput-len(o.text))]...)
	return len(p), nil
}

func (o *shortOutput) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return strings.TrimSpace(string(o.text))
}

// commandTimeout is far longer than any command takes that ends. Heartbeats alone must not keep a worker waiting.
const commandTimeout = time.Minute

// ask runs a command that ends, and returns what it printed.
func (r *Runtime) ask(ctx context.Context, pod *corev1.Pod, stdin io.Reader, command ...string) (string, error) {
	if stdin == nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, commandTimeout)
		defer cancel()
	}
	output := &shortOutput{}
	if err := r.exec(ctx, pod, execution{command: command, stdin: stdin, stdout: output}); err != nil {
		return "", err
	}
	if output.String() == "" {
		return "", runtimes.Outagef("the stream to the pod on node %s was cut", pod.Spec.NodeName)
	}
	return output.String(), nil
}
