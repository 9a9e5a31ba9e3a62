package opencode

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/tidwall/gjson"

	"hesper/node/driver"
)

// breakDeadLocks removes the locks of OpenCode processes that have ended. A
// short one, such as an import, can leave the lock on its plugins' packages,
// and the next then shows nothing until that has been silent for a minute.
func breakDeadLocks(at driver.Place) {
	dir := filepath.Join(at.Folder("XDG_STATE_HOME", ".local/state"), "opencode", "locks")
	host, _ := os.Hostname()
	holders, _ := fs.Glob(os.DirFS(dir), "*.lock/meta.json")
	for _, name := range holders {
		holder, _ := os.ReadFile(filepath.Join(dir, name))
		pid := int(gjson.GetBytes(holder, "pid").Int())
		if pid > 0 && gjson.GetBytes(holder, "hostname").Str == host && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.RemoveAll(filepath.Join(dir, filepath.Dir(name))) // or OpenCode waits it out
		}
	}
}
