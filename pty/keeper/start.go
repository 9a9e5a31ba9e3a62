package keeper

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"hesper/pty/attach"
	"hesper/pty/sock"
)

// EnvDir is the variable through which an agent's hooks find its keeper.
const EnvDir = "HESPER_KEEPER"

// The size of a terminal that no viewer has sized.
const (
	DefaultCols = 120
	DefaultRows = 40
)

// Spec says what a keeper runs.
type Spec struct {
	// Argv[0] is looked up in the PATH of Env.
	Argv []string
	// Env is the whole environment. The keeper sets TERM, COLORTERM, PWD and EnvDir.
	Env []string
	Dir string
	// Cols and Rows are DefaultCols and DefaultRows if zero.
	Cols, Rows int
	// Record is the folder of the recording, or "" for none. An agent's runs may share one.
	Record string
}

// started is the keeper's report to Start.
type started struct {
	PID      int           `json:"pid,omitempty"`
	Error    string        `json:"error,omitempty"`
	Errno    syscall.Errno `json:"errno,omitempty"`
	NotFound bool          `json:"notFound,omitempty"`
}

func (s *started) err() error {
	switch {
	case s.Error == "":
		return nil
	case s.NotFound:
		return &startError{s.Error, exec.ErrNotFound}
	}
	return &startError{s.Error, s.Errno}
}

type startError struct {
	text  string
	cause error
}

func (e *startError) Error() string { return e.text }
func (e *startError) Unwrap() error { return e.cause }

// Start runs program (hesper-keeper) detached in dir, which it creates, and
// returns the agent's pid. If the agent cannot start, the error matches
// exec.ErrNotFound or the system's error, and dir can be used again.
func Start(program, dir string, spec Spec) (pid int, err error) {
	if len(spec.Argv) == 0 {
		return 0, errors.New("start a keeper: no command")
	}
	if err := attach.CheckSize(spec.Cols, spec.Rows); err != nil {
		return 0, err
	}
	// The keeper works in its own folder.
	for _, path := range []*string{&dir, &spec.Dir, &spec.Record} {
		if path == &spec.Record && *path == "" {
			continue
		}
		if *path, err = filepath.Abs(*path); err != nil {
			return 0, err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return 0, err
	}
	// The lock and the socket are made here and inherited, so there is no
	// moment at which a starting keeper looks gone.
	lock, err := os.OpenFile(filepath.Join(dir, lockFile), os.O_CREATE|os.O_EXCL|os.O_RDWR, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return 0, fmt.Errorf("%s: %w", dir, ErrUsed)
	}
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	if err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err == nil {
		pid, err = spawn(program, dir, spec, lock)
	}
	if err != nil {
		for _, name := range []string{segmentName(1), socketFile, logFile, lockFile} {
			_ = os.Remove(filepath.Join(dir, name))
		}
	}
	return pid, err
}

func spawn(program, dir string, spec Spec, lock *os.File) (int, error) {
	listener, err := sock.Listen(filepath.Join(dir, socketFile))
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	socket, err := listener.File()
	if err != nil {
		return 0, err
	}
	defer socket.Close()
	log, err := os.OpenFile(filepath.Join(dir, logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()

	cmd := exec.Command(program, "run", dir)
	cmd.Env = []string{"GOMAXPROCS=2"} // memory grows with processors, and two are enough
	cmd.Stdin, cmd.Stderr = bytes.NewReader(attach.AppendJSON(nil, frameCall, encodeSpec(spec))), log
	cmd.ExtraFiles = []*os.File{lock, socket}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		// Not wrapped: callers would take it for the agent's program missing.
		return 0, fmt.Errorf("start the keeper: %v", err) //nolint:errorlint // see above
	}
	var report started
	if err := json.NewDecoder(out).Decode(&report); err != nil {
		waitErr := cmd.Wait()
		said, _ := os.ReadFile(log.Name())
		return 0, fmt.Errorf("the keeper failed to start: %w: %.300s", errors.Join(waitErr, err), said)
	}
	out.Close()
	go cmd.Wait() //nolint:errcheck // only reaps it; the journal says how the agent ended
	return report.PID, report.err()
}

// wireSpec carries a Spec's strings as bytes: JSON would mangle those that are
// not UTF-8, which paths and variables need not be.
type wireSpec struct {
	Argv, Env   [][]byte
	Dir, Record []byte
	Cols, Rows  int
}

func encodeSpec(s Spec) wireSpec {
	return wireSpec{convert[[]byte](s.Argv), convert[[]byte](s.Env), []byte(s.Dir), []byte(s.Record), s.Cols, s.Rows}
}

func (w wireSpec) decode() Spec {
	return Spec{convert[string](w.Argv), convert[string](w.Env), string(w.Dir), w.Cols, w.Rows, string(w.Record)}
}

func convert[To, From string | []byte](from []From) []To {
	to := make([]To, len(from))
	for i, s := range from {
		to[i] = To(s)
	}
	return to
}
