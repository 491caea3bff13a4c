package kubernetes

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	goyaml "go.yaml.in/yaml/v2"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/respawn/respawn/sandbox"
)

// readTemplate returns an empty pod for the path "".
func readTemplate(path string) (*corev1.Pod, error) {
	template := &corev1.Pod{}
	if path == "" {
		return template, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, sandbox.CodeInvalid.Errorf("--pod-template: %v", err)
	}
	if err := yaml.UnmarshalStrict(text, template); err != nil {
		return nil, sandbox.CodeInvalid.Errorf(
			"%s is not a Pod manifest, with fields such as nodeSelector under spec: %v", path, innermost(err))
	}
	// Either would silently leave out what the operator relies on, such as a runtime class.
	if documents := countDocuments(text); documents != 1 {
		return nil, sandbox.CodeInvalid.Errorf("%s must be one Pod manifest, and has %d documents", path, documents)
	}
	if err := checkTemplate(template); err != nil {
		return nil, sandbox.CodeInvalid.Errorf("%s: %v", path, err)
	}
	return template, nil
}

// countDocuments counts those that are not empty, up to the first that is not YAML.
func countDocuments(text []byte) (count int) {
	decoder := goyaml.NewDecoder(bytes.NewReader(text))
	for {
		var fields goyaml.MapSlice
		if decoder.Decode(&fields) != nil {
			return count
		}
		if len(fields) > 0 {
			count++
		}
	}
}

// innermost leaves out the YAML library's account of its way through JSON.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func checkTemplate(template *corev1.Pod) error {
	spec := template.Spec
	switch {
	case template.Kind != "" && template.Kind != "Pod":
		return fmt.Errorf("its kind is %.60q, and must be Pod", template.Kind)
	case spec.HostPID || isSet(spec.ShareProcessNamespace):
		return errors.New("a sandbox cannot share its processes, since a pause or a restart acts on all that it sees")
	case spec.HostNetwork:
		return errors.New("a sandbox cannot have hostNetwork, to which no NetworkPolicy applies")
	case isSet(spec.AutomountServiceAccountToken):
		return errors.New("a sandbox gets no service account's token, so automountServiceAccountToken cannot be true")
	}
	if hasGuard(&spec) {
		return fmt.Errorf("the init container %s is respawn's own; give yours another name", guardName)
	}
	for _, container := range spec.Containers {
		if container.Name != containerName && container.Image == "" {
			return fmt.Errorf("the container %.60q has no image; the sandbox's own is named %s", container.Name, containerName)
		}
	}
	return nil
}

func isSet(flag *bool) bool { return flag != nil && *flag }
