package node

import "hesper/node/move"

type moveParts struct {
	// Mover has the Checkpoints that other parts build on.
	Mover *move.Mover
}

func (n *Node) wireMove() (err error) {
	n.Mover, err = move.Open(move.Parts{
		Paths: n.Paths, Router: n.Router, Pool: n.Pool, Host: n.Host, Roster: n.Roster,
		Starter: n.Starter, Notices: n.Notices, Projects: n.Projects, Outbox: n.Outbox, Attachments: n.Attachments,
	})
	if err != nil {
		return err
	}
	n.Go(n.Mover.Run)
	n.OnClose(n.Mover.Close)
	return nil
}
