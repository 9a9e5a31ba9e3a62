package node

type historyParts struct{}

func (n *Node) wireHistory() error { return nil }
