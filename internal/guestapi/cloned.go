package guestapi

import "fmt"

// Cloned is the result of a Clone. That of an older guest is empty.
type Cloned struct {
	// Notices tell the user what the project folder lacks.
	Notices []string `json:"notices,omitempty"`
	// InstallInputs is the checksum of install.sh and its key files, or "" if there is no such script.
	InstallInputs string `json:"install_inputs,omitempty"`
}

// These limits keep an answer within maxAnswerBytes, even if JSON escapes each of its characters.
const (
	MaxCloneNotices     = 10
	maxCloneNoticeRunes = 600
)

// Bounded cuts a result down to what may go into Temporal's history.
func (c Cloned) Bounded() Cloned {
	bounded := Cloned{InstallInputs: fmt.Sprintf("%.64s", c.InstallInputs)}
	for _, notice := range c.Notices[:min(len(c.Notices), MaxCloneNotices)] {
		bounded.Notices = append(bounded.Notices, fmt.Sprintf("%.*s", maxCloneNoticeRunes, notice))
	}
	return bounded
}
