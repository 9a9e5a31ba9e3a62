package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"hesper/pty/attach"
	"hesper/pty/vt"
)

// The descriptors that Start passes.
const lockDescriptor, socketDescriptor = 3, 4

// shutdownGrace is what an agent gets when its keeper is told to end.
const shutdownGrace = 5 * time.Second

// Run is "hesper-keeper run DIR", which only Start calls. It returns when the agent has ended.
func Run(dir string) error {
	// The agent is tied to the thread that starts it.
	runtime.LockOSThread()
	debug.SetGCPercent(gcPercent)
	// Handling a signal also means that the agent does not inherit it ignored.
	shutdown := make(chan os.Signal, 1)
	signal.Notify(shutdown, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)

	s, listener, err := setUp(dir)
	report := started{NotFound: errors.Is(err, exec.ErrNotFound)}
	if err != nil {
		report.Error = err.Error()
		errors.As(err, &report.Errno)
	} else {
		report.PID = s.child.pid
	}
	_ = json.NewEncoder(os.Stdout).Encode(report) // the agent runs on if Start has died
	if err != nil {
		return err
	}

	go s.pump()
	go s.accept(listener)
	go func() {
		<-shutdown
		s.stop(shutdownGrace, true)
	}()
	visits := s.end(dir, s.child.wait())
	_ = syscall.Flock(lockDescriptor, syscall.LOCK_UN)
	close(s.over)
	listener.Close()
	var goodbyes sync.WaitGroup
	for _, v := range visits {
		goodbyes.Go(func() { s.dismiss(v, &attach.End{Reason: attach.Exited}) })
	}
	goodbyes.Wait()
	return nil
}

func setUp(dir string) (*session, *net.UnixListener, error) {
	syscall.CloseOnExec(lockDescriptor)
	socket := os.NewFile(socketDescriptor, socketFile)
	inherited, err := net.FileListener(socket)
	socket.Close()
	listener, ok := inherited.(*net.UnixListener)
	if err != nil || !ok {
		return nil, nil, errors.New("hesperd starts this command; it is not for use by hand")
	}
	var wire wireSpec
	frames := attach.NewReader(os.Stdin)
	frames.Limit = maxAnswer
	if err := frames.Expect(frameCall, &wire); err != nil {
		return nil, nil, fmt.Errorf("read what to run: %w", err)
	}
	spec := wire.decode()
	if spec.Cols == 0 {
		spec.Cols, spec.Rows = DefaultCols, DefaultRows
	}
	if err := os.Chdir(dir); err != nil {
		return nil, nil, err
	}
	j, err := openJournal(dir)
	if err != nil {
		return nil, nil, fmt.Errorf("create the journal: %w", err)
	}
	c, err := startChild(spec, dir)
	if err != nil {
		return nil, nil, err
	}
	return newSession(spec, j, c), listener, nil
}

// end puts the run on disk, the exit last, and returns who still watches.
func (s *session) end(dir string, exit Exit) []*visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp()
	s.ended = true
	s.noteKeys()
	s.audience.finish()
	if s.recorder != nil {
		s.warn(s.recorder.Flush())
	}
	final := s.parting
	if final == nil {
		final = s.snapshot(vt.MaxScrollback)
	}
	data, err := json.Marshal(final)
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, finalFile), data, 0o600)
	}
	s.warn(err)
	s.note(Event{Kind: EventExit, Exit: &exit})

	var visits []*visit
	for v := range s.visits {
		visits = append(visits, v)
	}
	return visits
}
