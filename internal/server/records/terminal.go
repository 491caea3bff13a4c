package records

import "github.com/respawn/respawn/sandbox"

// MayHaveTerminal reports whether the agent's own terminal was opened since the sandbox's processes last started.
// Only the guest knows whether it still is open.
func (c Conversation) MayHaveTerminal(record Sandbox) bool {
	hasProcesses := record.State == sandbox.Running || record.State == sandbox.Paused
	return hasProcesses && c.TerminalBoot != 0 && c.TerminalBoot == record.Boot
}
