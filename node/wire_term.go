package node

type termParts struct{}

func (n *Node) wireTerm() error { return nil }
