package environ

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const defaultLocale = "C.UTF-8"

func accountShell(ctx context.Context) string {
	entry, _ := exec.CommandContext(ctx, "getent", "passwd", strconv.Itoa(os.Getuid())).Output()
	return strings.TrimSpace(string(entry[strings.LastIndexByte(string(entry), ':')+1:]))
}

// usualSSHAgents are where desktops and systemd units put their sockets.
func usualSSHAgents(vars Vars) (sockets []string) {
	if dir := vars["XDG_RUNTIME_DIR"]; dir != "" {
		for _, name := range []string{"ssh-agent.socket", "openssh_agent", "gcr/ssh", "keyring/ssh"} {
			sockets = append(sockets, filepath.Join(dir, name))
		}
	}
	return sockets
}
