package node

func (n *Node) wireTree() error { return nil }
