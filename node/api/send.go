package api

import "time"

// MaxAttachment is the size limit of an attached file.
const MaxAttachment = 50_000_000

// SendState is how far a message has come.
type SendState string

// The states of a message. All but the first are final.
const (
	SendQueued    SendState = "queued"
	SendDelivered SendState = "delivered"
	SendFailed    SendState = "failed"
	SendCancelled SendState = "cancelled"
)

// SendText is a message for an agent, keys to press, or both.
type SendText struct {
	Target
	Text      string   `json:"text,omitempty"`
	Keys      []string `json:"keys,omitempty" help:"keys to press after the text, such as enter, esc or ctrl-c; not for agents"`
	NoSubmit  bool     `json:"noSubmit,omitempty" help:"leave the text in the prompt"`
	AfterTurn bool     `json:"afterTurn,omitempty" help:"wait for the current turn to end instead of steering it"`
	Batch     string   `json:"batch,omitempty" help:"up to five waiting messages with the same batch go as one prompt, after the turn"`
	Wait      bool     `json:"wait,omitempty" help:"return only when it is delivered, however long that takes"`
}

// Send is a message in an agent's queue.
type Send struct {
	ID      string    `json:"id"`
	Agent   AgentID   `json:"agent"`
	State   SendState `json:"state" help:"queued, delivered, failed or cancelled"`
	Reason  string    `json:"reason,omitempty" help:"why it waits, or why it failed"`
	Text    string    `json:"text" help:"its beginning"`
	From    AgentID   `json:"from,omitempty" help:"the agent that sent it"`
	Created time.Time `json:"created"`
}

// CancelSend names a waiting message.
type CancelSend struct {
	Target
	Send string `json:"send" help:"the message's id, or all"`
}

// AttachFiles names files of the caller's machine.
type AttachFiles struct {
	Target
	Paths []string `json:"paths" help:"absolute paths; the files are copied"`
}

// AttachCopy is one file that has been sent to the agent's machine.
type AttachCopy struct {
	Target
	Name string `json:"name"`
	Blob Blob   `json:"blob"`
}

// Attachment is a file on an agent's machine, and the pasting of its path.
type Attachment struct {
	Path string `json:"path"`
	Send Send   `json:"send"`
}

// The operations on an agent's send queue.
var (
	AgentsSend = Declare[SendText, Send](Spec{Name: "agents.send", Right: RightControl, Agents: Descendants, Tool: true,
		Help: "Send an agent a prompt. It arrives once and in order, waiting while a dialog is open or a person types."})
	AgentsSends = Declare[Target, []Send](Spec{Name: "agents.sends", Right: RightControl, Agents: OwnTree, ReadOnly: true,
		Help: "List the messages that wait for an agent, each with its reason, after the last few that have ended."})
	AgentsCancelSend = Declare[CancelSend, []Send](Spec{Name: "agents.cancelSend", Right: RightControl, Agents: Descendants, Destructive: true,
		Help: "Take a waiting message out of an agent's queue."})
	AgentsAttach = Declare[AttachFiles, []Attachment](Spec{Name: "agents.attachFile", Here: true,
		Help: "Copy files to an agent's machine and paste their paths into its prompt."})
	AgentsAttachCopy = Declare[AttachCopy, Attachment](Spec{Name: "agents.attachCopy", Right: RightControl, Internal: true,
		Help: "Keep a file that agents.attachFile sent here, and paste its path."})
)
