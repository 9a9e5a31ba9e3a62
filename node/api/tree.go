package api

import (
	"encoding/json"
	"time"
)

// ReportText is what an agent tells its parent.
type ReportText struct {
	Text string `json:"text" help:"the outcome, in brief: what was done, what was found, what is left"`
}

// Reported says how far a report has come.
type Reported struct {
	Parent AgentID `json:"parent"`
	State  string  `json:"state" help:"queued: in the parent's queue; stored: kept here until its machine can be reached"`
}

// DeliverReport carries a report to the parent's machine.
type DeliverReport struct {
	Target
	Key  string  `json:"key"`
	From AgentID `json:"from"`
	Text string  `json:"text"`
}

// TreeRef names any agent of a tree, which may be long gone.
type TreeRef struct {
	Agent string `json:"agent" help:"an agent's id or name"`
}

// TreeEvent is one thing that happened in a tree. It has none of the text.
type TreeEvent struct {
	Type string    `json:"type" help:"spawn, send, kill or report"`
	Time time.Time `json:"time" help:"by the clock of the machine that recorded it"`
	From AgentID   `json:"from,omitempty" help:"empty for a person"`
	To   AgentID   `json:"to"`
	Note string    `json:"note,omitempty"`
}

// MCPMessage is one message of the Model Context Protocol, from a client.
type MCPMessage struct {
	Message json.RawMessage `json:"message"`
}

// The operations on trees of agents.
var (
	AgentsReport = Declare[ReportText, Reported](Spec{Name: "agents.report", Agents: AnyAgent, Tool: true,
		Help: "Tell the agent that started you how your task ended. It arrives once, whatever that agent is doing."})
	TreeDeliver = Declare[DeliverReport, None](Spec{Name: "tree.deliver", Right: RightMember, Internal: true,
		Help: "Put a child's report in its parent's queue."})
	TreeLog = Declare[TreeRef, []TreeEvent](Spec{Name: "tree.log", Agents: AnyAgent, ReadOnly: true,
		Help: "List every spawn, send, kill and report of an agent's tree."})
	TreeTools = Declare[None, []string](Spec{Name: "tree.tools", Agents: AnyAgent, ReadOnly: true, Internal: true,
		Help: "List the operations that the caller sees as MCP tools."})
	MCPExchange = DeclareFeed[MCPMessage, json.RawMessage](Spec{Name: "mcp.exchange", Agents: AnyAgent, Internal: true,
		Help: "Handle one MCP message. The items are its notifications, then its response."})
)
