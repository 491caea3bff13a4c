package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/moby/sys/user"

	"github.com/respawn/respawn/internal/checkpoint"
)

// account is the user that the guest's children run as. In a container that is the image's user,
// while the guest itself is root on Docker, and that same user in a pod.
type account struct {
	checkpoint.Owner
	home string
	// credential is nil where that user is the guest's own.
	credential *syscall.Credential
}

// ownAccount returns the user that the guest itself runs as.
func ownAccount() account {
	return account{Owner: checkpoint.Owner{UID: os.Geteuid(), GID: os.Getegid()}, home: os.Getenv("HOME")}
}

// lookUpAccount takes a user in any form that a Dockerfile's USER does, or "" for the guest's own.
func lookUpAccount(name string) (account, error) {
	if name == "" {
		return ownAccount(), nil
	}
	found, err := user.GetExecUserPath(name, &user.ExecUser{Home: "/"}, "/etc/passwd", "/etc/group")
	if err != nil {
		return account{}, fmt.Errorf("the image's user %q: %w", name, err)
	}
	credential := &syscall.Credential{Uid: uint32(found.Uid), Gid: uint32(found.Gid)}
	for _, group := range found.Sgids {
		credential.Groups = append(credential.Groups, uint32(group))
	}
	home := found.Home
	if imageSetsHome() {
		home = os.Getenv("HOME")
	}
	return account{Owner: checkpoint.Owner{UID: found.Uid, GID: found.Gid}, home: home, credential: credential}, nil
}

// imageSetsHome relies on the fact that Docker otherwise sets HOME to that of root, which the guest runs as.
func imageSetsHome() bool {
	root, err := user.LookupUid(0)
	return err == nil && os.Getenv("HOME") != root.Home
}

// chown gives a path to the account. It follows no link. A guest that is not root is the account, and can give nothing.
func (a account) chown(path string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Lchown(path, a.UID, a.GID)
}

// mkdir makes a folder that belongs to the account. Its parent must be the guest's own.
func (a account) mkdir(dir string, mode os.FileMode) error {
	if err := os.Mkdir(dir, mode); err != nil && !os.IsExist(err) {
		return err
	}
	return a.chown(dir)
}

// writeFile makes a file that belongs to the account, in place of whatever has that name. It
// follows no link out of dir.
func (a account) writeFile(dir, name string, data []byte, mode os.FileMode) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	temporary := name + ".respawn-new"
	_ = root.Remove(temporary) // if a leftover cannot be removed, the write reports it
	if err := root.WriteFile(temporary, data, mode); err != nil {
		return err
	}
	if err := root.Lchown(temporary, a.UID, a.GID); err != nil {
		return err
	}
	return root.Rename(temporary, name)
}

// readWithin reads a file that the sandbox's user controls. It follows no link out of dir.
func readWithin(dir, path string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	relative, err := filepath.Rel(dir, path)
	if err != nil {
		return nil, err
	}
	return root.ReadFile(relative)
}
