//go:build long

package e2e

import (
	"slices"
	"testing"

	"hesper/node/nodetest"
)

func TestSixteenAgentsThroughFiveReboots(t *testing.T) {
	lifeReboots(t, slices.Repeat([]string{"shell", "opencode", "codex", "claude"}, 4), 5)
}

func TestAThousandStartsAndCloses(t *testing.T) { lifeChurn(t, 1000, 4<<20) }

func TestTheLimitOfLiveAgents(t *testing.T) {
	m := nodetest.New(t).Node("solo")
	m.WriteFile(".config/hesper/profiles.json", `{"cat": {"kind": "shell", "argv": ["cat"]}}`)
	var last nodetest.Agent
	for range 256 {
		last = m.NewAgent("--profile", "cat")
	}
	m.Refused(7, "limit of 256 live agents", "new", "--profile", "cat")
	m.Ctl("stop", last.ID)
	m.NewAgent("--profile", "cat")
	m.Refused(7, "limit of 256 live agents", "resume", last.ID)
}
