package gitmend

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/respawn/respawn/internal/guest/procs"
)

// lock is a file whose presence keeps other git commands out.
type lock struct {
	path string
	info fs.FileInfo
}

// lockFolders may have locks at any depth. The folders of loose objects, which can be huge, have none.
var lockFolders = []string{"refs", "logs", "reftable", "info", "objects/info", "objects/pack"}

// otherLockNames are those that do not end in .lock.
var otherLockNames = []string{"gc.pid", "packed-refs.new"}

func findLocks(gitDir string) []lock {
	files := slices.Concat(filesIn(gitDir), filesIn(filepath.Join(gitDir, "objects")))
	for _, folder := range lockFolders {
		files = append(files, filesUnder(filepath.Join(gitDir, folder))...)
	}
	// No ref may end in .lock, but a branch may have one of the other names.
	files = slices.DeleteFunc(files, func(path string) bool { return !strings.HasSuffix(path, ".lock") })
	for _, name := range otherLockNames {
		files = append(files, filepath.Join(gitDir, name))
	}
	var locks []lock
	for _, path := range files {
		if info, err := os.Lstat(path); err == nil {
			locks = append(locks, lock{path: path, info: info})
		}
	}
	return locks
}

// remove leaves the lock alone if it has been released and taken again since it was found.
func (l lock) remove() error {
	now, err := os.Lstat(l.path)
	isUnchanged := err == nil && os.SameFile(now, l.info) && now.ModTime().Equal(l.info.ModTime())
	if !isUnchanged {
		return nil
	}
	return os.Remove(l.path)
}

// sandboxProcesses relies on the guest being the parent of this process.
func sandboxProcesses(family string) []int {
	if family == "" {
		return procs.PIDs()
	}
	return procs.Family(os.Getppid(), family)
}

// mayHold reports whether one of the processes may hold one of the locks. git closes a lock that it goes on holding,
// so any git command counts. Other programs work through libraries, which keep the file open.
func mayHold(pids []int, locks []lock) bool {
	return slices.ContainsFunc(pids, func(pid int) bool { return isGitCommand(pid) || hasOpen(pid, locks) })
}

// gitDaemons run for long, and take no lock.
var gitDaemons = []string{"fsmonitor--daemon", "credential-cache--daemon"}

func isGitCommand(pid int) bool {
	process, alive := procs.Find(pid)
	if !alive || (process.Name != "git" && !strings.HasPrefix(process.Name, "git-")) {
		return false
	}
	return !slices.ContainsFunc(procs.Command(pid), func(arg string) bool { return slices.Contains(gitDaemons, arg) })
}

func hasOpen(pid int, locks []lock) bool {
	if len(locks) == 0 {
		return false
	}
	descriptors := fmt.Sprintf("/proc/%d/fd", pid)
	for _, descriptor := range entriesOf(descriptors) {
		file, err := os.Stat(filepath.Join(descriptors, descriptor.Name()))
		if err == nil && slices.ContainsFunc(locks, func(l lock) bool { return os.SameFile(l.info, file) }) {
			return true
		}
	}
	return false
}
