//go:build !linux

package guest

// A guest runs on Linux alone. These let the package compile elsewhere.

func (account) asUser(read func()) { read() }

func writeBack(string) {}
