package node

import "hesper/node/history"

func (n *Node) wireHistory() error {
	h, err := history.Open(history.Config{
		Paths: n.Paths, Router: n.Router, Settings: n.Settings, Docs: n.Docs, Pool: n.Pool,
		Projects: n.Projects, Host: n.Host, Roster: n.Roster, Starter: n.Starter,
	})
	if err != nil {
		return err
	}
	n.OnClose(h.Close)
	n.Go(h.Run)
	return nil
}
