package api

// OpenedTerminal says that a conversation's terminal can be attached to. If it was open already, it has no ticket.
type OpenedTerminal struct {
	Ticket
	Notices []string `json:"notices,omitempty"`
}
