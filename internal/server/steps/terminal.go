package steps

// OpenTerminal gives a conversation's session to the agent's own terminal interface, unless the result says that a
// turn which the agent began must be recorded first. Its input has no prompt.
var OpenTerminal = Activity[AttachInput, AttachedAgent]{"OpenTerminal"}
