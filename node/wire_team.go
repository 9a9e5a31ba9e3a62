package node

func (n *Node) wireTeam() error { return nil }
