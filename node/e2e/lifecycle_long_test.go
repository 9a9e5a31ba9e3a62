//go:build long

package e2e

import (
	"slices"
	"testing"
)

func TestSixteenAgentsThroughFiveReboots(t *testing.T) {
	lifeReboots(t, slices.Repeat([]string{"shell", "opencode", "codex", "claude"}, 4), 5)
}

func TestAThousandStartsAndCloses(t *testing.T) { lifeChurn(t, 1000, 4<<20) }
