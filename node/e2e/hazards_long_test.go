//go:build long && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

func TestAnInterruptedAgentRestsAndLeavesTheQueue(t *testing.T) {
	for kind, keys := range map[string][]string{"claude": {"Escape", "C-c"}, "codex": {"Escape", "C-c"}, "opencode": {"Escape"}} { // Ctrl-C quits OpenCode
		t.Run(kind, func(t *testing.T) {
			lab := nodetest.New(t)
			m := lab.Node("solo")
			m.InstallAgents()
			dir := m.Project("app")
			m.WriteFile(filepath.Join(dir, "opencode.json"), `{"permission": {"bash": "ask"}}`)
			lab.Model.Script("endless", model.Step{Text: strings.Repeat("ONWARD it goes.\n\n", 2000), Pace: 30 * time.Millisecond})
			for _, cols := range []int{34, 250} {
				for _, key := range keys {
					hazardInterrupt(t, m, m.NewAgent("@endless", "--kind", kind, "--project", dir), cols, "ONWARD", key)
					asking := m.AwaitState(m.NewAgent("@esc touch made", "--kind", kind, "--project", dir).ID, "approval")
					if kind == "claude" && key == "C-c" { // its dialog stays, and so must the request
						m.Ctl("send", asking.ID, "--key", "ctrl-c")
						m.Refused(6, "not idle", "wait", asking.ID, "--until", "idle", "--timeout", "2s")
						moveExpect(t, m.Ctl("queue"), asking.ID)
						key = "Escape"
					}
					hazardInterrupt(t, m, asking, cols, "touch made", key)
				}
			}
		})
	}
}

func hazardInterrupt(t *testing.T, m *nodetest.Machine, a nodetest.Agent, cols int, shown, key string) {
	term := attachTo(m, cols, 30, a.ID)
	term.Await(shown)
	// A dialog ignores its first moments, and OpenCode wants the key twice.
	for presses := 0; m.Agent(a.ID).State != "idle"; presses++ {
		if presses == 8 {
			t.Fatalf("%s has no effect at %d columns:\n%s\n%s", key, cols, m.Ctl("show", a.ID), term.Screen())
		}
		term.Press(key)
		m.Try("wait", a.ID, "--until", "idle", "--timeout", "3s")
	}
	if _, err := os.Stat(filepath.Join(a.Dir, "made")); err == nil || strings.Contains(m.Ctl("queue"), a.ID) {
		t.Errorf("after %s at %d columns the command ran, or the queue is\n%s", key, cols, m.Ctl("queue"))
	}
	m.Ctl("kill", a.ID)
}

func TestTwoMachinesAndTheTerminalAnswerAtOnce(t *testing.T) {
	lab, laptop, mini := attachPair(t)
	third := lab.Node("third")
	lab.Pair(mini, third)
	mini.InstallAgents()
	dir := mini.Project("app")
	for _, kind := range []string{"claude", "codex"} {
		a := mini.NewAgent("hello", "--kind", kind, "--project", dir, "--wait")
		term := attachTo(mini, 100, 30, a.ID)
		for round := range 6 {
			file := fmt.Sprint(kind, round)
			mini.Ctl("send", a.ID, "@esc touch "+file)
			request := third.AwaitState(a.ID, "approval").Attention.ID
			term.Await(map[string]string{"claude": "Do you want to proceed", "codex": "Would you like to run"}[kind])
			answers := []*nodetest.Process{
				laptop.Start("hesperctl", "approve", a.ID, "--request", request),
				third.Start("hesperctl", "deny", a.ID, "--request", request),
			}
			<-time.After(time.Duration(round*round) * 3 * time.Millisecond) // so that each side gets to be first
			term.Press("Enter")
			results := []nodetest.Result{answers[0].Wait(), answers[1].Wait()}
			mini.AwaitState(a.ID, "done", "idle")
			_, missing := os.Stat(filepath.Join(dir, file))
			codes := []int{results[0].Code, results[1].Code}
			if t.Log(kind, codes); (missing != nil) != (codes[1] == 0) || !slices.Contains([]string{"[0 7]", "[7 0]", "[7 7]"}, fmt.Sprint(codes)) {
				t.Fatalf("%s: the answers got %v, and the file %v", kind, results, missing)
			}
		}
	}
}

func TestHistoryFollowsAnotherConfigFolder(t *testing.T) {
	m := nodetest.New(t).Node("solo")
	m.InstallAgents()
	dir := m.Project("app")
	m.Run("sh", "-c", "mkdir other && mv .claude.json .codex/config.toml other")
	m.WriteFile(".config/hesper/profiles.json", `{
		"claude": {"kind": "claude", "env": {"CLAUDE_CONFIG_DIR": "~/other"}}, "codex": {"kind": "codex", "env": {"CODEX_HOME": "~/other"}}}`)
	for kind, word := range map[string]string{"claude": "heron", "codex": "osprey"} {
		a := m.NewAgent("@say "+word, "--kind", kind, "--project", dir)
		m.AwaitAgent(a.ID, "the reply", func(a nodetest.Agent) bool { return a.Summary == word })
		nodetest.Await(t, word+" in History", func() bool { return strings.Contains(m.Ctl("history", "search", word), kind) })
	}
}

func TestAHundredThousandChangesOfStateLevelOff(t *testing.T) {
	_, laptop, mini := attachPair(t)
	a, run := limitPuppet(mini, "claude")
	caps := limitCaps{limitKeeper(a): 40, mini.Daemon().PID(): 150, laptop.Daemon().PID(): 150}
	var uses [][2]lifeUse
	turns := 0
	for range 4 {
		caps.during(t, "25,000 changes", func() {
			for range 10 {
				run(`perl -e 'print "\e]7501;state=working\a\e]7501;state=done\a" x 1250'`)
				turns += 1250
				nodetest.Await(t, fmt.Sprint("the laptop to see ", turns, " turns"), func() bool {
					var seen struct{ Turns int }
					laptop.JSON(&seen, "show", a.ID)
					return seen.Turns == turns
				})
			}
		})
		uses = append(uses, [2]lifeUse{lifeMeasure(t, mini), lifeMeasure(t, laptop)})
	}
	t.Logf("%+v", uses)
	for i, first := range uses[0] {
		if last := uses[3][i]; last.descriptors > first.descriptors+10 || last.bytes-last.parts["agents"] > first.bytes+4<<20 || last.parts["agents"] > 33<<20 { // the journal
			t.Errorf("grew from %+v to %+v", first, last)
		}
	}
}
