package node

type moveParts struct{}

func (n *Node) wireMove() error { return nil }
