package move

import (
	"encoding/json"
	"time"

	"hesper/node/api"
	"hesper/node/workspace"
)

// purpose is why work is shipped.
type purpose string

const (
	toMove    purpose = "move"
	toFork    purpose = "fork"
	toBring   purpose = "bring"
	toStandBy purpose = "standby"
)

// shipment is one transfer of work, in one or more rounds.
type shipment struct {
	ID      string  `json:"id"`
	Purpose purpose `json:"purpose"`
	// Agent is the one that the target will have: for a fork, the twin.
	Agent   api.AgentID `json:"agent,omitempty"`
	Name    string      `json:"name,omitempty"`
	Kind    api.Kind    `json:"kind,omitempty"`
	Profile string      `json:"profile,omitempty"`
	// Unattended says that the agent already runs without permission prompts.
	Unattended bool `json:"unattended,omitempty"`
	// Project has no ID for a scratch folder.
	Project api.ProjectHint `json:"project"`
	Subdir  string          `json:"subdir,omitempty"`
	// Home says that the agent works in no project, and takes no files along.
	Home  bool  `json:"home,omitempty"`
	Alias alias `json:"alias,omitzero"`
}

type checkCall struct {
	api.On
	Shipment shipment `json:"shipment"`
}

type checkReply struct {
	LacksProject bool `json:"lacksProject,omitempty"`
}

// offerCall opens a round. It has no Offer if the files are as in the last one.
type offerCall struct {
	api.On
	Shipment shipment         `json:"shipment"`
	Round    int              `json:"round"`
	Offer    *workspace.Offer `json:"offer,omitempty"`
}

type offerReply struct {
	Lacks    []workspace.Lack   `json:"lacks,omitempty"`
	Outlines map[string]outline `json:"outlines,omitempty"`
	// Free is the disk space for it, in bytes.
	Free uint64 `json:"free"`
}

// deliverCall ends a round with a zip archive, which is Inline if it is small.
type deliverCall struct {
	api.On
	ID           string           `json:"id"`
	Blob         api.Blob         `json:"blob,omitzero"`
	Inline       []byte           `json:"inline,omitempty"`
	Conversation map[string]int64 `json:"conversation,omitempty"`
	Last         *lastRound       `json:"last,omitempty"`
}

// lastRound is the agent itself.
type lastRound struct {
	Record json.RawMessage `json:"record,omitempty"`
	Outbox json.RawMessage `json:"outbox,omitempty"`
	// Designation lets a standby take the agent over.
	Designation *claim `json:"designation,omitempty"`
}

type aboutShipment struct {
	api.On
	ID    string      `json:"id,omitempty"`
	Agent api.AgentID `json:"agent"`
}

// decision has no claim if the move is off.
type decision struct {
	Claim *claim `json:"claim,omitempty"`
}

// outcome is how an agent fared on its new machine.
type outcome struct {
	api.Moved
	// Failure says why it could not resume. With Returned it is handed back.
	Failure  string          `json:"failure,omitempty"`
	Returned *claim          `json:"returned,omitempty"`
	Outbox   json.RawMessage `json:"outbox,omitempty"`
	// heard is when the source got it.
	heard time.Time
}

func internal(name string, right api.Right, readOnly bool, help string) api.Spec {
	return api.Spec{Name: "move." + name, Right: right, ReadOnly: readOnly, Internal: true, Help: help}
}

var (
	opCheck     = api.Declare[checkCall, checkReply](internal("check", api.RightControl, false, "Check that a machine could run an agent."))
	opOffer     = api.Declare[offerCall, offerReply](internal("offer", api.RightControl, false, "Ask what a machine lacks of an agent's work."))
	opDeliver   = api.Declare[deliverCall, api.None](internal("deliver", api.RightControl, false, "Give a machine what it lacks."))
	opDecision  = api.Declare[aboutShipment, decision](internal("decision", api.RightMember, true, "Wait for the source's decision on a move."))
	opOutcome   = api.Declare[aboutShipment, outcome](internal("outcome", api.RightControl, false, "Wait until an agent that was released has resumed."))
	opClaims    = api.Declare[aboutShipment, []claim](internal("claims", api.RightMember, true, "List the claims to an agent that a machine knows."))
	opTakeOver  = api.Declare[aboutShipment, api.Moved](internal("takeOver", api.RightControl, false, "Continue an agent from this machine's standby copy."))
	opStandDown = api.Declare[aboutShipment, api.None](internal("standDown", api.RightControl, false, "Discard a standby copy."))
)
