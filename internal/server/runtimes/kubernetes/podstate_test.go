package kubernetes

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAPodIsLostOnlyOnceItsNodeHasOwedWordOfItForTheTimeout(t *testing.T) {
	t.Parallel()
	ago := func(d time.Duration) metav1.Time { return metav1.NewTime(time.Now().Add(-d)) }
	notReady := func(since time.Duration, containers corev1.ConditionStatus) func(*corev1.Pod) {
		return func(pod *corev1.Pod) {
			pod.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: ago(since)},
				{Type: corev1.ContainersReady, Status: containers},
			}
		}
	}
	cases := map[string]struct {
		change func(*corev1.Pod)
		isLost bool
	}{
		"healthy":                       {func(*corev1.Pod) {}, false},
		"unreachable for long":          {notReady(time.Hour, corev1.ConditionTrue), true},
		"unreachable lately":            {notReady(time.Minute, corev1.ConditionTrue), false},
		"with a sidecar that is unwell": {notReady(time.Hour, corev1.ConditionFalse), false},
		"never seen by its kubelet":     {func(pod *corev1.Pod) { pod.Status.StartTime = nil }, true},
		"on no node":                    {func(pod *corev1.Pod) { pod.Status.StartTime, pod.Spec.NodeName = nil, "" }, false},
		"deleted long ago":              {func(pod *corev1.Pod) { pod.DeletionTimestamp = new(ago(time.Hour)) }, true},
		"ended, and held by a finalizer": {func(pod *corev1.Pod) {
			pod.DeletionTimestamp = new(ago(time.Hour))
			pod.Status.Phase = corev1.PodFailed
		}, false},
	}
	r := &Runtime{Options: Options{NodeTimeout: 10 * time.Minute}}
	for name, c := range cases {
		pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node"}}
		pod.CreationTimestamp = ago(2 * time.Hour)
		pod.Status.StartTime = &pod.CreationTimestamp
		c.change(pod)
		require.Equal(t, c.isLost, r.isLost(pod), name)

		r.contact.countStream(pod.UID, 1)
		require.False(t, r.isLost(pod), "%s, but heard from", name)
		r.contact.countStream(pod.UID, -1)
		justBack := &Runtime{Options: r.Options}
		justBack.contact.noteAway()
		require.False(t, justBack.isLost(pod), "%s, just after an outage of the API", name)
	}
}

func TestAnImageIsPinnedOnlyToADigestOfItsOwnRepository(t *testing.T) {
	t.Parallel()
	digest := "sha256:" + strings.Repeat("a", 64)
	const image = "registry.invalid/team/app:1"
	for reported, want := range map[string]string{
		"registry.invalid/team/app@" + digest:                   "registry.invalid/team/app@" + digest,
		"docker-pullable://registry.invalid/team/app@" + digest: "registry.invalid/team/app@" + digest,
		"registry.invalid/import@" + digest:                     image,
		digest:                                                  image,
		"":                                                      image,
	} {
		require.Equal(t, want, pin(image, reported), reported)
	}
}
