package editor

import "github.com/respawn/respawn/sandbox"

// conversationOf returns the name of the conversation that a session's id leads to. A rewind gives a name a new id,
// and the session stays with the name.
func conversationOf(box sandbox.Sandbox, sessionID string) (name string, found bool) {
	for _, conversation := range box.Conversations {
		if conversation.ID == sessionID {
			if _, goesOn := box.Conversation(conversation.FormerName); goesOn {
				return conversation.FormerName, true
			}
			return conversation.Name, true
		}
	}
	_, found = box.Conversation(sessionID)
	return sessionID, found
}
