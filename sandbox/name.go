package sandbox

import (
	"cmp"
	"regexp"
	"strconv"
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
	return Ref{Sandbox: box, Conversation: name}, cmp.Or(ValidateName(box), ValidateName(name))
}

// Name returns the conversation's name within its sandbox.
func (r Ref) Name() string { return cmp.Or(r.Conversation, MainConversation) }

func (r Ref) String() string { return r.Sandbox + "/" + r.Name() }

// Range is the turns from First to Last.
type Range struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// ParseRange reads "3-7", or "3" for one turn.
func ParseRange(s string) (Range, error) {
	first, last, _ := strings.Cut(strings.TrimSpace(s), "-")
	var r Range
	var firstErr, lastErr error
	r.First, firstErr = strconv.Atoi(first)
	r.Last, lastErr = strconv.Atoi(cmp.Or(last, strings.TrimSpace(s)))
	if firstErr != nil || lastErr != nil || r.First < 1 || r.Last < r.First {
		return Range{}, CodeInvalid.Errorf("%.40q is not a range of turns: write one such as 3 or 1-40", s)
	}
	return r, nil
}

// Has reports whether a turn is in the range.
func (r Range) Has(turn int) bool { return r.First <= turn && turn <= r.Last }
