package node

import (
	"hesper/node/api"
	"hesper/node/team"
)

func (n *Node) wireTeam() error {
	teams, err := team.Open(team.Config{
		Paths: n.Paths, Router: n.Router, Docs: n.Docs, Pool: n.Pool, Projects: n.Projects, Notices: n.Notices, Agent: n.Roster.Get,
	})
	if err != nil {
		return err
	}
	n.OnClose(teams.Close)
	n.onStop(n.Roster.Changed.Subscribe(func(e api.AgentEvent) { teams.AgentChanged(*e.Agent) }))
	n.Tree.Hide = append(n.Tree.Hide, teams.Hidden)
	n.Report(teams.Problems)
	n.Go(teams.Run)
	n.Go(teams.House(n.Starter).Run)
	return nil
}
