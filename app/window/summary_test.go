package window

import (
	"testing"

	"hesper/app/wall/page"
	"hesper/node/api"
)

func TestSummaryCountsAndNews(t *testing.T) {
	agents := map[api.AgentID]api.Agent{
		"a": {ID: "a", Name: "fix\x1b[2J\nit", Reachable: true, State: api.Approval, Attention: &api.Attention{ID: "1"}},
		"b": {ID: "b", Name: "docs", Reachable: true, State: api.Done, Unread: true, Labels: map[string]string{api.LabelReview: "1 +1 -0"}},
		"c": {ID: "c", Reachable: true, State: api.Working},
		"d": {ID: "d", State: api.Working},
		"e": {ID: "e", Reachable: true, State: api.Errored, Closed: true},
		"f": {ID: "f", Reachable: true, State: api.Done, Unread: true},
	}
	before := summarize(agents)
	if got := before.counts(); got != "1 needs you, 1 to review, 1 working" {
		t.Error(got)
	}
	if got := before.entries(); got[0].title != "fix\uFFFD[2J it needs you" || got[1].route != "review?agent=b" {
		t.Errorf("%q", got)
	}
	agents["a"].Attention.ID = "2"
	if news := summarize(agents).missingFrom(before); len(news) != 1 || news[0].id != "a 2" {
		t.Errorf("a second request gave %q", news)
	}
}

func TestKeysThatDependOnFocusStayWithThePage(t *testing.T) {
	commands := page.Commands()
	keys, got := defaultKeys(commands, true), map[string]string{}
	for _, c := range commands {
		got[c.ID] = accelerator(menuChord(c, commands, keys))
	}
	for id, want := range map[string]string{
		"answer.allow": "", "tile.focus": "", "edit.undo": "", "terminal.copy": "",
		"go.next": "alt+super+Right", "tile.window": "alt+super+return",
	} {
		if got[id] != want {
			t.Errorf("%s has %q, want %q", id, got[id], want)
		}
	}
}
