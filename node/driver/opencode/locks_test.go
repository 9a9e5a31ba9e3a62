package opencode

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"hesper/node/driver"
)

func TestOnlyTheLocksOfEndedProcessesAreBroken(t *testing.T) {
	ended := exec.Command("true")
	if err := ended.Run(); err != nil {
		t.Fatal(err)
	}
	host, _ := os.Hostname()
	for holder, kept := range map[string]bool{
		fmt.Sprintf(`{"pid":%d,"hostname":%q}`, ended.Process.Pid, host):     false,
		fmt.Sprintf(`{"pid":%d,"hostname":%q}`, os.Getpid(), host):           true,
		fmt.Sprintf(`{"pid":%d,"hostname":%q}`, ended.Process.Pid, host+"2"): true,
		"": true,
	} {
		state := t.TempDir()
		lock := filepath.Join(state, "opencode/locks/a.lock")
		if err := os.MkdirAll(lock, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(lock, "meta.json"), []byte(holder), 0o600); err != nil {
			t.Fatal(err)
		}
		breakDeadLocks(driver.Place{Env: []string{"XDG_STATE_HOME=" + state}})
		if _, err := os.Stat(lock); (err == nil) != kept {
			t.Errorf("the lock of %q: %v", holder, err)
		}
	}
}
