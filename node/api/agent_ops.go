package api

import "time"

// NewAgent says what to start.
type NewAgent struct {
	Task            string `json:"task,omitempty" help:"the first prompt; for a shell, a command to run"`
	Project         string `json:"project,omitempty" help:"a project's name or an absolute folder; for an agent, by default its own"`
	Machine         string `json:"machine,omitempty" help:"a machine's name, or auto"`
	Kind            Kind   `json:"kind,omitempty" help:"claude, codex, opencode, acp or shell"`
	Profile         string `json:"profile,omitempty" help:"a profile of the machine that runs it"`
	Name            string `json:"name,omitempty"`
	Worktree        bool   `json:"worktree,omitempty" help:"work in a new git worktree"`
	Branch          string `json:"branch,omitempty" help:"the worktree's branch; implies worktree"`
	Scratch         bool   `json:"scratch,omitempty" help:"work in a new empty folder"`
	Cols            int    `json:"cols,omitempty"`
	Rows            int    `json:"rows,omitempty"`
	Role            string `json:"role,omitempty" help:"a role from roles.json"`
	Standby         string `json:"standby,omitempty" help:"a machine that keeps a copy of each finished turn"`
	LetParentAnswer bool   `json:"letParentAnswer,omitempty" help:"the starting agent may answer its requests"`
	Record          bool   `json:"record,omitempty" help:"record the terminal of a shell too"`
}

// StartAgent is a NewAgent as the machine that runs it receives it.
type StartAgent struct {
	On
	New NewAgent `json:"new"`
	// ID is chosen by the machine that asks, so a retry starts nothing new.
	ID      AgentID      `json:"id"`
	Project *ProjectHint `json:"project,omitempty" help:"stands for new.project, if the asking machine knows it"`
	Subdir  string       `json:"subdir,omitempty" help:"the folder below the project's root"`
}

// ListAgents filters the agent list.
type ListAgents struct {
	Children bool `json:"children,omitempty" help:"only the calling agent's children"`
	Closed   bool `json:"closed,omitempty" help:"closed agents too"`
}

// ShowScreen asks for a terminal as text.
type ShowScreen struct {
	Target
	Scrollback int `json:"scrollback,omitempty" help:"lines of scrollback to put first"`
}

// Screen is a terminal as text, one line a row.
type Screen struct {
	Text string `json:"text"`
}

// AnswerAgent answers an agent's request.
type AnswerAgent struct {
	Target
	Answer
}

// WaitAgents says what to wait for.
type WaitAgents struct {
	Agents  []string `json:"agents"`
	Until   string   `json:"until,omitempty" help:"settled (the default), needs-you, or a state"`
	Any     bool     `json:"any,omitempty" help:"return when one agent is there, not all"`
	Next    bool     `json:"next,omitempty" help:"ignore the current state"`
	Timeout Duration `json:"timeout,omitempty" help:"such as 90s or 10m"`
	// From lets a wait that is repeated after a daemon's restart see what happened in between.
	From []Moment `json:"from,omitempty" help:"for next: the states to ignore, if not the current ones"`
}

// Moment tells one state of an agent from its next.
type Moment struct {
	ID    AgentID   `json:"id"`
	Since time.Time `json:"since"`
	Turns int       `json:"turns"`
}

// Moment returns where the agent is now.
func (a Agent) Moment() Moment { return Moment{ID: a.ID, Since: a.Since, Turns: a.Turns} }

// Result is how an agent's last turn ended.
type Result struct {
	Agent AgentID `json:"id"`
	State State   `json:"state"`
	Text  string  `json:"result"`
}

// EndAgent ends an agent, refusing to lose anything unless forced.
type EndAgent struct {
	Target
	Force bool `json:"force,omitempty" help:"also when it is in the middle of a turn or has messages waiting"`
}

// RenameAgent names an agent.
type RenameAgent struct {
	Target
	Name string `json:"name,omitempty"`
	Auto bool   `json:"auto,omitempty" help:"go back to a name made from its work"`
}

// BackgroundAgent hides or shows an agent's tile.
type BackgroundAgent struct {
	Target
	Off bool `json:"off,omitempty" help:"show it again"`
}

// Tidied is what tidy did.
type Tidied struct {
	Closed []Agent `json:"closed"`
	Kept   []Kept  `json:"kept"`
}

// Kept is a finished agent that tidy left, and why.
type Kept struct {
	Agent  Agent  `json:"agent"`
	Reason string `json:"reason"`
}

// AgentEvent is one item of agents.events. The first is a "snapshot".
type AgentEvent struct {
	Type   string  `json:"type" help:"snapshot, changed or removed"`
	Agents []Agent `json:"agents,omitzero" help:"with snapshot: all agents and notices, closed agents included"`
	Agent  *Agent  `json:"agent,omitempty"`
}

// NoticeKind is the Kind under which a [Notice] appears in the queue and in
// events. Its link is the label "link". It has no terminal and is not listed.
const NoticeKind Kind = "notice"

// The operations on agents.
var (
	AgentsNew = Declare[NewAgent, Agent](Spec{Name: "agents.new", Agents: AnyAgent, Tool: true,
		Help: "Start an agent on any machine. What an agent starts is its child."})
	AgentsStart = Declare[StartAgent, Agent](Spec{Name: "agents.start", Right: RightControl, Agents: AnyAgent, Internal: true,
		Help: "Start an agent that agents.new placed on this machine."})
	AgentsList = Declare[ListAgents, []Agent](Spec{Name: "agents.list", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "List the agents of the pool, oldest first."})
	AgentsShow = Declare[Target, Agent](Spec{Name: "agents.show", Agents: AnyAgent, Here: true, ReadOnly: true,
		Help: "Show one agent, and the signal that set its state."})
	AgentsRevision = Declare[Target, uint64](Spec{Name: "agents.revision", Right: RightMember, Agents: AnyAgent, ReadOnly: true, Internal: true,
		Help: "Ask an agent's machine for the number of its latest record."})
	AgentsRequest = Declare[Target, *Attention](Spec{Name: "agents.request", Right: RightControl, Agents: OwnTree, ReadOnly: true,
		Help: "Read an agent's pending request in full."})
	AgentsQueue = Declare[None, []Agent](Spec{Name: "agents.queue", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "List who needs the person: approvals, questions and errors, oldest first."})
	AgentsEvents = DeclareFeed[None, AgentEvent](Spec{Name: "agents.events", Agents: AnyAgent, ReadOnly: true,
		Help: "Follow every change to every agent."})
	AgentsScreen = Declare[ShowScreen, Screen](Spec{Name: "agents.screen", Right: RightControl, Agents: OwnTree, ReadOnly: true, Tool: true,
		Help: "Read an agent's terminal as plain text."})
	AgentsResult = Declare[Target, Result](Spec{Name: "agents.result", Right: RightControl, Agents: OwnTree, ReadOnly: true, Tool: true,
		Help: "Read the final message of an agent's last turn."})
	AgentsWait = Declare[WaitAgents, []Agent](Spec{Name: "agents.wait", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "Wait until agents are settled, need the person, or reach a state. Returns those that did."})
	AgentsAnswer = Declare[AnswerAgent, Agent](Spec{Name: "agents.answer", Right: RightControl, Agents: Descendants, Tool: true,
		Help: "Answer one pending request. An agent may do so only for a child started with letParentAnswer."})
	AgentsInterrupt = Declare[Target, Agent](Spec{Name: "agents.interrupt", Right: RightControl, Agents: Descendants,
		Help: "Interrupt an agent's turn."})
	AgentsStop = Declare[Target, Agent](Spec{Name: "agents.stop", Right: RightControl, Agents: Descendants, Destructive: true,
		Help: "End an agent's process gently, and keep its tile."})
	AgentsKill = Declare[Target, Agent](Spec{Name: "agents.kill", Right: RightControl, Agents: Descendants, Destructive: true, Tool: true,
		Help: "End an agent's process and those of its descendants at once, and keep their tiles."})
	AgentsSleep = Declare[Target, Agent](Spec{Name: "agents.sleep", Right: RightControl, Agents: Descendants,
		Help: "End an idle agent's process until a message or a keystroke wakes it."})
	AgentsResume = Declare[Target, Agent](Spec{Name: "agents.resume", Right: RightControl, Agents: Descendants,
		Help: "Continue a stopped, sleeping or closed agent in its conversation."})
	AgentsClose = Declare[EndAgent, Agent](Spec{Name: "agents.close", Right: RightControl, Agents: Descendants, Destructive: true,
		Help: "End an agent and remove its tile, keeping its conversation and a checkpoint."})
	AgentsReopen = Declare[Target, Agent](Spec{Name: "agents.reopen", Right: RightControl, Agents: Descendants,
		Help: "Undo a close: bring the tile back, and the process if it had one."})
	AgentsRemove = Declare[EndAgent, Agent](Spec{Name: "agents.remove", Right: RightControl, Agents: Descendants, Destructive: true,
		Help: "End an agent and forget its record, never its transcript or its work."})
	AgentsBackground = Declare[BackgroundAgent, Agent](Spec{Name: "agents.background", Right: RightControl, Agents: Descendants,
		Help: "Hide a running agent's tile. It still reaches the queue."})
	AgentsTidy = Declare[None, Tidied](Spec{Name: "agents.tidy", Destructive: true,
		Help: "Close the finished agents that would lose nothing."})
	AgentsTidyOne = Declare[Target, Agent](Spec{Name: "agents.tidyOne", Right: RightControl, Destructive: true, Internal: true,
		Help: "Close an agent if it is finished and would lose nothing."})
	AgentsRename = Declare[RenameAgent, Agent](Spec{Name: "agents.rename", Agents: OwnTree, Here: true, Tool: true,
		Help: "Name an agent's tile after its work. A name that a person gave stays."})
	AgentsSeen = Declare[Target, Agent](Spec{Name: "agents.seen", Here: true,
		Help: "Mark an agent's last turn as read, on every machine."})
)
