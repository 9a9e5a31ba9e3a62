package node

import "hesper/node/review"

func (n *Node) wireReview() error {
	n.Go(review.New(review.Parts{
		Self: n.Pool.Self(), Router: n.Router, Host: n.Host, Roster: n.Roster, Checkpoints: n.Mover.Checkpoints, Outbox: n.Outbox,
	}).Run)
	return nil
}
