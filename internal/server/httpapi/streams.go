package httpapi

import (
	"context"
	"io"
	"net/http"

	"github.com/respawn/respawn/internal/api"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/internal/server/httpapi/route"
	"github.com/respawn/respawn/internal/server/service"
)

// addStreams adds the routes that reach a sandbox's guest, on whichever host that is.
func (s *Server) addStreams() {
	const (
		get  = "GET " + sandboxRoute
		post = "POST " + sandboxRoute
	)
	route.JSON(s.router, post+"/exec", "Run a command", s.exec)
	addStream(s, post+"/exec-stream", "Run a command, in lines of JSON both ways", "application/x-ndjson", serveExec)
	addStream(s, post+"/port-stream", "Connect to a port, whose number is the first line", anyBytes, servePort)
	addStream(s, post+"/ssh-stream", "Speak SSH with the sandbox", anyBytes, serveSSH)
	route.JSON(s.router, get+"/ssh-host-key", "The key that the sandbox shows to SSH clients", s.sshHostKey)
	addStream(s, get+"/setup-log", "The output of setup.sh", plainText, serveSetupLog)
	addStream(s, get+"/files", "Copy a path out, as a tar", "application/x-tar", serveCopyOut)
	addStream(s, "PUT "+sandboxRoute+"/files", "Copy a tar in", route.JSONType, serveCopyIn)
	addStream(s, "GET "+conversationRoute+"/commands", "The slash commands of the agent, once it has run",
		route.JSONType, serveCommands)
}

type execInput struct {
	SandboxPath
	Body api.ExecInputBody
}

func (s *Server) exec(ctx context.Context, in *execInput) (api.ExecResult, error) {
	return s.Service.Exec(ctx, in.Sandbox, in.Body)
}

func serveExec(ctx context.Context, in *SandboxPath, x exchange) error {
	return x.relay(func() (io.ReadCloser, error) { return x.service.OpenExec(ctx, in.Sandbox, x.r.Body) })
}

func servePort(ctx context.Context, in *SandboxPath, x exchange) error {
	return x.relay(func() (io.ReadCloser, error) { return x.service.OpenPort(ctx, in.Sandbox, x.r.Body) })
}

func serveSSH(ctx context.Context, in *SandboxPath, x exchange) error {
	return x.relay(func() (io.ReadCloser, error) { return x.service.OpenSSH(ctx, in.Sandbox, x.r.Body) })
}

func (s *Server) sshHostKey(ctx context.Context, in *SandboxPath) (api.SSHHostKey, error) {
	return s.Service.SSHHostKey(ctx, in.Sandbox)
}

type setupLogInput struct {
	SandboxPath
	Run     string `query:"run" doc:"One run. By default, the live one, or those of the last operation that had any."`
	Servers bool   `query:"servers" doc:"Add what the servers that setup left running have printed since"`
	Follow  bool   `query:"follow" doc:"As servers, and go on until the sandbox stops"`
}

func serveSetupLog(ctx context.Context, in *setupLogInput, x exchange) error {
	options := service.SetupLogOptions{Run: in.Run, Servers: in.Servers, Follow: in.Follow}
	return x.stream(func(w io.Writer) error { return x.service.WriteSetupLog(ctx, w, in.Sandbox, options) })
}

// FilePath names a file or folder of a sandbox.
type FilePath struct {
	SandboxPath
	Path string `query:"path" required:"true" doc:"A relative path starts in the project folder"`
}

func serveCopyOut(ctx context.Context, in *FilePath, x exchange) error {
	return x.stream(func(w io.Writer) error { return x.service.CopyOut(ctx, w, in.Sandbox, in.Path) })
}

type copyInInput struct {
	FilePath
	Name string `query:"name" doc:"If the path is a folder, the name of the copy within it"`
}

func serveCopyIn(ctx context.Context, in *copyInInput, x exchange) error {
	if err := x.service.CopyIn(ctx, in.Sandbox, guestapi.CopyInput{Path: in.Path, Name: in.Name}, x.r.Body); err != nil {
		return err
	}
	route.Respond(x.w, http.StatusOK, struct{}{})
	return nil
}

func serveCommands(ctx context.Context, in *ConversationPath, x exchange) error {
	commands, err := x.service.Commands(ctx, in.ref())
	if err != nil {
		return err
	}
	route.Respond(x.w, http.StatusOK, commands)
	return nil
}
