package guest

import (
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/checkpoint"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

// server is the state of a guest, and its methods answer the calls of guestapi.
type server struct {
	options
	// executable is the path of the guest's own binary.
	executable string
	account    account
	secrets    *secrets
	gate       gate

	// workspaceMu lets one call at a time fill or pack the workspace.
	workspaceMu sync.Mutex
	// needsSettle says that files may have changed during the last pack. workspaceMu guards it.
	needsSettle bool
	// cloned is the result of the Clone that filled the workspace, which a retry of that call gets too.
	cloned atomic.Pointer[cloneResult]
	// systemBeforeInstall is set in a builder, once its install has succeeded.
	systemBeforeInstall atomic.Pointer[checkpoint.Baseline]
	wasQuiesced         atomic.Bool
	// holdingProcesses says that the sandbox's other processes are stopped for a checkpoint.
	holdingProcesses atomic.Bool
	// freeMemory fires a while after the last pack or unpack.
	freeMemory *time.Timer
	// progress grows during a pack or an unpack, which shows a worker that the guest is not stuck.
	progress atomic.Int64

	// mu guards the fields below.
	mu     sync.Mutex
	config guestapi.Config
	// proxyAddress is where the guest offers the gateway, if it does.
	proxyAddress string
	// installed is what the system has of an install.
	installed installedSystem
	// latestSetup is nil until setup or an install has been started. setupExports has the variables that setup set.
	latestSetup   *setupRun
	setupExports  map[string]string
	latestCheck   *checkRun
	conversations map[string]*conversation
	// slashCommands has the commands that each agent last offered, by the agent's name.
	slashCommands map[string][]sandbox.Command
	// quiescedJobs has the jobs that Quiesce has ended since the guest was configured, so that a
	// retry of the call names them too.
	quiescedJobs []string
	// ownTurnsBegun counts the turns that agents have begun, and nextOwnTurn is closed when another begins.
	ownTurnsBegun int
	nextOwnTurn   chan struct{}
}

func newServer(opts options) (*server, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	account, err := lookUpAccount(opts.user)
	if err != nil {
		return nil, err
	}
	s := &server{
		options:       opts,
		executable:    executable,
		account:       account,
		gate:          gate{closed: true, lastUsed: time.Now()},
		freeMemory:    time.AfterFunc(freeMemoryAfter, debug.FreeOSMemory),
		conversations: map[string]*conversation{},
		slashCommands: map[string][]sandbox.Command{},
		nextOwnTurn:   make(chan struct{}),
	}
	s.progress.Store(1) // to a worker, 0 means a guest that does not count
	s.secrets = loadSecrets(s.privatePath("secrets.json"))
	s.loadInstalledSystem()
	if err := os.MkdirAll(s.runDir, 0o755); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.privatePath(), 0o700); err != nil {
		return nil, err
	}
	return s, nil
}

// projectName is that of the project folder, in the workspace.
const projectName = "project"

func (s *server) projectDir() string { return filepath.Join(s.workspaceDir, projectName) }

// privatePath returns a path on the state volume that the sandbox's user cannot reach.
func (s *server) privatePath(names ...string) string {
	return filepath.Join(s.stateDir, "guest", filepath.Join(names...))
}

func (s *server) routes() *http.ServeMux {
	mux := http.NewServeMux()

	guestapi.GetStatus.Handle(mux, s.getStatus)
	guestapi.Configure.Handle(mux, s.configure)
	guestapi.CloseIfIdle.Handle(mux, s.closeIfIdle)
	guestapi.Open.Handle(mux, s.open)
	guestapi.Quiesce.Handle(mux, s.quiesce)

	guestapi.Clone.Receive(mux, s.clone)
	guestapi.Setup.Handle(mux, s.setup)
	guestapi.SetupOutput.Handle(mux, s.setupOutput)
	guestapi.ServerOutput.Handle(mux, s.sendServerOutput)
	guestapi.Pack.Handle(mux, s.pack)
	guestapi.Settle.Handle(mux, s.settle)
	guestapi.ListChanged.Handle(mux, s.listChanged)
	guestapi.Unpack.Receive(mux, s.unpack)
	guestapi.Work.Handle(mux, s.work)
	guestapi.Sync.Receive(mux, s.sync)

	guestapi.GetInstallStatus.Handle(mux, s.getInstallStatus)
	guestapi.InstallFiles.Handle(mux, s.sendInstallFiles)
	guestapi.UnkeyedFiles.Handle(mux, s.listUnkeyedFiles)
	guestapi.Install.Handle(mux, s.install)
	guestapi.GivenSecrets.Handle(mux, s.sendGivenSecrets)
	guestapi.PackInstalledWorkspace.Handle(mux, s.packInstalledWorkspace)
	guestapi.PackInstalledSystem.Handle(mux, s.packInstalledSystem)
	guestapi.ApplyInstalledSystem.Receive(mux, s.applyInstalledSystem)

	guestapi.Load.Handle(mux, s.load)
	guestapi.StartSession.Handle(mux, s.startSession)
	guestapi.PutAgentConfig.Receive(mux, s.putAgentConfig)
	guestapi.Forget.Handle(mux, s.forget)
	guestapi.CheckFiles.Handle(mux, s.checkFiles)
	guestapi.StartTurn.Handle(mux, s.startTurn)
	guestapi.AwaitOwnTurns.Handle(mux, s.awaitOwnTurns)
	guestapi.NumberOwnTurn.Handle(mux, s.numberOwnTurn)
	guestapi.Commands.Handle(mux, s.listSlashCommands)
	guestapi.Journal.Handle(mux, s.followJournal)
	guestapi.EndTurn.Handle(mux, s.endTurn)
	guestapi.Steer.Handle(mux, s.steer)

	guestapi.OpenTerminal.Handle(mux, s.openTerminal)
	guestapi.ListTerminals.Handle(mux, s.listTerminals)
	guestapi.ViewTerminal.Handle(mux, s.viewTerminal)

	guestapi.Check.Handle(mux, s.check)
	guestapi.Exec.Handle(mux, s.exec)
	guestapi.Connect.Handle(mux, s.connect)
	guestapi.SSH.Handle(mux, s.ssh)
	guestapi.CopyOut.Handle(mux, s.copyOut)
	guestapi.CopyIn.Receive(mux, s.copyIn)
	return mux
}

// serve answers each worker until that worker goes away, and returns when the listener is closed.
func (s *server) serve(listener net.Listener) error {
	routes := s.routes()
	if s.serveStdio {
		// Otherwise a write to the standard output of a worker that has left would end the guest.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		go func() { _ = guestapi.Serve(stdioConn{os.Stdin, os.Stdout}, routes) }()
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() { _ = guestapi.Serve(conn, routes) }()
	}
}

// stdioConn is never really closed, so that no file takes the descriptors of standard input and output.
type stdioConn struct {
	io.Reader
	io.Writer
}

func (stdioConn) Close() error { return nil }
