package guest

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/respawn/respawn/internal/guest/procs"
	"github.com/respawn/respawn/internal/guestapi"
	"github.com/respawn/respawn/sandbox"
)

type options struct {
	workspace, state, run, socket, marker, user, family string
	stdio                                               bool
}

func (o options) project() string { return filepath.Join(o.workspace, "project") }

// private returns a path on the state volume that the sandbox's user cannot reach.
func (o options) private(names ...string) string {
	return filepath.Join(o.state, "guest", filepath.Join(names...))
}

type server struct {
	options
	self    string
	account account
	secrets *secrets
	gate    gate
	// volume lets one call at a time fill or pack the workspace.
	volume sync.Mutex
	// unsettled says that files may have changed during the last pack. It is guarded by volume.
	unsettled bool
	// holding says that the other processes are stopped for a checkpoint.
	holding atomic.Bool
	shrink  *time.Timer
	work    atomic.Int64

	mu            sync.Mutex
	config        guestapi.Config
	exports       map[string]string
	setups        map[string]*setupRun
	conversations map[string]*conversation
	// commands has the slash commands of each agent, by its name.
	commands map[string][]sandbox.Command
	// quiesced has the jobs that were ended since the guest was configured, so that a retry names them too.
	quiesced []string
	// ownTurns counts the turns that agents have begun, and ownTurnBegan is closed at the next.
	ownTurns     int
	ownTurnBegan chan struct{}
}

func newServer(o options) (*server, error) {
	s := &server{options: o, setups: map[string]*setupRun{}, conversations: map[string]*conversation{}}
	s.commands, s.ownTurnBegan = map[string][]sandbox.Command{}, make(chan struct{})
	s.work.Store(1)
	s.shrink = time.AfterFunc(shrinkAfter, debug.FreeOSMemory)
	s.gate.closed, s.gate.lastUsed = true, time.Now()
	var selfErr, accountErr error
	s.self, selfErr = os.Executable()
	s.account, accountErr = lookUpAccount(o.user)
	s.secrets = loadSecrets(o.private("secrets.json"))
	return s, errors.Join(selfErr, accountErr, os.MkdirAll(o.run, 0o755), os.MkdirAll(o.private(), 0o700))
}

func (s *server) serve(listener net.Listener) error {
	mux := http.NewServeMux()
	guestapi.GetStatus.Handle(mux, s.status)
	guestapi.Configure.Handle(mux, s.configure)
	guestapi.CloseIfIdle.Handle(mux, s.closeIfIdle)
	guestapi.Open.Handle(mux, s.open)
	guestapi.Quiesce.Handle(mux, s.quiesce)
	guestapi.Clone.Receive(mux, s.clone)
	guestapi.Setup.Handle(mux, s.setup)
	guestapi.SetupOutput.Handle(mux, s.setupOutput)
	guestapi.Pack.Handle(mux, s.pack)
	guestapi.Settle.Handle(mux, s.settle)
	guestapi.Unpack.Receive(mux, s.unpack)
	guestapi.Load.Handle(mux, s.load)
	guestapi.StartSession.Handle(mux, s.startSession)
	guestapi.PutAgentConfig.Receive(mux, s.putAgentConfig)
	guestapi.Forget.Handle(mux, s.forget)
	guestapi.StartTurn.Handle(mux, s.startTurn)
	guestapi.AwaitOwnTurns.Handle(mux, s.awaitOwnTurns)
	guestapi.NumberOwnTurn.Handle(mux, s.numberOwnTurn)
	guestapi.Commands.Handle(mux, s.listCommands)
	guestapi.Journal.Handle(mux, s.followTurn)
	guestapi.EndTurn.Handle(mux, s.endTurn)
	guestapi.Steer.Handle(mux, s.steer)
	guestapi.Exec.Handle(mux, s.exec)
	guestapi.Connect.Handle(mux, s.connect)
	guestapi.CopyOut.Handle(mux, s.copyOut)
	guestapi.CopyIn.Receive(mux, s.copyIn)
	if s.stdio {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // a worker that leaves must not end the guest
		go func() { _ = guestapi.Serve(stdio{os.Stdin, os.Stdout}, mux) }()
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() { _ = guestapi.Serve(conn, mux) }() // it ends when that worker goes
	}
}

// stdio stays open, so that no file takes its descriptors.
type stdio struct {
	io.Reader
	io.Writer
}

func (stdio) Close() error { return nil }

func (s *server) status(context.Context, guestapi.None) (guestapi.Status, error) {
	status := s.gate.status()
	status.WorkspaceWhole, status.Work = s.whole(), s.work.Load()
	return status, nil
}

func (s *server) closeIfIdle(ctx context.Context, idleFor time.Duration) (guestapi.Status, error) {
	s.gate.closeIfIdle(idleFor)
	return s.status(ctx, guestapi.None{})
}

func (s *server) open(ctx context.Context, _ guestapi.None) (guestapi.Status, error) {
	s.gate.reopen()
	return s.status(ctx, guestapi.None{})
}

// quiesceGrace is how long processes get to end by themselves.
const quiesceGrace = 2 * time.Second

func (s *server) quiesce(context.Context, guestapi.None) (guestapi.Quiesced, error) {
	wasReady := s.gate.shut()
	var stopping sync.WaitGroup
	for _, c := range s.allConversations() {
		stopping.Go(func() {
			jobs := slices.Concat(c.takeEndedJobs(), c.nameJobs(c.jobs(c.agent.Load())))
			s.mu.Lock()
			s.quiesced = append(s.quiesced, jobs...)
			s.mu.Unlock()
			c.interrupt()
		})
	}
	stopping.Wait()
	if !procs.End(s.otherProcesses, quiesceGrace) {
		return guestapi.Quiesced{}, errors.New("some processes in the sandbox cannot be ended")
	}
	if wasReady && !s.whole() { // its user removed the marker, and all else
		if err := s.mark(s.marker); err != nil {
			return guestapi.Quiesced{}, err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return guestapi.Quiesced{Jobs: fewJobs(s.quiesced)}, nil
}

// otherProcesses lists the sandbox's processes, less init, the guest, and the workers' dial commands.
func (s *server) otherProcesses() []int {
	if s.family != "" {
		return procs.Family(os.Getpid(), s.family)
	}
	var others []int
	for _, p := range procs.All() {
		if p.PID != 1 && (p.Parent != 0 || !procs.Runs(p.PID, s.self)) {
			others = append(others, p.PID)
		}
	}
	return others
}
