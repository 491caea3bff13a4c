package records

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/sandbox"
)

// InstallLifetime is how long new sandboxes get an install, so that packages which are not pinned are renewed.
const InstallLifetime = 7 * 24 * time.Hour

// InstallRunSuffix ends the ids of those of a sandbox's [Sandbox.SetupRuns] that ran install.sh.
const InstallRunSuffix = "-install"

// Install is the result of one run of install.sh, which sandboxes share.
type Install struct {
	// ID starts with the key that the install is cached under; see [InstallID].
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
	// Sandbox is the name of the one for which the script ran.
	Sandbox string `json:"sandbox"`
	// Owner is that sandbox's. It is part of the key, so no other owner's sandbox finds the install.
	Owner Owner `json:"owner,omitzero"`
	// Image says what the image was made of, and Inputs is the checksum of the script and its key files.
	Image  string `json:"image"`
	Inputs string `json:"inputs"`

	// Workspace has what the script wrote in the workspace, and System what it changed elsewhere and what it exported.
	Workspace checkpoint.Layer `json:"workspace,omitzero"`
	System    checkpoint.Layer `json:"system,omitzero"`
	// UnpackedBytes is the size of the files of both.
	UnpackedBytes int64 `json:"unpacked_bytes,omitempty"`
	// Unshared, if set, says why the result was not stored. Each sandbox then runs the script itself.
	Unshared string `json:"unshared,omitempty"`
}

// InstallID returns the id of the install with a key that was begun at a time.
func InstallID(key string, at time.Time) string {
	return key + "-" + strconv.FormatInt(at.UnixMicro(), 36)
}

// InstallKeyOf returns the key in an install's id.
func InstallKeyOf(id string) string {
	key, _, _ := strings.Cut(id, "-")
	return key
}

// Key returns what the install is cached under. That of a nil one is "".
func (i *Install) Key() string {
	if i == nil {
		return ""
	}
	return InstallKeyOf(i.ID)
}

// IsExpired reports whether the install is too old for a new sandbox.
func (i *Install) IsExpired(now time.Time) bool { return now.Sub(i.CreatedAt) > InstallLifetime }

// Layers lists what is stored of the install. They are no stack.
func (i *Install) Layers() checkpoint.Snapshot { return checkpoint.Snapshot{i.Workspace, i.System} }

// installEnvironment is all that can shape an install, but for its image and its files.
type installEnvironment struct {
	Env     map[string]string `json:"env,omitempty"`
	Secrets []string          `json:"secrets,omitempty"`
	Token   string            `json:"token,omitempty"`
	Network string            `json:"network"`
	Owner   Owner             `json:"owner,omitzero"`
	Egress  *sandbox.Egress   `json:"egress,omitempty"`
}

func (r Sandbox) installEnvironment() installEnvironment {
	s := r.Settings
	environment := installEnvironment{
		Env:     s.Spec.Env,
		Secrets: slices.Sorted(slices.Values(s.Spec.Secrets)),
		Token:   s.Spec.Git.TokenSecret,
		Network: s.Spec.Network,
		Owner:   r.Owner,
	}
	// The allowlist counts as it is when the key is made. A later change leaves a sandbox the install that it has.
	if egress := s.Spec.Egress; egress != nil {
		environment.Egress = &sandbox.Egress{Allow: slices.Sorted(slices.Values(egress.Allow)), Inject: egress.Inject}
	}
	return environment
}

// InstallKey returns the key of the install that the sandbox makes of an image and of inputs, as [Install] has them.
func (r Sandbox) InstallKey(image, inputs string) string {
	return digestOf(struct {
		Environment   installEnvironment
		Image, Inputs string
	}{r.installEnvironment(), image, inputs})
}

// InstallHint names the settings as far as they bear on the install. Sandboxes with the same hint are likely to need
// the same install, which cannot be known until their repositories have been cloned.
func (r Sandbox) InstallHint() string {
	s := r.Settings
	return digestOf(struct {
		Environment                 installEnvironment
		Image, Repo, Branch, Script string
		Key                         []string
	}{r.installEnvironment(), s.Spec.Image, s.Spec.Repo, s.Spec.Branch, s.Install, s.Spec.Install.Key})
}

func digestOf[T any](value T) string {
	data, _ := json.Marshal(value) // It is made of strings, which always encode.
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}
