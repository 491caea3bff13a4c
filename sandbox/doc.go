// Package sandbox holds the nouns that every part of respawn shares. It does no I/O.
//
// A [Sandbox] is a name, a [Spec] and a history that outlive any container. It has
// [Conversation] values, each an append-only list of [Turn] values, and a [Checkpoint] is taken at
// the end of every turn.
package sandbox
