// Package testsuite has respawn's end-to-end tests. They run the built binary on real Temporal,
// Docker, object stores and agents. docs/testing.md says what each needs.
package testsuite
