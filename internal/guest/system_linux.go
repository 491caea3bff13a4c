package guest

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// asUser calls read with the sandbox's user's right to look into that user's processes, which root
// has only with a capability that a sandbox is not given.
func (a account) asUser(read func()) {
	if a.credential == nil || a.UID == 0 {
		read()
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_, _ = unix.Setfsgid(a.GID), unix.Setfsuid(a.UID) // without them, less is seen
	read()
	_, _ = unix.Setfsuid(os.Geteuid()), unix.Setfsgid(os.Getegid()) // its own are always allowed
}

// writeBack cleans the pages of a folder's file system, so that the next write through any mapping
// moves its file's ctime.
func writeBack(dir string) {
	if handle, err := os.Open(dir); err == nil {
		_ = unix.Syncfs(int(handle.Fd())) // there is no other way to try
		_ = handle.Close()
	}
}
