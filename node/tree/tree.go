// Package tree lets agents use the pool: what an agent starts is its child,
// within limits, and a child's outcome comes back to its parent as a report.
//
// The rules are a guard rail for agents that mean well, not a sandbox: an agent
// that may run commands can do whatever its user can.
package tree

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"hesper/crdt"
	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/outbox"
	"hesper/node/settings"
)

// The labels of an agent in a tree.
const (
	rootLabel  = "tree.root"
	depthLabel = "tree.depth"
	// ToolsLabel, if set, lists with commas the only tools that an agent has.
	ToolsLabel = "tree.tools"
	// reportLabel is due from a task until its report, then sending until that
	// is in the parent's queue.
	reportLabel  = "tree.report"
	due, sending = "due", "sending"
)

// Config is what a Tree is made of.
type Config struct {
	Paths   api.Paths
	Router  *api.Router
	Starter *agent.Starter
	Outbox  *outbox.Box
	Notices *agent.Notices
	Docs    *crdt.Store
	// ControlsUs says whether a machine has control of this one.
	ControlsUs func(api.MachineID) bool
}

// Tree applies the rules of trees on one machine.
type Tree struct {
	// Hide, added to before the daemon serves, keeps a tool out of a caller's
	// list. The agent is the zero value for a person.
	Hide []func(caller api.Agent, tool *api.Decl) bool

	host    *agent.Host
	roster  *agent.Roster
	roles   *settings.File[roleFile]
	log     *Log
	reports *reports

	mu sync.Mutex // guards starting
	// starting holds the children that count before the roster shows them live.
	starting map[api.AgentID]reservation
}

type reservation struct {
	parent api.AgentID
	until  time.Time // zero while its start is under way
}

// Open sets the rules up on the router, the starter and the host.
func Open(cfg Config) (*Tree, error) {
	host, roster := cfg.Starter.Host, cfg.Starter.Roster
	t := &Tree{
		host: host, roster: roster, log: &Log{docs: cfg.Docs, roster: roster}, starting: map[api.AgentID]reservation{},
		roles: settings.Follow(host.Settings(), rolesFile, func() roleFile { return nil }, checkRoles),
	}
	var err error
	if t.reports, err = openReports(filepath.Join(cfg.Paths.State, "reports.db"), cfg, t.log); err != nil {
		return nil, err
	}
	cfg.Starter.Around = slices.Insert(cfg.Starter.Around, 0, t.limit)
	cfg.Starter.Shape = append(cfg.Starter.Shape, t.applyRole, t.shapeChild)
	host.BeforeLaunch = append(host.BeforeLaunch, func(_ context.Context, _ agent.Record, l *driver.Launch) error {
		l.MCP = append(l.MCP, driver.MCPServer{Name: "hesper", Argv: []string{cfg.Paths.Program("hesperctl"), "mcp"}, Trusted: true})
		return nil
	})
	host.Changed.Subscribe(t.log.noteSpawn)
	cfg.Router.Guard(t.guard)
	cfg.Router.Wrap(t.observe)
	api.AgentsReport.Handle(cfg.Router, t.reports.report)
	api.TreeDeliver.Handle(cfg.Router, t.reports.receive)
	api.TreeLog.Handle(cfg.Router, t.log.list)
	api.TreeTools.Handle(cfg.Router, t.tools)
	return t, nil
}

// Run carries reports and writes the log until ctx ends.
func (t *Tree) Run(ctx context.Context) error {
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() { t.log.run(ctx) })
	return t.reports.run(ctx)
}

// Close releases the store of reports.
func (t *Tree) Close() error { return t.reports.db.Close() }

func depthOf(a api.Agent) int {
	depth, _ := strconv.Atoi(a.Labels[depthLabel])
	return depth
}

func rootOf(a api.Agent) api.AgentID {
	if root := a.Labels[rootLabel]; root != "" {
		return api.AgentID(root)
	}
	return a.ID
}

// observe records what is done to a child, and keeps track of what it owes.
func (t *Tree) observe(call api.Call, serve func() error) error {
	child, here := t.host.Get(call.Agent)
	if !here || child.Parent == "" && len(t.roster.Children(child.ID)) == 0 {
		return serve()
	}
	kind := "kill"
	switch call.Op {
	case api.AgentsSend.Decl:
		kind = "send"
	case api.AgentsKill.Decl, api.AgentsStop.Decl, api.AgentsClose.Decl, api.AgentsRemove.Decl:
	default:
		return serve()
	}
	// A parent that ends its child needs no report of that.
	dismissed := kind == "kill" && child.Parent != "" && call.Caller.Agent == child.Parent
	if dismissed {
		t.reports.owe(child.ID, "")
	}
	if err := serve(); err != nil {
		if dismissed {
			t.reports.owe(child.ID, child.Labels[reportLabel])
		}
		return err
	}
	t.log.add(rootOf(child.Agent), api.TreeEvent{Type: kind, From: call.Caller.Agent, To: child.ID})
	return nil
}

// childrenKey is where a parent's record keeps whom it started, and where. Any
// member can list an agent that names a parent; only these may report to it.
const (
	childrenKey  = "tree.children"
	keptChildren = 128
)

type spawned struct {
	ID      api.AgentID   `json:"id"`
	Machine api.MachineID `json:"machine"`
}

func childrenOf(r agent.Record) (children []spawned) {
	_ = json.Unmarshal(r.Extra[childrenKey], &children)
	return children
}

func remember(r *agent.Record, child spawned) {
	children := append(slices.DeleteFunc(childrenOf(*r), func(c spawned) bool { return c.ID == child.ID }), child)
	if r.Extra == nil {
		r.Extra = map[string]json.RawMessage{}
	}
	r.Extra[childrenKey], _ = api.Marshal(children[max(0, len(children)-keptChildren):])
}
