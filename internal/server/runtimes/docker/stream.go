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

// newStream separates the output from the frames in which the engine sends it, and calls ended at its end.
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

func (s *stream) Close() error {
	writeErr := s.WriteCloser.Close()
	readErr := s.PipeReader.Close()
	return cmp.Or(writeErr, readErr)
}

// attach opens the stream of a guest that is about to start, which saves the first Dial an exec.
func (r *Runtime) attach(ctx context.Context, name, id string) (*stream, error) {
	attached, err := r.client.ContainerAttach(ctx, id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true})
	if err != nil {
		return nil, finalIfRefused(err)
	}
	return newStream(attached, func(s *stream) {
		if r.firstStreams.CompareAndDelete(name, s) {
			_ = s.Close() // No Dial took it, so nothing else will close it.
		}
	}), nil
}

// Dial implements [runtimes.Runtime].
func (r *Runtime) Dial(ctx context.Context, name string) (io.ReadWriteCloser, error) {
	first, _ := r.firstStreams.LoadAndDelete(name)
	if s, ok := first.(*stream); ok {
		return s, nil
	}
	found, err := r.findContainer(ctx, name)
	if found == nil {
		return nil, cmp.Or(err, errGone)
	}
	dialled, err := callWithin(ctx, r.timeouts.read, func(ctx context.Context) (*stream, error) {
		return r.execDial(ctx, found.ID)
	})
	if err != nil {
		return nil, explainFullDisk(fmt.Errorf("reach the sandbox's guest: %w", err))
	}
	return dialled, nil
}

// execDial runs a process in a container that joins its own stream to the guest's socket.
func (r *Runtime) execDial(ctx context.Context, id string) (*stream, error) {
	exec, err := r.client.ContainerExecCreate(ctx, id, container.ExecOptions{
		Cmd: []string{guestPath, "dial", guestSocket}, AttachStdin: true, AttachStdout: true,
	})
	if err != nil {
		return nil, err
	}
	attached, err := r.client.ContainerExecAttach(ctx, exec.ID, container.ExecAttachOptions{})
	if err != nil {
		return nil, err
	}
	return newStream(attached, func(*stream) {}), nil
}
