package sandbox

import (
	"cmp"
	"regexp"
	"strings"
)

// MainConversation is the conversation that a sandbox is created with.
const MainConversation = "main"

var namePattern = regexp.MustCompile(`^[a-z0-9-]{1,48}$`)

// ValidateName checks the name of a sandbox, a conversation or a host.
func ValidateName(name string) error {
	if !namePattern.MatchString(name) {
		return CodeInvalid.Errorf("%.60q is not a valid name: use 1 to 48 of a-z, 0-9 and -", name)
	}
	return nil
}

// Ref names a conversation. An empty Conversation means [MainConversation].
type Ref struct {
	Sandbox      string `json:"sandbox"`
	Conversation string `json:"conversation,omitempty"`
}

// ParseRef reads "BOX/NAME", or "BOX" for "BOX/main".
func ParseRef(s string) (Ref, error) {
	box, name, found := strings.Cut(s, "/")
	if !found {
		name = MainConversation
	}
	ref := Ref{Sandbox: box, Conversation: name}
	if err := ValidateName(box); err != nil {
		return ref, err
	}
	return ref, ValidateName(name)
}

// Name returns the conversation's name within its sandbox.
func (r Ref) Name() string { return cmp.Or(r.Conversation, MainConversation) }

func (r Ref) String() string { return r.Sandbox + "/" + r.Name() }

// Short returns the conversation as a user would type it: a main one goes by its sandbox's name alone.
func (r Ref) Short() string {
	if r.Name() == MainConversation {
		return r.Sandbox
	}
	return r.String()
}
