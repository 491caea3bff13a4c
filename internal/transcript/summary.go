package transcript

import "github.com/respawn/respawn/sandbox"

// SummaryPrompt asks an agent for what [FromSummary] takes.
const SummaryPrompt = "Summarize this conversation for an agent that will carry on the work " +
	"and will know nothing else of it. " +
	"Give the task, the decisions made, the facts and names that the user gave, " +
	"the state of the files and what is left to do. " +
	"Use no tools, and answer with the summary alone."

// FromSummary returns the one turn of a conversation that starts from a summary.
func FromSummary(summary string) Revision {
	return Revision{Events: []sandbox.Event{
		{Kind: sandbox.EventPrompt, Text: "A summary of our work so far:\n\n" + summary, Edited: true},
		{Kind: sandbox.EventEnd, StopReason: sandbox.EndTurn},
	}}
}
