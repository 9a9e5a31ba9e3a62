package environ

import (
	"context"
	"os"
	"os/exec"
	"strings"
)

const defaultLocale = "en_US.UTF-8"

func accountShell(ctx context.Context) string {
	entry, _ := exec.CommandContext(ctx, "/usr/bin/dscl", ".", "-read", os.Getenv("HOME"), "UserShell").Output()
	return strings.TrimSpace(strings.TrimPrefix(string(entry), "UserShell:"))
}

// usualSSHAgents is empty, as launchd hands its socket to every service.
func usualSSHAgents(Vars) []string { return nil }
