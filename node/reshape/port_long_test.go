//go:build long

package reshape_test

import (
	"regexp"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

func TestAnAgentPortsEditsThatAnUpgradeStranded(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Machine("laptop")
	m.InstallAgents()
	m.StartDaemon()
	m.Ctl("wall", "reset")
	m.StopDaemon()

	// An older Hesper had another first line in this file, and the person changed that line.
	dir := m.Path(".config/hesper/wall")
	file := dir + "/surfaces/index.ts"
	stock := m.ReadFile(file)
	first, rest, _ := strings.Cut(stock, "\n")
	m.WriteFile(file, "// older\n"+rest)
	m.Git(dir, "commit", "-qam", "An older stock wall")
	m.Git(dir, "branch", "-f", "stock")
	const mine = `console.debug("mine");`
	m.WriteFile(file, mine+" // @port\n"+rest)
	state := m.StateDir + "/wall-edits.json"
	m.WriteFile(state, regexp.MustCompile(`"stock":"\w+"`).ReplaceAllString(m.ReadFile(state), `"stock":"older"`))

	tool := func(name string, input map[string]any) model.Step { return model.Step{Call: model.Tool(name, input)} }
	lab.Model.Script("port",
		tool("Read", map[string]any{"file_path": file}),
		tool("Edit", map[string]any{"file_path": file, "old_string": first, "new_string": mine + "\n" + first}),
		model.Step{Text: "Ported."})
	m.Trust(dir)
	m.StartDaemon()
	var queue []api.Agent
	nodetest.Await(t, "the offer to port the edits", func() bool { m.JSON(&queue, "queue"); return len(queue) == 1 })
	if m.ReadFile(file) != stock {
		t.Fatalf("the source is not the stock one:\n%s", m.ReadFile(file))
	}
	m.Ctl("choose", string(queue[0].ID), "1")

	var edits api.WallEdits
	nodetest.Await(t, "the ported edits as a change that waits", func() bool {
		m.JSON(&edits, "wall", "changes")
		return len(edits.Changes) == 1 && edits.Preview != "" && !edits.Busy
	})
	m.Ctl("wall", "keep")
	m.JSON(&edits, "wall", "changes")
	if edits.Kept == "" || edits.Changes[0].Subject != "Port my earlier edits to this version of the wall" || m.ReadFile(file) != mine+"\n"+stock {
		t.Fatalf("after the port: %+v", edits)
	}
	if m.JSON(&queue, "queue"); len(queue) > 0 {
		t.Fatalf("the offer stays: %+v", queue)
	}
}
