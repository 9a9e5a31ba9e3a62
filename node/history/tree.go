package history

import (
	"context"
	"slices"

	"hesper/node/api"
	"hesper/node/history/index"
)

// treeNode is an agent of a past tree, with its last conversation.
type treeNode struct {
	copies copies
	depth  int
}

// treeOf lists the tree that a conversation was part of, depth first and in the
// order in which its agents began.
func (q *queries) treeOf(cs copies) ([]treeNode, error) {
	return index.Read(q.index, func(v *index.View) (nodes []treeNode, err error) {
		root := cs
		for depth := 0; root.agent().Parent != "" && depth < maxDepth; depth++ {
			parent, err := lastConversation(v, root.agent().Parent)
			if err != nil {
				return nil, err
			}
			if parent == nil {
				break
			}
			root = parent
		}
		seen := map[api.AgentID]bool{}
		var visit func(node copies, depth int) error
		visit = func(node copies, depth int) error {
			id := node.agent().Node
			if seen[id] {
				return nil
			}
			if seen[id] = true; id == cs.agent().Node {
				node = cs
			}
			nodes = append(nodes, treeNode{node, depth})
			children, err := v.Children(id)
			slices.SortStableFunc(children, func(a, b *index.Copy) int { return a.Started.Compare(b.Started) })
			for _, c := range children {
				var child copies
				if err == nil {
					child, err = lastConversation(v, c.Agent.Node)
				}
				if err == nil && child != nil {
					err = visit(child, depth+1)
				}
			}
			return err
		}
		err = visit(root, 0)
		return nodes, err
	})
}

func lastConversation(v *index.View, node api.AgentID) (copies, error) {
	all, err := v.OfAgent(node)
	if i := slices.IndexFunc(all, func(c *index.Copy) bool { return c.Worthwhile() }); i >= 0 {
		return v.Copies(all[i].ID)
	}
	return nil, err
}

func (q *queries) past(n treeNode, occupants map[string]api.Agent) api.PastAgent {
	agent := n.copies.agent()
	return api.PastAgent{Conversation: q.describe(n.copies, occupants), Name: agent.Name, Role: agent.Role, Depth: n.depth}
}

func (q *queries) tree(ctx context.Context, ref api.ConversationRef) ([]api.PastAgent, error) {
	q.own.settle(ctx)
	cs, err := q.find(ctx, ref)
	if err != nil {
		return nil, err
	}
	nodes, err := q.treeOf(cs)
	out, occupants := make([]api.PastAgent, len(nodes)), q.occupants()
	for i, n := range nodes {
		out[i] = q.past(n, occupants)
	}
	return out, err
}

// revive resumes parents before their children, so each finds its own again. A
// node that fails does not hold up the others.
func (c *continuer) revive(ctx context.Context, req api.ReviveTree) (out []api.PastAgent, err error) {
	cs, err := c.find(ctx, req.ConversationRef)
	if err != nil {
		return nil, err
	}
	nodes := []treeNode{{copies: cs}}
	if !req.Only {
		if nodes, err = c.treeOf(cs); err != nil {
			return nil, err
		}
	}
	revived := map[api.AgentID]api.AgentID{}
	for _, n := range nodes {
		past := c.past(n, nil)
		api.Progress(ctx, api.Step{Text: "reviving " + past.Title, Done: int64(len(out)), Total: int64(len(nodes))})
		continued, err := c.resumeCopies(ctx, n.copies, api.ContinueConversation{}, revived[n.copies.agent().Parent])
		switch {
		case err != nil && len(nodes) == 1:
			return nil, err
		case err != nil:
			past.Error = err.Error()
		default:
			revived[n.copies.agent().Node] = continued.ID
			past.Agent, past.Parent, past.Live, past.Notes = continued.ID, continued.Parent, true, continued.Notes
		}
		out = append(out, past)
	}
	return out, nil
}
