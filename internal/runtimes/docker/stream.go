package docker

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
)

// stream is the standard input and output of a process in a container.
type stream struct {
	*io.PipeReader
	io.WriteCloser
}

func newStream(attached types.HijackedResponse, ended func(*stream)) *stream {
	reader, writer := io.Pipe()
	s := &stream{reader, attached.Conn}
	go func() {
		_, err := stdcopy.StdCopy(writer, io.Discard, attached.Reader)
		_ = writer.CloseWithError(err)
		ended(s)
	}()
	return s
}

func (s *stream) Close() error { return cmp.Or(s.WriteCloser.Close(), s.PipeReader.Close()) }

// attach opens the stream of a guest that is about to start, which saves the first Dial an exec.
func (r *Runtime) attach(ctx context.Context, name, id string) (*stream, error) {
	attached, err := r.engine.ContainerAttach(ctx, id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true})
	if err != nil {
		return nil, final(err)
	}
	return newStream(attached, func(s *stream) {
		if r.attached.CompareAndDelete(name, s) {
			_ = s.Close() // nobody took it
		}
	}), nil
}

// Dial implements [runtimes.Runtime].
func (r *Runtime) Dial(ctx context.Context, name string) (dialled io.ReadWriteCloser, err error) {
	first, _ := r.attached.LoadAndDelete(name)
	if s, ok := first.(*stream); ok {
		return s, nil
	}
	err = r.change(ctx, name, errGone, func(ctx context.Context, c *container.InspectResponse) error {
		exec, err := r.engine.ContainerExecCreate(ctx, c.ID, container.ExecOptions{
			Cmd: []string{guestPath, "dial", socket}, AttachStdin: true, AttachStdout: true,
		})
		if err != nil {
			return fmt.Errorf("reach the sandbox's guest: %w", err)
		}
		attached, err := r.engine.ContainerExecAttach(ctx, exec.ID, container.ExecAttachOptions{})
		if err != nil {
			return fmt.Errorf("reach the sandbox's guest: %w", err)
		}
		dialled = newStream(attached, func(*stream) {})
		return nil
	})
	return dialled, err
}
