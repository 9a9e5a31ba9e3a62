package node

func (n *Node) wireForward() error { return nil }
