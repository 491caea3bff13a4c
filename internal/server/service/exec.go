package service

import (
	"bufio"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

const (
	// maxFirstLine bounds the line of JSON that says what a stream is for.
	maxFirstLine = 2 << 20
	// maxExecOutput bounds the output of a command that is held in memory.
	maxExecOutput = 16 << 20
)

// OpenExec starts a command, and resumes its sandbox if need be. Input is a [guestapi.ExecInput] and
// then frames, a line each; the result is frames too.
func (s *Service) OpenExec(ctx context.Context, name string, input io.Reader) (io.ReadCloser, error) {
	return openStream(ctx, s, name, guestapi.Exec, input)
}

// OpenPort connects to a loopback port of a sandbox, whose number is the first line of input.
func (s *Service) OpenPort(ctx context.Context, name string, input io.Reader) (io.ReadCloser, error) {
	return openStream(ctx, s, name, guestapi.Connect, input)
}

func openStream[In any](
	ctx context.Context, s *Service, name string, stream guestapi.Stream[In], input io.Reader,
) (io.ReadCloser, error) {
	guest, err := s.wakeGuest(ctx, name)
	if err != nil {
		return nil, err
	}
	return openStreamOn(ctx, guest, stream, input)
}

func openStreamOn[In any](
	ctx context.Context, guest *guestapi.Client, stream guestapi.Stream[In], input io.Reader,
) (io.ReadCloser, error) {
	buffered := bufio.NewReader(input)
	firstLine, err := guestapi.ReadLine[In](buffered, maxFirstLine)
	if err != nil {
		return nil, sandbox.CodeInvalid.Errorf("the body's first line is not valid: %v", err)
	}
	return stream.Open(ctx, guest, firstLine, buffered)
}

// runCommand runs a command on whichever host its sandbox is, and returns its exit code.
func (s *Service) runCommand(ctx context.Context, name string, command api.Command) (int, error) {
	return command.Run(ctx, func(ctx context.Context, input io.Reader) (io.ReadCloser, error) {
		output, err := s.OpenExec(ctx, name, input)
		other, isElsewhere := errors.AsType[*OtherHostError](err)
		if !isElsewhere {
			return output, err
		}
		output, err = s.Fleet.PostToPeer(ctx, other.URL, api.SandboxPath(name)+"/exec-stream", input)
		if err != nil && sandbox.CodeOf(err) == "" {
			return nil, other.Unreachable(err)
		}
		return output, err
	})
}

// Exec runs a command, and returns all that it wrote.
func (s *Service) Exec(ctx context.Context, name string, in api.ExecInputBody) (api.ExecResult, error) {
	woken, err := s.Wake(ctx, Call{}, name)
	if err != nil {
		return api.ExecResult{}, err
	}
	var stdout, stderr cappedOutput
	command := api.Command{Args: in.Command, Stdin: strings.NewReader(in.Stdin), Stdout: &stdout, Stderr: &stderr}
	exitCode, err := s.runCommand(ctx, name, command)
	return api.ExecResult{
		ExitCode: exitCode,
		Stdout:   stdout.text.String(),
		Stderr:   stderr.text.String(),
		Notices:  woken.Notices,
	}, err
}

// cappedOutput is a buffer that refuses more than maxExecOutput.
type cappedOutput struct{ text strings.Builder }

func (c *cappedOutput) Write(p []byte) (int, error) {
	if c.text.Len()+len(p) > maxExecOutput {
		limit := sandbox.Size(maxExecOutput)
		return 0, sandbox.CodeInvalid.Errorf("the command wrote more than the limit of %s; use exec-stream", limit)
	}
	return c.text.Write(p)
}
