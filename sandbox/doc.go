// Package sandbox holds the types that the client, the server and the guest share, and that users of
// respawn's Go API see. It does no I/O.
//
// A [Sandbox] is a name, a [Spec] and a history that outlive any container. It has
// [Conversation] values, each an append-only list of [Turn] values, and a [Checkpoint] is taken at
// the end of every turn.
package sandbox
