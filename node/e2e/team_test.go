package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

type teamArgs = map[string]any

var (
	teamReader = regexp.MustCompile(`For (\w+), from`)
	teamThread = regexp.MustCompile(`thread "(\w+)"`)
	teamCommit = regexp.MustCompile(`Commit (\w+)`)
)

func teamFind(re *regexp.Regexp, text string) string {
	if match := re.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func teamTool(name string, args teamArgs) model.Step {
	return model.Step{Call: model.MCP("hesper", "hesper_"+name, args)}
}

// teamPlay is what each member does with each message.
func teamPlay(r model.Request) []model.Step {
	thread := teamFind(teamThread, r.Prompt)
	hears := func(member, text string) bool {
		return teamFind(teamReader, r.Prompt) == member && strings.Contains(r.Prompt, text)
	}
	switch {
	case hears("zeus", "Add a greeting"):
		return []model.Step{teamTool("team_post", teamArgs{"thread": thread, "kind": "question", "text": "In which language?", "choices": []string{"English", "Greek"}})}
	case hears("zeus", "> Greek"):
		return []model.Step{
			teamTool("team_remember", teamArgs{"text": "The person prefers Greek."}),
			teamTool("tickets_new", teamArgs{"title": "Greet in Greek"}),
			teamTool("tickets_assign", teamArgs{"ticket": "T-1", "engineer": "hephaestus"}),
			teamTool("team_post", teamArgs{"thread": thread, "kind": "done", "text": "Opened T-1."}),
		}
	case hears("prometheus", "needs a spec"):
		return []model.Step{teamTool("tickets_spec", teamArgs{"ticket": "T-1", "text": "greeting.txt says kalimera."})}
	case hears("hephaestus", "to build"):
		return []model.Step{{Limit: 8 * time.Second}}
	case hears("hephaestus", "usage limit"):
		return []model.Step{
			teamTool("tickets_checkout", teamArgs{"ticket": "T-1"}),
			{Call: model.Write("greeting.txt", "kalimera\n")},
			{Call: model.Escalated("git add -A && git commit -m 'Greet in Greek'")},
			teamTool("tickets_submit", teamArgs{"ticket": "T-1", "text": "Added greeting.txt."}),
		}
	case hears("themis", "needs a review"):
		return []model.Step{
			teamTool("tickets_checkout", teamArgs{"ticket": "T-1"}),
			{Call: model.Shell("cat greeting.txt")},
			teamTool("tickets_review", teamArgs{"ticket": "T-1", "commit": teamFind(teamCommit, r.Prompt), "pass": true, "text": "Read: " + strings.Join(r.Results[min(1, len(r.Results)):], "")}),
		}
	case hears("zeus", "ready to be promoted"):
		return []model.Step{teamTool("tickets_promote", teamArgs{"ticket": "T-1"})}
	}
	return nil
}

func teamAwaitQueue(t *testing.T, m *nodetest.Machine, title string) (entry nodetest.Agent) {
	t.Helper()
	nodetest.Eventually(t, func() error {
		var queue []nodetest.Agent
		m.JSON(&queue, "queue")
		i := slices.IndexFunc(queue, func(a nodetest.Agent) bool { return strings.Contains(a.Attention.Title, title) })
		if i < 0 {
			shown, _ := json.Marshal(queue)
			return fmt.Errorf("the queue has no %q: %s\n%s\n%s", title, shown, m.Ctl("ls"), m.Try("tickets", "show", "1"))
		}
		entry = queue[i]
		return nil
	})
	return entry
}

func teamAwaitPost(t *testing.T, m *nodetest.Machine, channel, text string) {
	t.Helper()
	nodetest.Eventually(t, func() error {
		if posts := m.Try("channel", channel).Stdout; !strings.Contains(posts, text) {
			return fmt.Errorf("#%s has no %q:\n%s\n%s", channel, text, posts, m.Ctl("ls"))
		}
		return nil
	})
}

func TestTeamTakesARequestToMain(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	lab.Pair(laptop, mini)
	laptop.InstallAgents()
	mini.InstallAgents()
	dir := laptop.Project("app")
	laptop.Trust(laptop.Path("worktrees/app/themis"))
	mini.Trust(mini.Path("projects/app"))
	mini.Trust(mini.Path("worktrees/app/hephaestus"))
	lab.Model.ScriptFunc("", func(r model.Request) model.Step {
		if steps := teamPlay(r); len(r.Results) < len(steps) {
			return steps[len(r.Results)]
		}
		return model.Step{Text: "Done."}
	})
	t.Cleanup(func() {
		for _, r := range lab.Model.Requests() {
			if t.Failed() {
				t.Logf("%.80q: %.300q", r.Prompt, r.Results[max(0, len(r.Results)-1):])
			}
		}
	})

	var team api.Team
	laptop.JSON(&team, "team", "up", "--project", dir, "--kind", "claude", "--kind", "hephaestus=codex", "--machine", "hephaestus=mini")
	if len(team.Members) != 7 || slices.ContainsFunc(laptop.Agents(), func(a nodetest.Agent) bool { return a.State != "asleep" || a.PID != 0 }) {
		t.Fatalf("a new team is not seven sleepers:\n%s", laptop.Ctl("ls"))
	}
	laptop.Ctl("team", "mode", "safe")
	laptop.Ctl("post", "general", "Add a greeting, please.")
	mini.Ctl("choose", teamAwaitQueue(t, mini, "In which language?").ID, "2")
	laptop.Ctl("approve", teamAwaitQueue(t, laptop, "Approve the spec").ID)

	teamAwaitPost(t, laptop, "general", "Hephaestus is at its usage limit")
	laptop.Ctl("wait", "Zeus")
	laptop.Ctl("sleep", "Zeus")
	laptop.KillDaemon()
	laptop.StartDaemon()
	teamAwaitPost(t, laptop, "general", "Hephaestus is back at work")

	gate := teamAwaitQueue(t, mini, "Approve for main")
	if !strings.Contains(gate.Attention.Detail, "Read: kalimera") || laptop.Git(dir, "rev-list", "--count", "main") != "1" {
		t.Fatalf("at the second gate, main has moved or the reviewer saw nothing: %s", gate.Attention.Detail)
	}
	mini.Ctl("tickets", "approve", "T-1")
	teamAwaitPost(t, mini, "general", "T-1 is on main")
	if got := laptop.Git(dir, "show", "main:greeting.txt"); got != "kalimera" || laptop.Git(dir, "status", "--porcelain") != "" {
		t.Errorf("main has %q, or the checkout is not clean", got)
	}

	resumed, _ := lab.Model.Last("ready to be promoted")
	if !strings.Contains(resumed.Body, "- The person prefers Greek.") || !strings.Contains(resumed.Body, "Your open tickets") {
		t.Error("the resumed manager was not given its memory and its ticket")
	}
	if slices.ContainsFunc(resumed.Tools, func(tool string) bool { return strings.HasSuffix(tool, "tickets_review") }) {
		t.Error("the manager sees the reviewer's tool")
	}
	turns := 0
	for _, r := range lab.Model.Requests() {
		if len(r.Results) == 0 {
			turns++
		}
	}
	if turns != 7 {
		t.Errorf("the request took %d turns, for 7 messages", turns)
	}

	laptop.WriteFile(team.Files+"/hephaestus/memory.md", "- Tabs, never spaces.")
	laptop.Ctl("wait", "Hephaestus")
	laptop.Ctl("sleep", "Hephaestus")
	laptop.Ctl("post", "hephaestus", "What do you know?")
	nodetest.Await(t, "the engineer to wake", func() (woke bool) { resumed, woke = lab.Model.Last("What do you know?"); return woke })
	if !strings.Contains(resumed.Body, "Tabs, never spaces.") {
		t.Error("the resumed engineer was not given its edited memory")
	}
}

func TestTeamPostsWrittenOfflineAreActedOnOnce(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	home, away, guest := lab.Node("home"), lab.Node("away"), lab.Node("guest")
	lab.Pair(home, away)
	lab.Pair(home, guest, "--no-control")
	treePuppets(t, home)
	home.WriteFile(".config/hesper/settings.json", `{"defaults": {"kind": "claude", "kinds": {"claude": "careful"}}}`)
	away.Refused(3, "there is no team", "post", "general", "hello")
	if _, err := os.Stat(filepath.Join(away.StateDir, "team.db")); err == nil {
		t.Error("a machine without a team has a database for one")
	}
	var team api.Team
	home.JSON(&team, "team", "up", "--project", home.Project("app"))
	home.Ctl("team", "down")
	if left := home.Agents(); len(left) > 0 {
		t.Errorf("a team that is down has %+v", left)
	}
	home.Ctl("team", "up", "--project", "app")
	if back := home.Agent("Zeus"); back.ID != string(team.Members[0].Agent) || back.State != "asleep" {
		t.Errorf("the manager came back as %+v", back)
	}
	home.Refused(5, "the other members can move", "move", "Zeus", "--to", "away")
	for _, m := range []*nodetest.Machine{away, guest} {
		nodetest.Await(t, "the team", func() bool { return m.Try("channel", "general").Code == 0 })
	}
	guest.Refused(5, "no control of home", "post", "general", "from the guest")
	teamAwaitPost(t, home, "general", "not acted on")
	guest.Refused(5, "control", "team", "mode", "watched")
	away.Refused(3, "@zoos is not on the team", "post", "general", "@zoos misspelt")
	teamAwaitPost(t, home, "general", "misspelt")

	home.StopDaemon()
	away.AwaitOffline(home)
	if said := away.Ctl("post", "general", "written offline") + away.Ctl("tickets", "new", "Opened offline"); strings.Count(said, "home is unreachable") != 2 {
		t.Errorf("offline, it said: %s", said)
	}
	waiting := func(member int) (sends []api.Send) {
		home.JSON(&sends, "sends", string(team.Members[member].Agent))
		return sends
	}
	for round := range 2 {
		home.StartDaemon()
		nodetest.Await(t, "the offline posts", func() bool { return len(waiting(0)) > 0 && len(waiting(1)) > 0 })
		home.Ctl("post", "general", "--kind", "status", fmt.Sprint("round ", round))
		teamAwaitPost(t, away, "general", fmt.Sprint("round ", round))
		var tickets []api.Ticket
		nodetest.Await(t, "the ticket, which is in another document", func() bool {
			away.JSON(&tickets, "tickets", "ls")
			return len(tickets) > 0
		})
		if sends := waiting(0); len(sends) != 1 || !strings.Contains(sends[0].Text, "written offline") || len(tickets) != 1 {
			t.Fatalf("the manager has %+v, and the tickets are %+v", sends, tickets)
		}
		home.KillDaemon()
	}
}
