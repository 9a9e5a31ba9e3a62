package node

import "hesper/node/api"

type agentParts struct{}

func (n *Node) wireAgents() error { return nil }

func (n *Node) callerOf(int) api.Caller { return api.Caller{} }
func (n *Node) describe(*api.Status)    {}
