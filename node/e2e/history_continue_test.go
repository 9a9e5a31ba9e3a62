package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

// histTurn sends a prompt and waits for its turn to end.
func histTurn(m *nodetest.Machine, agent, prompt string) {
	m.Ctl("send", agent, prompt)
	m.Ctl("wait", agent, "--until", "done", "--timeout", "2m")
}

// histHeard waits until the model has been asked something that holds a text.
func histHeard(t *testing.T, lab *nodetest.Lab, text string) (found model.Request) {
	t.Helper()
	nodetest.Await(t, "the model to hear "+text, func() bool {
		return slices.ContainsFunc(lab.Model.Requests(), func(r model.Request) bool {
			found = r
			return strings.Contains(r.Prompt, text) && len(r.Tools) > 1
		})
	})
	return found
}

func histContinue(m *nodetest.Machine, args ...string) (c api.Continued) {
	m.JSON(&c, append([]string{"history"}, args...)...)
	return c
}

func histPair(t *testing.T) (lab *nodetest.Lab, laptop, mini *nodetest.Machine) {
	lab = nodetest.New(t)
	laptop, mini = lab.Machine("laptop"), lab.Machine("mini")
	for _, m := range []*nodetest.Machine{laptop, mini} {
		m.InstallAgents()
		m.StartDaemon()
	}
	lab.Pair(laptop, mini)
	return lab, laptop, mini
}

// histAnswerTokens is what the scripted model says that each answer cost.
const histAnswerTokens = 42

// histKinds are the CLIs whose conversations are continued; the long tests add the slower ones.
var histKinds = []string{"claude"}

func TestHistoryContinuesWhileItsMachineIsOff(t *testing.T) {
	t.Parallel()
	for _, kind := range histKinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			lab, laptop, mini := histPair(t)
			there, here := mini.Project("app"), laptop.Path("projects/app")
			laptop.Git(laptop.Home, "clone", "-q", there, here)
			laptop.Git(here, "remote", "remove", "origin")
			laptop.Trust(here)
			a := mini.NewAgent("Begin the work", "--kind", kind, "--project", there)
			mini.AwaitState(a.ID, "done")
			histTurn(mini, a.ID, "@say the heron stands in the reeds")
			histTurn(mini, a.ID, "Wrap up")
			// A turn counts from its prompt; only the tokens show that its answer is there too.
			c := histAwait(t, laptop, 1, "heron stands in", histMirrored, func(c api.Conversation) bool { return c.Turns == 3 && c.Tokens.Output == 3*histAnswerTokens })
			if again := histContinue(laptop, "resume", c.ID); string(again.ID) != a.ID || !c.Live || again.Forked {
				t.Fatalf("a live conversation was started twice: %+v", again)
			}

			mini.PowerOff()
			laptop.AwaitOffline(mini)
			c = histAwait(t, laptop, 1, "heron stands in", func(c api.Conversation) bool { return !c.Reachable })
			fork := histContinue(laptop, "resume", c.ID, "Which bird was it?")
			if !fork.Forked || fork.Machine != "laptop" || fork.Dir != here || !strings.Contains(fmt.Sprint(fork.Notes), "this is a fork") {
				t.Errorf("%+v", fork)
			}
			if asked := histHeard(t, lab, "Which bird"); !strings.Contains(asked.Body, "the heron stands in the reeds") {
				t.Errorf("the model got only %q", asked.Prompts)
			}
			laptop.AwaitState(string(fork.ID), "done")
			histAwait(t, laptop, 1, "which bird", func(f api.Conversation) bool { return f.ID != c.ID && f.Agent == fork.ID })
			nodetest.Eventually(t, func() error {
				if got := histStats(laptop); got.Tokens.Output != c.Tokens.Output/3*4 {
					return fmt.Errorf("four turns count as %+v, and three as %+v", got.Tokens, c.Tokens)
				}
				return nil
			})
			var original api.Transcript
			if laptop.JSON(&original, "history", "show", c.ID); original.Machine != "mini" {
				t.Errorf("the borrowed copy passes for the original: %+v", original.Conversation)
			}
		})
	}
}

func TestHistoryContinuesClaudeInCodex(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Machine("solo")
	m.InstallAgents()
	m.StartDaemon()
	a := m.NewAgent("Mend the heron's nest", "--kind", "claude", "--project", m.Project("app"))
	m.AwaitState(a.ID, "done")
	histTurn(m, a.ID, "@sh ls missing")
	histAwait(t, m, 1, `"ls missing" Done`)
	next := histContinue(m, "continue-as", a.ID, "--kind", "codex", "@say Taken over")
	asked := histHeard(t, lab, "Mend the heron's nest\n\n## Last commands\n\n- `ls missing`: exit status 2")
	if next.Kind != api.Codex || next.Dir != a.Dir || !strings.HasPrefix(asked.Model, "gpt") {
		t.Errorf("%+v asked %s", next, asked.Model)
	}
}

func TestHistoryResumesWhatHesperDidNotStart(t *testing.T) {
	t.Parallel()
	lab, laptop, mini := histPair(t)
	dir := mini.Project("app")
	laptop.Trust(laptop.Path("projects/app"))
	own := mini.Terminal(120, 40, dir, "claude", "Remember the heron")
	own.Await("Mock reply.")
	c := histAwait(t, laptop, 1, "remember the heron")
	laptop.Refused(7, "open outside Hesper", "history", "resume", c.ID)
	own.Type("/exit")
	own.Await("/exit") // read together with the text, Enter would be part of a paste
	own.Press("Enter")
	mini.WriteFile(dir+"/draft.txt", "uncommitted")

	var moved api.Continued
	nodetest.Eventually(t, func() error {
		return laptop.TryJSON(&moved, "history", "resume", c.ID, "--machine", "laptop", "Which bird was it?")
	})
	if moved.Forked || moved.Machine != "laptop" || moved.Session != c.Session || laptop.ReadFile(moved.Dir+"/draft.txt") != "uncommitted" {
		t.Errorf("%+v", moved)
	}
	if asked := histHeard(t, lab, "Which bird"); !strings.Contains(asked.Body, "Remember the heron") {
		t.Errorf("the model got only %q", asked.Prompts)
	}
	histAwait(t, mini, 1, "heron bird", func(now api.Conversation) bool { return now.ID == c.ID && now.Machine == "laptop" && now.Live })
	mini.Refused(7, "is running", "history", "delete", c.ID)
}

func TestHistoryRevivesATreeAndRestoresItsFiles(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Machine("solo")
	m.InstallAgents()
	m.StartDaemon()
	dir := m.Project("app")
	m.WriteFile(".claude/settings.json", `{"permissions": {"allow": ["Bash"]}}`)
	root := m.NewAgent("@sh echo work > made.txt; hesperctl new 'Help out' --kind claude --name helper", "--kind", "claude", "--name", "boss", "--project", dir)
	m.AwaitState(root.ID, "done")
	child := m.AwaitState("helper", "done")
	histAwait(t, m, 2, "", func(c api.Conversation) bool { return c.Agent != "" && c.Tokens.Output > 0 })
	m.Ctl("rm", child.ID, "--force")
	m.Ctl("rm", root.ID, "--force")
	if err := os.Remove(dir + "/made.txt"); err != nil {
		t.Fatal(err)
	}
	var restored api.Restored
	if m.JSON(&restored, "history", "restore", root.ID); restored.Dir == dir || m.ReadFile(restored.Dir+"/made.txt") != "work\n" {
		t.Errorf("%+v", restored)
	}

	shape := func(command ...string) (shape string) {
		var nodes []api.PastAgent
		m.JSON(&nodes, append([]string{"history"}, command...)...)
		for _, n := range nodes {
			shape += fmt.Sprint(n.Depth, n.Name, " ", n.Live, ";")
		}
		return shape
	}
	if got := shape("tree", child.ID); got != "0boss false;1helper false;" {
		t.Errorf("the tree is %s", got)
	}
	if got := shape("revive", root.ID, "--only") + shape("tree", child.ID) + shape("revive", child.ID); got != "0boss true;0boss true;1helper false;0boss true;1helper true;" {
		t.Errorf("revived as %s", got)
	}
	if boss, helper := m.Agent("boss"), m.Agent("helper"); helper.Parent != boss.ID || helper.Session != child.Session || len(m.Agents()) != 2 {
		t.Errorf("%+v", m.Agents())
	}
}
