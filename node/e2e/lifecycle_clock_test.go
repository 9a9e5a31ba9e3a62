package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

func TestHeldAgentsContinueOnceAndIdleOnesSleep(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Node("solo")
	m.InstallAgents()
	m.WriteFile(".config/hesper/settings.json", `{"resumeAfterLimit": true}`)
	lab.Model.Script("spent", model.Step{Limit: 3 * time.Second})
	lab.Model.Script("later", model.Step{Limit: 10 * time.Second})
	continued := func() (most int) {
		for _, r := range lab.Model.Requests() {
			most = max(most, len(slices.DeleteFunc(slices.Clone(r.Prompts), func(p string) bool { return !strings.Contains(p, "limit has reset") })))
		}
		return most
	}
	id := m.NewAgent("@spent", "--kind", "codex", "--project", m.Project("app")).ID
	if m.Ctl("wait", id, "--until", "done", "--timeout", "2m"); continued() != 1 {
		t.Fatalf("it was continued %d times", continued())
	}

	m.Ctl("send", id, "@later")
	var held struct{ ResetAt time.Time }
	nodetest.Await(t, "a reset time", func() bool { m.JSON(&held, "show", id); return !held.ResetAt.IsZero() })
	m.PowerOff()
	nodetest.Await(t, "the reset", func() bool { return time.Now().After(held.ResetAt) })
	m.StartDaemon()
	if asking := m.AwaitState(id+"-limit", "question"); continued() != 1 || m.AwaitState(id, "held").ID != id {
		t.Fatalf("while the queue asks %+v, it was continued %d times", asking.Attention, continued())
	}
	m.Ctl("choose", id+"-limit", "1")
	if m.Ctl("wait", id, "--until", "done", "--timeout", "2m"); continued() != 2 {
		t.Fatalf("it was continued %d times", continued())
	}

	m.WriteFile(".config/hesper/settings.json", `{"sleepAfter": "100ms"}`)
	m.AwaitState(id, "asleep")
}
