package awake

import (
	"log/slog"
	"os/exec"
	"runtime"
)

// Inhibit asks the system not to sleep until release is called. The system's
// own tool holds that for as long as its child lives, and the child reads a
// pipe from this process, so a daemon that is killed lets go too.
func Inhibit() (release func(), err error) {
	cmd := exec.Command("systemd-inhibit", "--what=idle:sleep", "--who=Hesper", "--why=Agents are at work", "cat")
	if runtime.GOOS == "darwin" {
		cmd = exec.Command("/usr/bin/caffeinate", "-i", "cat")
	}
	alive, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		if err := cmd.Wait(); err != nil {
			slog.Debug("the system refused to stay awake", "err", err)
		}
	}()
	return func() { _ = alive.Close() }, nil
}
