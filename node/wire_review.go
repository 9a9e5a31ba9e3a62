package node

func (n *Node) wireReview() error { return nil }
