package node

import (
	"context"

	"hesper/node/term"
)

type termParts struct {
	Term *term.Service
}

func (n *Node) wireTerm() error {
	n.Term = &term.Service{Router: n.Router, Pool: n.Pool, Host: n.Host, Roster: n.Roster, Rules: &n.Settings.Changed}
	n.Term.Serve()
	n.Go(func(ctx context.Context) error { return n.Term.Prune(ctx, n.Host.Recordings("")) })
	return n.serveSocket(n.Paths.TermSocket(), n.Term.ServeConsole)
}
