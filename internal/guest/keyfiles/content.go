package keyfiles

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// Checksum covers a script, and the names, run bits and content of files.
func Checksum(project *os.Root, script []byte, names []string) (string, error) {
	sum := sha256.New()
	_, _ = fmt.Fprintf(sum, "%d\x00%s", len(script), script) // A hash takes every write.
	err := eachFile(project, names, func(header *tar.Header, content io.Reader) error {
		_, _ = fmt.Fprintf(sum, "%s\x00%o\x00%d\x00", header.Name, header.Mode, header.Size)
		_, err := io.Copy(sum, content)
		return err
	})
	return hex.EncodeToString(sum.Sum(nil)), err
}

// Archive writes files as a tar, with nothing but what [Checksum] covers.
func Archive(w io.Writer, project *os.Root, names []string) error {
	archive := tar.NewWriter(w)
	now := time.Now().Truncate(time.Second)
	if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: ".", Mode: 0o755, ModTime: now}); err != nil {
		return err
	}
	err := eachFile(project, names, func(header *tar.Header, content io.Reader) error {
		header.ModTime = now
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	})
	if err != nil {
		return err
	}
	return archive.Close()
}

type visitor func(header *tar.Header, content io.Reader) error

func eachFile(project *os.Root, names []string, visit visitor) error {
	var total int64
	visitWithinLimit := func(header *tar.Header, content io.Reader) error {
		total += header.Size
		if total > guestapi.MaxKeyFileBytes {
			return sandbox.CodeFailed.Errorf("the install's key files are over the limit of %s: name fewer in install.key",
				sandbox.Size(guestapi.MaxKeyFileBytes))
		}
		return visit(header, content)
	}
	for _, name := range names {
		if err := visitFile(project, name, visitWithinLimit); err != nil {
			return err
		}
	}
	return nil
}

func visitFile(project *os.Root, name string, visit visitor) error {
	// Without O_NONBLOCK, a pipe that has taken the file's place would block the call.
	file, err := project.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: info.Size()}
	if info.Mode()&0o100 != 0 {
		header.Mode = 0o755
	}
	return visit(header, io.LimitReader(file, header.Size))
}
