package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// openWindow shows route in hesper-app, and reports whether that worked. An app
// that is installed can still fail to start, as without WebKitGTK.
func openWindow(s *session, route string) bool {
	cmd := exec.Command(s.paths.Program("hesper-app"), "--open", route, "--ready-fd", "3")
	cmd.Env = append(os.Environ(), s.paths.Environ()...)
	if _, err := os.Stat(cmd.Path); err != nil {
		return false
	}
	logPath := filepath.Join(s.paths.State, "hesper-app.log")
	err := startWindow(cmd, logPath)
	if err != nil {
		fmt.Fprintf(os.Stderr, "hesper-app did not start (%v); its log is %s\n", err, logPath)
	}
	return err == nil
}

// startWindow waits until the app has a window, or has handed over to one that runs.
func startWindow(cmd *exec.Cmd, logPath string) error {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	if info, err := log.Stat(); err == nil && info.Size() > 1<<20 {
		_ = log.Truncate(0) // a long log is no reason not to start
	}
	ready, theirs, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = "/", log, log, []*os.File{theirs}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = cmd.Start()
	_ = theirs.Close()
	if err != nil {
		return err
	}
	if n, _ := ready.Read(make([]byte, 1)); n == 0 {
		return cmd.Wait()
	}
	return cmd.Process.Release()
}
