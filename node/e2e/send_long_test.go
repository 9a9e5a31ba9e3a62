//go:build long

package e2e

import "testing"

func TestTwoHundredSendsArriveOnceAndApproveNothing(t *testing.T) {
	t.Parallel()
	sendStorm(t, 7, "claude", "codex", "opencode")
}
