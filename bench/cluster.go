package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/respawn/respawn/internal/dev/testenv"
	"github.com/respawn/respawn/internal/pace"
)

// These scripts make and delete what a user would have in the place of a sandbox.
const (
	makePlainPod = `kubectl create --filename plain.json
		kubectl wait --for=jsonpath='{.status.phase}'=Running --timeout=2m pod/plain
		kubectl cp small plain:/workspace/project
		kubectl exec plain -- sh -c true`
	deletePlainPod = "kubectl delete --filename plain.json"
)

// cluster times reset and recycle-resume on Kubernetes, beside the kubectl commands that make the same pod and claims.
func cluster() {
	if os.Getenv("RESPAWN_TEST_PRIVATE_CLUSTERS") == "" {
		fmt.Println("Skipped: set RESPAWN_TEST_PRIVATE_CLUSTERS=1 to let it start a cluster of its own, as root.")
		return
	}
	private, err := testenv.StartCluster("bench", 1)
	defer func() { must(private.Try("down")) }()
	check(err)

	path := []string{testenv.Root("bin"), filepath.Dir(private.Program("kubectl")), os.Getenv("PATH")}
	env := []string{"RESPAWN_RUNTIME=kubernetes", "KUBECONFIG=" + private.Kubeconfig, "PATH=" + strings.Join(path, ":")}
	withRig(env, func(r *rig) {
		r.sh("docker save --output image.tar %s", r.image)
		must(private.Try("load", r.path("image.tar")))
		r.sh("kubectl wait --for=create --timeout=2m serviceaccount/default")
		compareWithKubectl(r)
	})
}

func compareWithKubectl(r *rig) {
	r.create("web")
	r.sh("respawn prompt web hello")
	r.awaitPods(1)
	r.writePlainManifest()
	r.sh(makePlainPod)

	reset := &trial{
		before: func(int) { r.awaitPods(2) },
		run:    r.script("respawn reset web --yes"),
	}
	replacePlain := &trial{
		before: func(int) { r.awaitPods(2) },
		run:    r.script(deletePlainPod + "; " + makePlainPod),
	}
	resume := &trial{
		before: func(int) {
			must(r.client.Recycle(context.Background(), "web"))
			r.awaitPods(1)
		},
		run: r.script("respawn resume web"),
	}
	makePlain := &trial{
		before: func(int) {
			r.sh(deletePlainPod)
			r.awaitPods(1)
		},
		run: r.script(makePlainPod),
	}
	interleave(*rounds, reset, replacePlain, resume, makePlain)

	printHeader("respawn", "Beside")
	printRow("`reset`, beside `kubectl delete`, `create`, `wait`, `cp`, `exec`", reset.times, replacePlain.times, 1.25)
	printRow("recycle-resume, beside the same", resume.times, replacePlain.times, 1.25)
	printRow("recycle-resume, beside the same without `delete`", resume.times, makePlain.times, 1.25)
}

// awaitPods waits until the cluster has nothing but a number of pods, each with two claims and their volumes. So
// no trial is slowed by the removal of what the last one left.
func (r *rig) awaitPods(pods int) {
	const objectsPerPod = 5
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	for {
		objects := strings.Fields(r.sh("kubectl get pods,persistentvolumeclaims,persistentvolumes --output name"))
		if len(objects) == pods*objectsPerPod {
			return
		}
		if pace.Sleep(ctx, 200*time.Millisecond) != nil {
			panic(fmt.Sprintf("waited for %d pods with their claims and volumes, and the cluster has %q", pods, objects))
		}
	}
}

// writePlainManifest writes plain.json, with copies of the cluster's only pod and of its claims. The copies have
// none of respawn's labels, and the pod only waits for SIGTERM.
func (r *rig) writePlainManifest() {
	pod := decode[corev1.PodList](r.sh("kubectl get pods --output json")).Items[0]
	pod.ObjectMeta = metav1.ObjectMeta{Name: "plain"}
	pod.Status = corev1.PodStatus{}
	pod.Spec.NodeName = ""
	pod.Spec.Containers[0].Command = []string{"sh", "-c", "trap exit TERM; sleep infinity & wait"}

	var objects []any
	for _, volume := range pod.Spec.Volumes {
		source := volume.PersistentVolumeClaim
		if source == nil {
			continue
		}
		claim := decode[corev1.PersistentVolumeClaim](r.sh("kubectl get pvc %s --output json", source.ClaimName))
		source.ClaimName = "plain-" + volume.Name
		claim.ObjectMeta = metav1.ObjectMeta{Name: source.ClaimName}
		claim.Status = corev1.PersistentVolumeClaimStatus{}
		claim.Spec.VolumeName = ""
		objects = append(objects, claim)
	}
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": append(objects, pod)}
	r.write("plain.json", string(must(json.Marshal(list))))
}

func decode[T any](text string) (value T) {
	check(json.Unmarshal([]byte(text), &value))
	return value
}
