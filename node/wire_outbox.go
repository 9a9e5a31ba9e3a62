package node

type outboxParts struct{}

func (n *Node) wireOutbox() error { return nil }
