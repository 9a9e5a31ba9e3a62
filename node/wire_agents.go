package node

import (
	"context"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/desk"
	"hesper/node/doctor"
	"hesper/node/outbox"
	"hesper/node/project"
)

type agentParts struct {
	Projects   *project.Registry
	Host       *agent.Host
	Roster     *agent.Roster
	Starter    *agent.Starter
	Replicator *agent.Replicator
	Notices    *agent.Notices
}

func (n *Node) wireAgents() (err error) {
	if n.Projects, err = project.Open(n.Paths, n.Docs); err != nil {
		return err
	}
	n.OnClose(n.Projects.Close)
	n.Projects.Serve(n.Router, func() bool { return n.Settings.Get().AllowShell })
	n.onStop(desk.Serve(n.Router, n.Docs))

	if n.Host, err = agent.OpenHost(n.Paths, agent.NewLauncher(n.Paths, n.Settings, drivers())); err != nil {
		return err
	}
	n.OnClose(n.Host.Close)
	n.Go(func(ctx context.Context) error { n.Host.Login.Get(ctx); return n.Host.Revive(ctx) })

	n.Roster = agent.NewRoster(n.Pool.Self(), n.Pool.Machine, n.Projects.Name)
	n.Router.Agents = n.Roster
	n.onStop(n.Pool.Watch(func(api.Machine) { n.Roster.Refresh() }))
	n.Go(func(ctx context.Context) error {
		return n.Projects.Changed.Until(ctx, func() (bool, error) { n.Roster.Refresh(); return false, nil })
	})
	if n.Replicator, err = agent.Replicate(n.Host, n.Roster, n.Docs); err != nil {
		return err
	}
	n.OnClose(n.Replicator.Close)
	n.Go(n.Replicator.Run)

	n.Notices = &agent.Notices{List: n.Replicator.ListNotice}
	n.Starter = &agent.Starter{Host: n.Host, Roster: n.Roster, Projects: n.Projects, Router: n.Router}
	n.Starter.Serve(n.controlsUs)
	(&agent.Operations{Router: n.Router, Host: n.Host, Roster: n.Roster, Replicator: n.Replicator, Notices: n.Notices, Controls: n.Pool.Controls}).Serve()
	doctor.Doctor{Paths: n.Paths, Router: n.Router, Launcher: n.Host.Launcher, NoMDNS: n.NoMDNS}.Serve()
	n.Go((&agent.Clock{Host: n.Host, Notices: n.Notices, Send: n.Send}).Run)
	return nil
}

// recoverAgents comes after every part has subscribed, so that each hears of
// what happened while no daemon ran.
func (n *Node) recoverAgents() error {
	n.Host.Recover()
	return nil
}

// Send queues text for an agent of this machine, once for each key.
func (n *Node) Send(_ context.Context, id api.AgentID, key, text string) error {
	_, err := n.Outbox.Send(id, outbox.Message{Key: key, Text: text})
	return err
}

func (n *Node) callerOf(pid int) api.Caller { return api.Caller{Agent: n.Host.Owner(pid)} }

func (n *Node) describe(status *api.Status) {
	status.MachineID, status.Machine, status.Agents = n.Pool.Self(), n.Pool.Name(n.Pool.Self()), map[api.State]int{}
	for _, a := range n.Roster.List() {
		status.Agents[a.State]++
	}
}
