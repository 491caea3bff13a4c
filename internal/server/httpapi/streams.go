package httpapi

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/records"
	"github.com/respawn/respawn/internal/server/steps"
	"github.com/respawn/respawn/sandbox"
	"github.com/respawn/respawn/starter"
)

func (s *Server) addStreams() {
	handleStream(s, "POST "+sandboxRoute+"/uploads", "Upload a script, a tar, a prompt or an edited thread", "application/json", s.upload)
	handleStream(s, "GET "+sandboxRoute+"/uploads/{checksum}", "Read an upload", "application/octet-stream", s.readUpload)
	handleStream(s, "GET "+sandboxRoute+"/setup-log", "The output of setup.sh", plainText, s.setupLog)
	handleStream(s, "GET "+conversationRoute+"/turns/{turn}/events", "A turn's events, as they come", "text/event-stream", s.events)
	handle(s, "POST "+sandboxRoute+"/exec", "Run a command", s.exec)
	handleStream(s, "POST "+sandboxRoute+"/exec-stream", "Run a command, in lines of JSON both ways", "application/x-ndjson", joined(s, guestapi.Exec))
	handleStream(s, "POST "+sandboxRoute+"/port-stream", "Connect to a port, whose number is the first line", "application/octet-stream", joined(s, guestapi.Connect))
	handleStream(s, "GET "+sandboxRoute+"/files", "Copy a path out, as a tar", "application/x-tar", s.copyOut)
	handleStream(s, "PUT "+sandboxRoute+"/files", "Copy a tar in", "application/json", s.copyIn)
	handleStream(s, "GET "+sandboxRoute+"/bundle", "The sandbox's work as a git bundle (pull)", "application/octet-stream", s.bundle)
}

// joined returns a route whose bodies are those of a guest's stream.
func joined[In any](s *Server, stream guestapi.Stream[In]) func(context.Context, *SandboxPath, exchange) error {
	return func(ctx context.Context, path *SandboxPath, x exchange) error {
		// Otherwise a refusal would wait for the end of a body that waits for the answer.
		_ = http.NewResponseController(x.w).EnableFullDuplex()
		x.w.Header().Set("Connection", "close")
		return s.withGuest(ctx, x, *path, func(guest *guestapi.Client) error {
			input := bufio.NewReader(x.r.Body)
			in, err := guestapi.ReadLine[In](input, 2<<20)
			if err != nil {
				return sandbox.CodeInvalid.Errorf("the body's first line is not valid: %v", err)
			}
			return relay(x, func() (io.ReadCloser, error) { return stream.Open(ctx, guest, in, input) })
		})
	}
}

type execInput struct {
	SandboxPath
	Body struct {
		Command []string `json:"command" minItems:"1"`
		Stdin   string   `json:"stdin,omitempty"`
	}
}

type execResult struct {
	ExitCode int      `json:"exit_code"`
	Stdout   string   `json:"stdout"`
	Stderr   string   `json:"stderr"`
	Notices  []string `json:"notices,omitempty" doc:"What the user should know of a sandbox that had to be rebuilt"`
}

const maxExecOutput = 16 << 20

// capped is a buffer that refuses more than maxExecOutput.
type capped struct{ text strings.Builder }

func (c *capped) Write(p []byte) (int, error) {
	if c.text.Len()+len(p) > maxExecOutput {
		return 0, sandbox.CodeInvalid.Errorf("the command wrote more than the limit of %s; use exec-stream", sandbox.Size(maxExecOutput))
	}
	return c.text.Write(p)
}

func (s *Server) exec(ctx context.Context, in *execInput) (execResult, error) {
	notices, err := s.Starter.Wake(ctx, s.name(ctx, in.SandboxPath))
	if err != nil {
		return execResult{}, err
	}
	var stdout, stderr capped
	code, err := s.Starter.Exec(ctx, in.Sandbox, starter.Command{Args: in.Body.Command, Stdin: strings.NewReader(in.Body.Stdin), Stdout: &stdout, Stderr: &stderr})
	return execResult{ExitCode: code, Stdout: stdout.text.String(), Stderr: stderr.text.String(), Notices: notices}, err
}

// FilePath names a file or folder of a sandbox.
type FilePath struct {
	SandboxPath
	Path string `query:"path" required:"true" doc:"A relative path starts in the project folder"`
}

func (s *Server) copyOut(ctx context.Context, in *FilePath, x exchange) error {
	record, err := s.find(ctx, in.Sandbox)
	if err != nil || (record.Current.Container != "" && s.passedOn(ctx, x, record.Current.Host)) {
		return err
	}
	if guest, err := s.admitting(ctx, record); err == nil {
		return relay(x, func() (io.ReadCloser, error) { return guestapi.CopyOut.Open(ctx, guest, in.Path, nil) })
	}
	// A container that was killed, or paused from outside, has files that no checkpoint has.
	if record.Current.Host == s.Host.Name && record.Intent == nil {
		if _, err := s.Host.Checkpoint(ctx, record, steps.CheckpointOrder{At: time.Now().UTC(), Cause: sandbox.CausePeriodic, IfChanged: true}); err != nil {
			return err
		}
	}
	return s.export(ctx, record, in.Path, x)
}

// export reads a path from the newest checkpoint.
func (s *Server) export(ctx context.Context, record records.Sandbox, source string, x exchange) error {
	absolute := path.Clean(source)
	if !path.IsAbs(source) {
		absolute = path.Join(sandbox.ProjectDir, source)
	}
	within, inside := strings.CutPrefix(absolute+"/", sandbox.WorkspaceDir+"/")
	if !inside {
		return sandbox.CodeConflict.Errorf("sandbox %q is not running, and a checkpoint has only %s", record.Name, sandbox.WorkspaceDir)
	}
	box := s.Host.Store.Box(record.ID)
	newest, err := box.Newest(ctx, record)
	if err != nil {
		return err
	}
	return guestapi.WriteStream(x.w, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 256<<10)
		err := checkpoint.Export(buffered, box.Opener(ctx), newest.Layers, path.Clean(within))
		if errors.Is(err, fs.ErrNotExist) {
			return sandbox.CodeNotFound.Errorf("%s: no such file or folder in the sandbox's last checkpoint", source)
		}
		if err != nil {
			return err
		}
		return buffered.Flush()
	})
}

type copyInput struct {
	FilePath
	Name string `query:"name" doc:"If the path is a folder, the name of the copy within it"`
}

func (s *Server) copyIn(ctx context.Context, in *copyInput, x exchange) error {
	return s.withGuest(ctx, x, in.SandboxPath, func(guest *guestapi.Client) error {
		done, err := guestapi.CopyIn.Send(ctx, guest, guestapi.CopyInput{Path: in.Path, Name: in.Name}, x.r.Body)
		if err == nil {
			respond(x.w, http.StatusOK, done)
		}
		return err
	})
}

type bundleInput struct {
	SandboxPath
	Have []string `query:"have,explode" maxItems:"1000" doc:"Commits that the caller has"`
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40,64}$`)

func (s *Server) bundle(ctx context.Context, in *bundleInput, x exchange) error {
	for _, id := range in.Have {
		if !commitID.MatchString(id) {
			return sandbox.CodeInvalid.Errorf("have: %.80q is not the id of a commit", id)
		}
	}
	return guestapi.WriteStream(x.w, func(w io.Writer) error {
		var complaint capped
		code, err := s.Starter.Exec(ctx, in.Sandbox, starter.Command{Args: guestapi.BundleCommand(in.Have), Stdout: w, Stderr: &complaint})
		if err == nil && code != 0 {
			return sandbox.CodeFailed.Errorf("the sandbox's work cannot be read: %.1000s", cmp.Or(strings.TrimSpace(complaint.text.String()), "it has no commit and no file"))
		}
		return err
	})
}
