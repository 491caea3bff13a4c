package secrets

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

const (
	commandTimeout = 30 * time.Second
	// exitNotSet is the status with which the secret command says that it has no such secret.
	exitNotSet = 1
)

// commandInput is what the secret command reads on its standard input.
type commandInput struct {
	Secret  string            `json:"secret"`
	Sandbox string            `json:"sandbox"`
	Owner   string            `json:"owner"`
	Labels  map[string]string `json:"labels"`
}

// runCommand asks the secret command for a secret. The names reach it as JSON and as variables,
// never as shell text.
func (r Resolver) runCommand(ctx context.Context, subject Subject, name string) (string, error) {
	question := commandInput{Secret: name, Sandbox: subject.Sandbox, Owner: subject.Owner, Labels: subject.Spec.Labels}
	input, err := json.Marshal(question)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", r.Command)
	cmd.Stdin = bytes.NewReader(input)
	cmd.Env = append(os.Environ(), "SECRET_NAME="+name, "SANDBOX_NAME="+subject.Sandbox, "SANDBOX_OWNER="+subject.Owner)
	cmd.WaitDelay = time.Second // A child that it leaves behind may hold its output open.

	output, err := cmd.Output()
	exit, exited := errors.AsType[*exec.ExitError](err)
	if exited && exit.ExitCode() == exitNotSet {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("the secret command failed for %s: %w", name, err)
	}
	return strings.TrimRight(string(output), "\r\n"), nil
}
