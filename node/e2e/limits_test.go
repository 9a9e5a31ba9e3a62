package e2e

import (
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
)

func TestLimitsOfTerminalsAndText(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	huge := lifeShell(m, "seq 10499; stty size", "--size", "1000x500")
	m.AwaitScreen(huge.ID, "500 1000")
	if lines := strings.Count(m.Ctl("screen", huge.ID, "--scrollback", "1000000"), "\n"); lines < 10_400 || lines > 10_500 {
		t.Errorf("the screen and its scrollback have %d lines", lines)
	}
	m.Refused(2, "1000x500", "new", "--kind", "shell", "--size", "100000x100000")
	for size, code := range map[int]int{api.MaxText: 0, api.MaxText + 1: 1, 100 * api.MaxText: 1} {
		cmd := m.Command("hesperctl", "drafts", "save", "-")
		cmd.Stdin = strings.NewReader(strings.Repeat("x", size))
		if result := m.Exec(cmd); result.Code != code || code == 1 && !strings.Contains(result.Stderr, "1 MiB") {
			t.Errorf("%d bytes: exit %d, %s", size, result.Code, result.Stderr)
		}
	}
}
