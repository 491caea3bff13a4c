package runtimes_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/respawn/respawn/internal/server/runtimes"
)

// program returns the headers of a Linux program with one segment.
func program(t *testing.T, machine elf.Machine, segment elf.ProgType) []byte {
	header := elf.Header64{Machine: uint16(machine), Version: 1, Phoff: 64, Phentsize: 56, Phnum: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var file bytes.Buffer
	require.NoError(t, binary.Write(&file, binary.LittleEndian, header))
	require.NoError(t, binary.Write(&file, binary.LittleEndian, elf.Prog64{Type: uint32(segment)}))
	return file.Bytes()
}

func TestFindGuestSaysWhatIsWrongAndHowToGetOne(t *testing.T) {
	for name, c := range map[string]struct {
		content []byte
		problem string
	}{
		"missing":              {nil, "does not exist"},
		"a script":             {[]byte("#!/bin/sh\n"), "is not a Linux program"},
		"dynamically linked":   {program(t, elf.EM_AARCH64, elf.PT_INTERP), "is dynamically linked"},
		"another architecture": {program(t, elf.EM_X86_64, elf.PT_LOAD), "is for another architecture than arm64"},
	} {
		path := filepath.Join(t.TempDir(), "guest")
		if c.content != nil {
			require.NoError(t, os.WriteFile(path, c.content, 0o700))
		}
		_, err := runtimes.FindGuest(path, "arm64", true)
		require.ErrorContains(t, err, path+" "+c.problem, name)
		require.ErrorContains(t, err, "CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go install", name)
	}
}

func TestFindGuestLooksOnThePath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "respawn-guest")
	t.Setenv("PATH", filepath.Dir(path))
	_, err := runtimes.FindGuest("", "amd64", false)
	require.ErrorContains(t, err, "respawn-guest is not beside respawn or on the PATH")

	require.NoError(t, os.WriteFile(path, program(t, elf.EM_X86_64, elf.PT_INTERP), 0o700))
	found, err := runtimes.FindGuest("", "amd64", false)
	require.NoError(t, err)
	require.Equal(t, path, found)
}
