package kubernetes

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/respawn/respawn/internal/server/runtimes"
	"github.com/respawn/respawn/sandbox"
)

func describeLimits(limits runtimes.Limits) string {
	return fmt.Sprintf("cpus=%g memory=%d disk=%d", limits.CPUs, limits.Memory, limits.Disk)
}

// defaultRequests are far below the limits, since a sandbox mostly waits for a model. With none, Kubernetes would
// reserve the whole limit.
var defaultRequests = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("50m"),
	corev1.ResourceMemory: resource.MustParse("256Mi"),
}

// setResources keeps the template's requests, as far as the limits allow, and its limit on CPUs if cpus is 0.
func setResources(pod *corev1.Pod, cpus float64, memory sandbox.Size) {
	resources := &pod.Spec.Containers[0].Resources
	if resources.Limits == nil {
		resources.Limits = corev1.ResourceList{}
	}
	resources.Limits[corev1.ResourceMemory] = bytesQuantity(memory)
	if cpus != 0 {
		resources.Limits[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(cpus*1000), resource.DecimalSI)
	}
	if resources.Requests == nil {
		resources.Requests = corev1.ResourceList{}
	}
	for name, request := range defaultRequests {
		if given, isGiven := resources.Requests[name]; isGiven {
			request = given
		}
		if limit, isLimited := resources.Limits[name]; isLimited && limit.Cmp(request) < 0 {
			request = limit
		}
		resources.Requests[name] = request
	}
}

// templateMemory returns the template's limit on memory, or 0.
func (r *Runtime) templateMemory() sandbox.Size {
	own := putOwnContainerFirst(r.template.Spec.DeepCopy())
	return sandbox.Size(own.Resources.Limits.Memory().Value())
}

func bytesQuantity(size sandbox.Size) resource.Quantity {
	return *resource.NewQuantity(int64(size), resource.BinarySI)
}
