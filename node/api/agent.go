package api

import (
	"slices"
	"time"
)

// AgentID names an agent for life, on whichever machine it runs.
type AgentID string

// Kind is an agent's CLI.
type Kind string

// The kinds of agent.
const (
	Claude   Kind = "claude"
	Codex    Kind = "codex"
	OpenCode Kind = "opencode"
	ACP      Kind = "acp"
	Shell    Kind = "shell"
)

// Kinds lists every kind.
var Kinds = []Kind{Claude, Codex, OpenCode, ACP, Shell}

// State is what an agent is doing.
type State string

// The states of an agent.
const (
	Starting State = "starting"
	Working  State = "working"
	Moving   State = "moving"
	Approval State = "approval"
	Question State = "question"
	Done     State = "done"
	Idle     State = "idle"
	Errored  State = "error"
	Held     State = "held"
	Asleep   State = "asleep"
	Exited   State = "exited"
)

// States lists every state, the unsettled ones first.
var States = []State{Starting, Working, Moving, Approval, Question, Done, Idle, Errored, Held, Asleep, Exited}

// Settled reports whether the agent is not in the middle of something.
func (s State) Settled() bool { return !slices.Contains(States[:3], s) }

// NeedsYou reports whether the agent belongs in the queue.
func (s State) NeedsYou() bool { return s == Approval || s == Question || s == Errored }

// Attention is something that waits for a person.
type Attention struct {
	ID      string   `json:"id" help:"names this request in an answer"`
	Kind    State    `json:"kind" help:"approval, question or error"`
	Title   string   `json:"title"`
	Detail  string   `json:"detail"`
	Choices []string `json:"choices" help:"choose takes their number, from 1"`
	Always  string   `json:"always,omitempty" help:"what always-allow would grant; empty if it is not offered"`
	Clipped bool     `json:"clipped,omitempty" help:"the detail is cut; agents.request has all of it"`
}

// Decision is the kind of an answer.
type Decision string

// The decisions.
const (
	Allow  Decision = "allow"
	Always Decision = "always"
	Deny   Decision = "deny"
	Choose Decision = "choose"
)

// Answer decides one request.
type Answer struct {
	Request  string   `json:"request" help:"the id of the attention being answered"`
	Decision Decision `json:"decision" help:"allow, always, deny or choose"`
	Message  string   `json:"message,omitempty" help:"with deny: what to tell the agent"`
	Choice   int      `json:"choice,omitempty" help:"with choose: the choice's number, from 1"`
}

// Agent is an agent as the whole pool sees it.
type Agent struct {
	ID        AgentID    `json:"id"`
	Machine   string     `json:"machine"`
	MachineID MachineID  `json:"machineId"`
	Reachable bool       `json:"reachable"`
	LastSeen  time.Time  `json:"lastSeen,omitzero" help:"when an unreachable machine was last heard"`
	Name      string     `json:"name"`
	Kind      Kind       `json:"kind"`
	Profile   string     `json:"profile"`
	State     State      `json:"state"`
	Attention *Attention `json:"attention"`
	Summary   string     `json:"summary"`
	Project   string     `json:"project"`
	ProjectID string     `json:"projectId,omitempty"`
	Dir       string     `json:"dir"`
	Branch    string     `json:"branch"`
	Session   string     `json:"session" help:"the CLI's own conversation id"`
	PID       int        `json:"pid"`
	Parent    AgentID    `json:"parent"`

	Created time.Time `json:"created"`
	Since   time.Time `json:"since" help:"when the state began, by its machine's clock"`
	Signal  string    `json:"signal,omitempty" help:"what set the state"`
	Turns   int       `json:"turns,omitempty" help:"how many turns have finished"`
	Unread  bool      `json:"unread,omitempty" help:"nobody has seen the last finished turn"`
	Jobs    int       `json:"jobs,omitempty" help:"background work still running"`
	Sends   int       `json:"sends,omitempty" help:"messages waiting to be delivered"`
	ResetAt time.Time `json:"resetAt,omitzero" help:"when the usage limit of a held agent ends"`
	Exit    *int      `json:"exit,omitempty" help:"the exit code of an ended process"`
	Run     int       `json:"run,omitempty" help:"counts the processes this agent has had"`

	Background      bool   `json:"background,omitempty" help:"running, with its tile hidden"`
	Named           bool   `json:"named,omitempty" help:"its name was given, not made from its work"`
	Closed          bool   `json:"closed,omitempty"`
	Worktree        bool   `json:"worktree,omitempty" help:"dir is a worktree that Hesper made"`
	Role            string `json:"role,omitempty"`
	LetParentAnswer bool   `json:"letParentAnswer,omitempty"`
	Unattended      bool   `json:"unattended,omitempty" help:"its profile does not prompt for permission"`
	// Labels belong to the parts built on agents, each under its own keys.
	Labels map[string]string `json:"labels,omitempty"`
}

// Live reports whether the agent has a process.
func (a Agent) Live() bool { return a.PID != 0 }

// Notice is a queue entry that a machine raises itself: a low battery, a gate
// that waits for approval. It is answered like an agent's request, under its id.
type Notice struct {
	ID        AgentID   `json:"id"`
	Name      string    `json:"name"`
	Attention Attention `json:"attention"`
	Project   string    `json:"project,omitempty"`
	Link      string    `json:"link,omitempty" help:"the wall's surface that it leads to"`
}
