package node

import (
	"hesper/node/api"
	"hesper/node/tree"
)

type treeParts struct {
	Tree *tree.Tree
}

func (n *Node) wireTree() (err error) {
	n.Tree, err = tree.Open(tree.Config{
		Paths: n.Paths, Router: n.Router, Starter: n.Starter, Outbox: n.Outbox, Notices: n.Notices, Docs: n.Docs, ControlsUs: n.controlsUs,
	})
	if err != nil {
		return err
	}
	n.OnClose(n.Tree.Close)
	n.Go(n.Tree.Run)
	return nil
}

func (n *Node) controlsUs(machine api.MachineID) bool { return n.Pool.Controls(machine, n.Pool.Self()) }
