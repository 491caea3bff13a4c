package service

import (
	"context"
	"crypto/ed25519"
	"errors"
	"io"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// OpenSSH connects to a sandbox's SSH server, and resumes the sandbox if need be. Input is what the client sends.
func (s *Service) OpenSSH(ctx context.Context, name string, input io.Reader) (io.ReadCloser, error) {
	seed, err := s.hostKeySeed(ctx, name)
	if err != nil {
		return nil, err
	}
	guest, err := s.wakeGuest(ctx, name)
	if err != nil {
		return nil, err
	}
	output, err := guestapi.SSH.Open(ctx, guest, guestapi.SSHInput{HostKeySeed: seed}, input)
	if errors.Is(err, guestapi.ErrUnknownCall) {
		return nil, sandbox.CodeConflict.Errorf(
			"the sandbox's guest is too old for SSH; respawn recycle %s gives it a new one", name)
	}
	return output, err
}

// SSHHostKey returns the public key of a sandbox's SSH server. It wakes no sandbox.
func (s *Service) SSHHostKey(ctx context.Context, name string) (api.SSHHostKey, error) {
	seed, err := s.hostKeySeed(ctx, name)
	if err != nil {
		return api.SSHHostKey{}, err
	}
	key, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(seed).Public())
	if err != nil {
		return api.SSHHostKey{}, err
	}
	return api.SSHHostKey{PublicKey: strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))}, nil
}

// hostKeySeed goes by the sandbox's name and not its id, since that is what SSH clients remember a key by: one that is
// made again has the same key.
func (s *Service) hostKeySeed(ctx context.Context, nameOrID string) ([]byte, error) {
	name, err := s.Name(ctx, nameOrID)
	if err != nil {
		return nil, err
	}
	return s.Engine.DeriveKey(ctx, "respawn ssh host key of "+name)
}
