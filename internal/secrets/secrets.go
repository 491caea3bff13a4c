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
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/joho/godotenv"

	"github.com/respawn/respawn/internal/agents"
	"github.com/respawn/respawn/internal/mask"
	"github.com/respawn/respawn/sandbox"
)

const prefix = "RESPAWN_SECRET_"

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

// Masks returns a set with every secret that the sandbox gets, as far as they can be found.
func (r Resolver) Masks(ctx context.Context, subject Subject, agent sandbox.Agent) (mask.Set, error) {
	credentials := slices.Concat(agents.Credentials(agent), agents.Credentials(subject.Spec.Agent))
	names := slices.Concat(credentials, subject.Spec.Secrets, []string{subject.Spec.Git.TokenSecret})
	slices.Sort(names)
	var found []string
	for _, name := range slices.Compact(names) {
		if name == "" {
			continue
		}
		value, err := r.lookUp(ctx, subject, name)
		if err != nil {
			return mask.Set{}, err
		}
		// To mask any other variable of the worker's would confirm a guess at its value.
		if found = append(found, value); slices.Contains(credentials, name) {
			found = append(found, os.Getenv(name))
		}
	}
	return mask.Set{}.With(found...), nil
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
	if value := os.Getenv(prefix + name); value != "" && name != "COMMAND" { // that variable is the flag's
		return value, nil
	}
	text, err := os.ReadFile(r.File)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	values, err := Parse(text)
	if err != nil {
		return "", sandbox.CodeInvalid.Errorf("%s: %v", r.File, err)
	}
	if value, ok := values[name]; ok {
		return value, nil
	}
	return values[prefix+name], nil
}

// dollar stands in for "$" while godotenv parses, which would expand it and so change a password.
const dollar = "\ue000"

// Parse reads a file of NAME=value lines. Its errors quote nothing of the file.
func Parse(text []byte) (map[string]string, error) {
	if bytes.Contains(text, []byte{0}) {
		return nil, errors.New("it is saved as UTF-16, or is not text: save it as UTF-8")
	}
	clean := strings.NewReplacer("\ufeff", "", "\r\n", "\n", "\r", "\n", "$", dollar).Replace(string(text))
	values, err := parseLines(clean)
	if err != nil {
		lines := strings.SplitAfter(clean, "\n")
		good := len(lines) - 1
		for ; good > 0; good-- {
			if _, err := parseLines(strings.Join(lines[:good], "")); err == nil {
				break
			}
		}
		return nil, fmt.Errorf("line %d is not NAME=value, or has a quote that is not closed", good+1)
	}
	for name, value := range values {
		values[name] = strings.ReplaceAll(value, dollar, "$")
	}
	return values, nil
}

// onlyComment matches a name with no value but a comment, which godotenv would take for its value.
var onlyComment = regexp.MustCompile(`(?m)^([\w \t]+=)[ \t]+#.*$`)

func parseLines(text string) (map[string]string, error) {
	return godotenv.Unmarshal(onlyComment.ReplaceAllString(text, "$1") + "\n")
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
