// Package secrets finds the values of the secrets that a spec names: in the worker's variables and
// its secrets file, or by running its secret command. It is part of the server.
package secrets

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/sandbox"
)

const (
	// variablePrefix starts the name of each variable of the worker's that holds a secret.
	variablePrefix = "RESPAWN_SECRET_"
	// commandVariable sets the worker's flag --secret-command, and is no secret.
	commandVariable = variablePrefix + "COMMAND"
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
	// Owner is the name of the token that the sandbox belongs to.
	Owner string
	Spec  sandbox.Spec
}

// Variables returns the secrets that a sandbox gets as variables: those that its spec names, and those
// of its agent's credentials that the agent reads from variables.
func (r Resolver) Variables(ctx context.Context, subject Subject) (map[string]string, error) {
	credentials, err := r.Credentials(ctx, subject, subject.Spec.Agent)
	if err != nil {
		return nil, err
	}
	values := agents.LaunchFor(subject.Spec.Agent, "", nil, credentials).Secrets
	for _, name := range subject.Spec.Secrets {
		if credentials[name] != "" {
			continue // It is among the values already, or the agent reads it from a file.
		}
		value, err := r.Require(ctx, subject, name)
		if err != nil {
			return nil, err
		}
		values[name] = value
	}
	return values, nil
}

// GitToken returns the token for the spec's repository, or "" if the spec names none.
func (r Resolver) GitToken(ctx context.Context, subject Subject) (string, error) {
	if subject.Spec.Git.TokenSecret == "" {
		return "", nil
	}
	return r.Require(ctx, subject, subject.Spec.Git.TokenSecret)
}

// Find returns "" for a secret that is not set. Agents' credentials alone may come from the worker's own
// variables of the same name.
func (r Resolver) Find(ctx context.Context, subject Subject, name string) (string, error) {
	value, err := r.lookUp(ctx, subject, name)
	if err == nil && value == "" && r.Command == "" && agents.IsCredential(name) {
		return os.Getenv(name), nil
	}
	return value, err
}

// Credentials returns those of an agent's credentials that are set.
func (r Resolver) Credentials(ctx context.Context, subject Subject, agent sandbox.Agent) (map[string]string, error) {
	values := map[string]string{}
	for _, name := range agents.Credentials(agent) {
		value, err := r.Find(ctx, subject, name)
		if err != nil {
			return nil, err
		}
		if value != "" {
			values[name] = value
		}
	}
	return values, nil
}

// Require returns a secret that must be set.
func (r Resolver) Require(ctx context.Context, subject Subject, name string) (string, error) {
	value, err := r.lookUp(ctx, subject, name)
	if err != nil {
		return "", err
	}
	if value != "" {
		return value, nil
	}
	if r.Command != "" {
		return "", sandbox.CodeInvalid.Errorf(
			"the worker's secret command has no secret %s for sandbox %q", name, subject.Sandbox)
	}
	if subject.Owner != "" && subject.Owner != sandbox.AdminName {
		return "", sandbox.CodeInvalid.Errorf("the secret %s is not set: whoever runs the worker can add it", name)
	}
	return "", sandbox.CodeInvalid.Errorf(
		"the secret %s is not set: add a line %s=... to %s, or give the worker %s",
		name, name, r.File, variablePrefix+name)
}

// lookUp returns "" for a secret that is not set.
func (r Resolver) lookUp(ctx context.Context, subject Subject, name string) (string, error) {
	if r.Command != "" {
		return r.runCommand(ctx, subject, name)
	}
	variable := variablePrefix + name
	value := os.Getenv(variable)
	if value != "" && variable != commandVariable {
		return value, nil
	}
	entries, err := r.readFile()
	if err != nil {
		return "", err
	}
	entry, found := entries[name]
	if !found {
		entry = entries[variable]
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
