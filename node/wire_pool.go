package node

type poolParts struct{}

func (n *Node) wirePool() error { return nil }
