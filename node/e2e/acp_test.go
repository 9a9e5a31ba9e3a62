package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hesper/node/nodetest"
)

func TestACPAgentsWorkFromAnotherMachine(t *testing.T) {
	t.Parallel()
	nodetest.Program(t, "hesper-acp")
	adapters := nodetest.NPM(t, "@zed-industries/claude-agent-acp@0.23.1", "@zed-industries/codex-acp@0.16.0")
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	lab.Pair(laptop, mini)
	mini.InstallAgents()
	dir := mini.Project("app")
	mini.WriteFile(filepath.Join(dir, "opencode.json"), `{"permission": {"bash": "ask"}}`)
	mini.WriteFile(".config/hesper/profiles.json", fmt.Sprintf(`{
		"claude-acp": {"kind": "acp", "argv": [%q]}, "codex-acp": {"kind": "acp", "argv": [%q]},
		"opencode-acp": {"kind": "acp", "argv": ["opencode", "acp"]}, "broken": {"kind": "acp", "argv": ["sh", "-c", "echo no such flag >&2"]}}`,
		filepath.Join(adapters, "claude-agent-acp"), filepath.Join(adapters, "codex-acp")))
	start := func(profile, task string) nodetest.Agent {
		return laptop.NewAgent(task, "--machine", "mini", "--project", dir, "--profile", profile)
	}
	if broken := laptop.AwaitState(start("broken", "hello").ID, "exited"); broken.Attention == nil || !strings.Contains(broken.Attention.Detail, "no such flag") {
		t.Errorf("an agent that cannot start shows as %+v", broken.Attention)
	}
	for _, profile := range []string{"claude-acp", "codex-acp", "opencode-acp"} {
		task := "@esc touch made-by-" + profile
		id := start(profile, task).ID
		if asking := laptop.AwaitState(id, "approval"); !strings.Contains(asking.Attention.Title, "made-by-"+profile) {
			t.Fatalf("%s asks %+v", profile, asking.Attention)
		}
		laptop.Ctl("approve", id)
		done := laptop.AwaitState(id, "done")
		mini.AwaitFile(filepath.Join(dir, "made-by-"+profile), "")

		laptop.Ctl("send", id, "@stall")
		laptop.AwaitState(id, "working")
		laptop.Ctl("interrupt", id)
		laptop.Ctl("sleep", id)
		laptop.Ctl("send", id, "@say awake")
		laptop.Ctl("wait", id, "--until", "done", "--timeout", "2m")
		last, _ := lab.Model.Last("@say awake")
		if laptop.Agent(id).Session != done.Session || laptop.Ctl("result", id) != "awake" || !slices.ContainsFunc(last.Prompts, func(p string) bool { return strings.Contains(p, task) }) {
			t.Fatalf("%s woke up with %q:\n%s", profile, last.Prompts, laptop.Ctl("screen", id))
		}
		if profile == "claude-acp" {
			acpInItsTerminal(t, laptop, id)
		}
		t.Log(laptop.Ctl("screen", id))
		laptop.Ctl("stop", id)
	}
}

func TestAnACPAgentOfAnotherVersionIsNamed(t *testing.T) {
	t.Parallel()
	nodetest.Program(t, "hesper-acp")
	m := nodetest.New(t).Node("solo")
	m.WriteFile("future", `#!/bin/sh
		read -r request; id=${request#*'"id":'}
		echo '{"jsonrpc":"2.0","id":'${id%%[,\}]*}',"result":{"protocolVersion":99}}'; exec cat >/dev/null`)
	m.WriteFile(".config/hesper/profiles.json", `{"future": {"kind": "acp", "argv": ["~/future"]}}`)
	moveExpect(t, m.AwaitState(m.NewAgent("hello", "--profile", "future").ID, "exited").Attention.Detail, "version 99")
}

func acpInItsTerminal(t *testing.T, m *nodetest.Machine, id string) {
	terminal := m.Terminal(100, 30, m.Home, "hesperctl", "attach", id)
	terminal.Await("awake")
	terminal.Type("@esc touch refused")
	terminal.Press("Enter")
	terminal.Await("3. Reject")
	m.AwaitState(id, "approval")
	nodetest.Await(t, "the digit to be taken", func() bool {
		terminal.Press("3")
		return m.Agent(id).State != "approval"
	})
	terminal.Await("→ Reject")
	m.Ctl("wait", id, "--timeout", "2m")
}
