// Package secrets finds the values of the secrets that a spec names.
package secrets

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/sandbox"
)

const (
	prefix = "RESPAWN_SECRET_"
	// commandVariable sets the worker's flag --secret-command, and is no secret.
	commandVariable = prefix + "COMMAND"
)

// Resolver reads secrets anew at each call.
type Resolver struct {
	// File has NAME=value lines.
	File string
	// Command, if set, is a shell line that is asked for every secret, and nothing else is read.
	Command string
}

// Subject is the sandbox that a secret is for.
type Subject struct {
	Sandbox string
	Spec    sandbox.Spec
}

// Named returns the values of the spec's secrets, and of its agent's credentials, that are variables.
func (r Resolver) Named(ctx context.Context, subject Subject) (map[string]string, error) {
	credentials, err := r.Credentials(ctx, subject, subject.Spec.Agent)
	if err != nil {
		return nil, err
	}
	values := agents.For(subject.Spec.Agent, "", nil, credentials).Secrets
	for _, name := range subject.Spec.Secrets {
		if credentials[name] == "" {
			if values[name], err = r.require(ctx, subject, name); err != nil {
				return nil, err
			}
		}
	}
	return values, nil
}

// GitToken returns the token for the spec's repository, or "" if the spec names none.
func (r Resolver) GitToken(ctx context.Context, subject Subject) (string, error) {
	if subject.Spec.Git.TokenSecret == "" {
		return "", nil
	}
	return r.require(ctx, subject, subject.Spec.Git.TokenSecret)
}

// Credentials returns those of an agent's credentials that are set. They alone may come from the
// worker's own variables of the same name.
func (r Resolver) Credentials(ctx context.Context, subject Subject, agent sandbox.Agent) (map[string]string, error) {
	values := map[string]string{}
	for _, name := range agents.Credentials(agent) {
		value, err := r.lookUp(ctx, subject, name)
		if err != nil {
			return nil, err
		}
		if value == "" && r.Command == "" {
			value = os.Getenv(name)
		}
		if value != "" {
			values[name] = value
		}
	}
	return values, nil
}

func (r Resolver) require(ctx context.Context, subject Subject, name string) (string, error) {
	value, err := r.lookUp(ctx, subject, name)
	switch {
	case err != nil || value != "":
		return value, err
	case r.Command != "":
		return "", sandbox.CodeInvalid.Errorf("the worker's secret command has no secret %s for sandbox %q", name, subject.Sandbox)
	}
	return "", sandbox.CodeInvalid.Errorf("the secret %s is not set: add a line %s=... to %s, or give the worker %s%s", name, name, r.File, prefix, name)
}

func (r Resolver) lookUp(ctx context.Context, subject Subject, name string) (string, error) {
	if r.Command != "" {
		return r.ask(ctx, subject, name)
	}
	if value := os.Getenv(prefix + name); value != "" && prefix+name != commandVariable {
		return value, nil
	}
	entries, err := r.readFile()
	if err != nil {
		return "", err
	}
	entry, found := entries[name]
	if !found {
		entry = entries[prefix+name]
	}
	if entry.Doubt != nil {
		return "", sandbox.CodeInvalid.Errorf("%s: %v", r.File, entry.Doubt)
	}
	return entry.Value, nil
}

// readFile returns no entries if there is no file.
func (r Resolver) readFile() (map[string]Entry, error) {
	text, err := os.ReadFile(r.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entries, err := Parse(text)
	if err != nil {
		return nil, sandbox.CodeInvalid.Errorf("%s: %v", r.File, err)
	}
	return entries, nil
}

// ask runs the secret command. The names reach it as JSON and as variables, never as shell text.
func (r Resolver) ask(ctx context.Context, subject Subject, name string) (string, error) {
	question, err := json.Marshal(struct {
		Secret  string            `json:"secret"`
		Sandbox string            `json:"sandbox"`
		Labels  map[string]string `json:"labels"`
	}{name, subject.Sandbox, subject.Spec.Labels})
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", r.Command)
	cmd.Stdin, cmd.WaitDelay = bytes.NewReader(question), time.Second
	cmd.Env = append(os.Environ(), "SECRET_NAME="+name, "SANDBOX_NAME="+subject.Sandbox)
	value, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("the secret command failed for %s: %w", name, err)
	}
	return strings.TrimRight(string(value), "\r\n"), nil
}
