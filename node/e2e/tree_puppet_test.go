package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/pty/sock"
)

// Run as an agent, this test binary passes connections on to its daemon, so that
// a test can make calls as that agent.
func init() {
	if os.Getenv("TREE_PUPPET") == "" {
		return
	}
	state := os.Getenv("HESPER_STATE_DIR")
	listener, err := sock.Listen(filepath.Join(state, "puppet-"+os.Getenv("HESPER_AGENT_ID")))
	for err == nil {
		var near, far io.ReadWriteCloser
		if near, err = listener.Accept(); err == nil {
			far, err = sock.Dial(filepath.Join(state, "hesperd.sock"))
			go func() { _, _ = io.Copy(near, far); near.Close() }()
			go func() { _, _ = io.Copy(far, near); far.Close() }()
		}
	}
	os.Exit(1)
}

// treePuppets adds the profiles free (a shell), careful (prompts) and bold (does not).
func treePuppets(t *testing.T, machines ...*nodetest.Machine) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range machines {
		m.WriteFile(".config/hesper/profiles.json", fmt.Sprintf(`{
			"free": {"kind": "shell", "argv": [%[1]q], "env": {"TREE_PUPPET": "1"}},
			"careful": {"kind": "claude", "argv": [%[1]q], "env": {"TREE_PUPPET": "1"}},
			"bold": {"kind": "claude", "argv": [%[1]q, "--dangerously-skip-permissions"], "env": {"TREE_PUPPET": "1"}}}`, self))
	}
}

type treePuppet struct {
	*api.Client
	ID api.AgentID
	t  *testing.T
}

func treeDial(t *testing.T, m *nodetest.Machine, id api.AgentID) treePuppet {
	p := treePuppet{ID: id, t: t}
	nodetest.Eventually(t, func() error {
		conn, err := sock.Dial(filepath.Join(m.StateDir, "puppet-"+string(id)))
		if err == nil {
			p.Client = api.NewClient(conn)
			t.Cleanup(func() { p.Close() })
		}
		return err
	})
	return p
}

func treeRoot(t *testing.T, m *nodetest.Machine, profile string, flags ...string) treePuppet {
	return treeDial(t, m, api.AgentID(m.NewAgent(append(flags, "--profile", profile)...).ID))
}

func (p treePuppet) try(on *nodetest.Machine, n api.NewAgent) (api.Agent, error) {
	n.Machine = on.Name
	return api.AgentsNew.Call(p.t.Context(), p, n)
}

func (p treePuppet) spawn(on *nodetest.Machine, n api.NewAgent) treePuppet {
	p.t.Helper()
	child, err := p.try(on, n)
	if err != nil || child.Parent != p.ID {
		p.t.Fatalf("spawned %+v, %v", child, err)
	}
	return treeDial(p.t, on, child.ID)
}

// refused reports whether the operation is forbidden, leaving a feed at its first item.
func (p treePuppet) refused(op *api.Decl, target api.AgentID) bool {
	params := map[string]any{}
	for _, field := range api.Fields(op.Params) {
		switch field.Name {
		case "agent":
			params["agent"] = target
		case "decision":
			params["decision"] = api.Allow
		}
	}
	raw, _ := json.Marshal(params)
	_, err := p.Invoke(p.t.Context(), api.Request{Op: op.Name, Params: raw}, func(json.RawMessage) error { return context.Canceled })
	return api.CodeOf(err) == api.Forbidden
}
