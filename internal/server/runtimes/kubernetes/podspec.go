package kubernetes

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

// containerName is that of a pod's own container, which is its first. A template may add others.
const containerName = "sandbox"

// isChartPod reports whether a pod is the gateway or the canary.
func isChartPod(pod *corev1.Pod) bool {
	purpose := role(pod.Labels[labelRole])
	return purpose == roleGateway || purpose == roleCanary
}

// ownContainer returns the name of the container that has the guest program.
func ownContainer(pod *corev1.Pod) string {
	if isChartPod(pod) {
		return pod.Labels[labelRole]
	}
	return containerName
}

// These are paths in a pod.
const (
	stateDir   = "/respawn/state"
	exportsDir = "/respawn/exports"
	// guestSentFile is made once all of the guest program has arrived.
	guestSentFile = guestapi.PodGuestDir + "/sent"
)

// awaitGuestScript is a pod's first process until a worker has sent the guest program, which then takes its place. An
// init container could bring the program, but would need an image of ours and would double the time to start.
const awaitGuestScript = `trap exit TERM
until [ -e ` + guestSentFile + ` ]; do sleep 0.02 2>/dev/null; done
exec ` + guestapi.PodGuest + ` pod "$@"`

// graceSeconds is enough for the first process to end the others.
const graceSeconds = 5

// defaultAnnotations keep Karpenter from ending turns to pack nodes more tightly. The cluster autoscaler leaves pods
// with no controller alone anyway.
var defaultAnnotations = labels.Set{"karpenter.sh/do-not-disrupt": "true"}

// newPod returns the template with what every pod of respawn's has. It runs a script as the image's user.
func (r *Runtime) newPod(name string, purpose role, network, image, script string, args ...string) *corev1.Pod {
	template := r.template.DeepCopy()
	own := labels.Set{labelInstallation: r.Installation, labelRole: string(purpose), labelNetwork: network}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Labels:      labels.Merge(template.Labels, own),
			Annotations: labels.Merge(defaultAnnotations, template.Annotations),
		},
		Spec: template.Spec,
	}
	delete(pod.Labels, labelGateway)
	spec := &pod.Spec
	spec.RestartPolicy = corev1.RestartPolicyNever
	spec.AutomountServiceAccountToken = new(false)
	spec.EnableServiceLinks = new(false)
	spec.TerminationGracePeriodSeconds = new(int64(graceSeconds))
	spec.NodeSelector = labels.Merge(spec.NodeSelector, labels.Set{corev1.LabelArchStable: r.arch()})
	// A pod that is not ready though its containers are is then one whose node is silent.
	spec.ReadinessGates = nil
	// By default Kubernetes deletes the pods of such a node after five minutes, whatever the host's timeout. It must still
	// do so in the end, since nothing else shows that a pod which was unready already has lost its node.
	for _, taint := range []string{corev1.TaintNodeUnreachable, corev1.TaintNodeNotReady} {
		spec.Tolerations = append(spec.Tolerations, corev1.Toleration{
			Key:               taint,
			Operator:          corev1.TolerationOpExists,
			Effect:            corev1.TaintEffectNoExecute,
			TolerationSeconds: new(int64((r.NodeTimeout + time.Minute).Seconds())),
		})
	}

	container := putOwnContainerFirst(spec)
	container.Image = image
	// As on Docker, a node keeps the image that it has. Kubernetes would pull the tag latest for every pod.
	container.ImagePullPolicy = cmp.Or(container.ImagePullPolicy, corev1.PullIfNotPresent)
	container.Command = literally(append([]string{"/bin/sh", "-c", script, "sh"}, args...))
	container.Args = nil
	container.WorkingDir = "/"
	container.TerminationMessagePath = corev1.TerminationMessagePathDefault
	confine(pod)
	return pod
}

func putOwnContainerFirst(spec *corev1.PodSpec) *corev1.Container {
	own := corev1.Container{Name: containerName}
	if i := slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return c.Name == containerName }); i >= 0 {
		own = spec.Containers[i]
		spec.Containers = slices.Delete(spec.Containers, i, i+1)
	}
	spec.Containers = slices.Insert(spec.Containers, 0, own)
	return &spec.Containers[0]
}

// literally keeps Kubernetes from expanding variables in a command.
func literally(command []string) []string {
	for i, arg := range command {
		command[i] = strings.ReplaceAll(arg, "$", "$$")
	}
	return command
}

// allowOnNodesWith lets a pod be sent to nodes that have some taints.
func allowOnNodesWith(pod *corev1.Pod, taints ...string) {
	for _, taint := range taints {
		toleration := corev1.Toleration{Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
	}
}

// confine sets what Pod Security's level restricted asks for but the user, unless the template has set it.
func confine(pod *corev1.Pod) {
	shared := cmp.Or(pod.Spec.SecurityContext, &corev1.PodSecurityContext{})
	defaultProfile := &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	shared.SeccompProfile = cmp.Or(shared.SeccompProfile, defaultProfile)
	pod.Spec.SecurityContext = shared

	own := cmp.Or(pod.Spec.Containers[0].SecurityContext, &corev1.SecurityContext{})
	own.AllowPrivilegeEscalation = cmp.Or(own.AllowPrivilegeEscalation, new(false))
	own.Capabilities = cmp.Or(own.Capabilities, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}})
	pod.Spec.Containers[0].SecurityContext = own
}

// rootCapabilities are what the guest needs to restore files, and what a package manager needs.
var rootCapabilities = []corev1.Capability{"CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID"}

func runAs(pod *corev1.Pod, user account) {
	own := pod.Spec.Containers[0].SecurityContext
	if user.uid == 0 {
		own.Capabilities.Add = append(own.Capabilities.Add, rootCapabilities...)
		return
	}
	own.RunAsNonRoot = new(true)
	own.RunAsUser = &user.uid
	own.RunAsGroup = &user.gid
	// A new volume is root's. With the default policy, each start would also widen the modes of its files.
	shared := pod.Spec.SecurityContext
	group := cmp.Or(user.gid, user.uid) // OpenShift gives users the group 0, and refuses that for a volume.
	shared.FSGroup = cmp.Or(shared.FSGroup, &group)
	shared.FSGroupChangePolicy = new(corev1.FSGroupChangeOnRootMismatch)
}

// guestPod returns a pod that waits for the guest program.
func (r *Runtime) guestPod(name string, purpose role, network string, image imageID, flags ...string) *corev1.Pod {
	args := append([]string{string(guestapi.PodInit)}, flags...)
	pod := r.newPod(name, purpose, network, image.reference, awaitGuestScript, args...)
	runAs(pod, image.user)
	mount(pod, "guest", guestapi.PodGuestDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	return pod
}

// helperMemory is the limit of a pod that neither its spec nor the template gives one, since a quota may demand that.
const helperMemory = 2 << 30

// sandboxPod returns the pod of a sandbox or a helper.
func (r *Runtime) sandboxPod(c runtimes.Container, image imageID) *corev1.Pod {
	purpose := roleSandbox
	if c.IsHelper {
		purpose = roleHelper
	}
	pod := r.guestPod(c.Name, purpose, cmp.Or(c.Network, sandbox.NetworkDefault), image, guestFlags(c.Workspace)...)
	pod.Labels[labelSandbox] = c.SandboxID
	pod.Annotations[annotationLimits] = describeLimits(c.Limits)
	setResources(pod, c.Limits.CPUs, cmp.Or(c.Limits.Memory, r.templateMemory(), helperMemory))
	if c.IsHelper {
		// It must reach claims that are bound to a node which has been drained.
		allowOnNodesWith(pod, corev1.TaintNodeUnschedulable)
	}

	inMemory := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}
	mount(pod, workspaceVolume, sandbox.WorkspaceDir, fromClaim(c.Workspace))
	mount(pod, "state", stateDir, fromClaim(c.State))
	mount(pod, "exports", exportsDir, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	mount(pod, "run", guestapi.PodRunDir, inMemory)
	// Browsers need far more there than the 64 MiB that a pod has by default.
	mount(pod, "shm", "/dev/shm", inMemory)
	return pod
}

func guestFlags(workspaceClaim string) []string {
	return []string{
		"--workspace", sandbox.WorkspaceDir,
		"--state", stateDir,
		"--exports", exportsDir,
		"--run", guestapi.PodRunDir,
		"--socket", guestapi.PodSocket,
		"--marker", workspaceClaim,
	}
}

// volumePrefix keeps the names of a pod's own volumes apart from those of the template's.
const (
	volumePrefix    = "respawn-"
	workspaceVolume = "workspace"
)

func mount(pod *corev1.Pod, name, path string, source corev1.VolumeSource) {
	name = volumePrefix + name
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	own := &pod.Spec.Containers[0]
	own.VolumeMounts = append(own.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: path})
}

func fromClaim(name string) corev1.VolumeSource {
	return corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}
}

// claimsOf lists a pod's own claims, the workspace first. A template may mount others, which pods share.
func claimsOf(pod *corev1.Pod) []string {
	var claims []string
	for _, volume := range pod.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil && strings.HasPrefix(volume.Name, volumePrefix) {
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return claims
}
