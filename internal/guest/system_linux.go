package guest

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// asUser calls read with the file-system identity of the account, so that it can look into that
// user's processes in /proc. Root could do so only with a capability that a sandbox is not given.
func (a account) asUser(read func()) {
	if a.credential == nil || a.UID == 0 {
		read()
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	// If these fail, read sees fewer processes.
	_ = unix.Setfsgid(a.GID)
	_ = unix.Setfsuid(a.UID)
	read()
	// A thread may always go back to its own identity.
	_ = unix.Setfsuid(os.Geteuid())
	_ = unix.Setfsgid(os.Getegid())
}

// writeBack flushes the dirty pages of a folder's file system, so that the next write through any
// mapping moves its file's ctime.
func writeBack(dir string) {
	handle, err := os.Open(dir)
	if err != nil {
		return
	}
	defer handle.Close()
	_ = unix.Syncfs(int(handle.Fd())) // if this fails, there is nothing else to try
}
