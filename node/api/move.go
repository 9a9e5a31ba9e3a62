package api

import "time"

// The labels that moving puts on an agent.
const (
	// LabelMove says what a move is waiting for or doing. It is absent otherwise.
	LabelMove = "move"
	// LabelMovedFrom is the id of the machine that undo would return to.
	LabelMovedFrom = "movedFrom"
	// LabelPlaced says why auto chose the machine. Only the answer of agents.new has it.
	LabelPlaced = "placed"
	// LabelStandby is the id of the agent's standby machine.
	LabelStandby = "standby"
	// LabelStandbyTurns counts the finished turns that the standby has.
	LabelStandbyTurns = "standbyTurns"
	// LabelStandbyProblem says why the standby lacks the last turn.
	LabelStandbyProblem = "standbyProblem"
)

// Auto stands for the machine that is best placed.
const Auto = "auto"

// MoveAgent hands an agent to another machine.
type MoveAgent struct {
	Target
	To        string `json:"to,omitempty" help:"a machine's name, or auto"`
	Fork      bool   `json:"fork,omitempty" help:"keep the agent, and start a twin there"`
	Interrupt bool   `json:"interrupt,omitempty" help:"end its turn and background jobs instead of waiting for them"`
	Undo      bool   `json:"undo,omitempty" help:"go back to the machine that it came from"`
	NoWait    bool   `json:"noWait,omitempty" help:"return after the checks, and move it in the background"`
}

// TakeOver continues an unreachable agent on its standby.
type TakeOver struct {
	Target
	To string `json:"to,omitempty" help:"the standby's name; by default the agent's own"`
}

// Moved is an agent after a move, or the twin after a fork.
type Moved struct {
	Agent
	Notes    []string `json:"notes,omitempty" help:"what the person should know, such as a new branch"`
	Sent     int64    `json:"sentBytes,omitempty"`
	PausedMS int64    `json:"pausedMs,omitempty" help:"from stopping the agent until it was ready again"`
}

// Drain empties a machine.
type Drain struct {
	On
	To        string `json:"to,omitempty" help:"a machine's name; by default auto"`
	Interrupt bool   `json:"interrupt,omitempty" help:"end turns and background jobs instead of waiting for them"`
}

// Drained is what became of one agent in a drain.
type Drained struct {
	Agent   AgentID  `json:"id"`
	Name    string   `json:"name"`
	Outcome string   `json:"outcome" help:"moved, skipped (it cannot move) or failed"`
	Machine string   `json:"machine" help:"where it is now"`
	Reason  string   `json:"reason,omitempty"`
	Notes   []string `json:"notes,omitempty"`
}

// SetStandby names an agent's standby.
type SetStandby struct {
	Target
	Standby string `json:"standby,omitempty" help:"a machine's name; left out to switch standby off"`
}

// SetProjectStandby names the standby for a project's agents on one machine.
type SetProjectStandby struct {
	On
	Project string `json:"project" help:"a project's name, id or folder"`
	Standby string `json:"standby,omitempty" help:"a machine's name; left out to switch standby off"`
}

// Checkpoint is a stored state of an agent's folder.
type Checkpoint struct {
	Agent   AgentID   `json:"agent"`
	Commit  string    `json:"commit" help:"has every file; its parent has the tracked ones, and that one's parent the index"`
	Ref     string    `json:"ref"`
	GitDir  string    `json:"gitDir" help:"the repository that holds it"`
	Reason  string    `json:"reason" help:"baseline, turn, close, request, move, standby or takeover"`
	Taken   time.Time `json:"taken"`
	Omitted []string  `json:"omitted,omitempty" help:"files that were too large for an automatic checkpoint"`
}

// RestoreCheckpoint names a checkpoint to get back.
type RestoreCheckpoint struct {
	On
	Checkpoint string `json:"checkpoint" help:"its commit, or the start of that"`
}

// ListCheckpoints asks a machine for the checkpoints that it holds.
type ListCheckpoints struct {
	On
	Agent AgentID `json:"agent,omitempty" help:"an agent's id; by default all"`
}

// The operations that move agents and keep their work.
var (
	AgentsMove = Declare[MoveAgent, Moved](Spec{Name: "agents.move", Right: RightControl, Agents: Descendants,
		Help: "Hand an agent to another machine, with its conversation and uncommitted work. Cancelling the call leaves it where it was."})
	AgentsCancelMove = Declare[Target, Agent](Spec{Name: "agents.cancelMove", Right: RightControl, Agents: Descendants,
		Help: "Call off a move that is waiting or copying."})
	AgentsTakeOver = Declare[TakeOver, Moved](Spec{Name: "agents.takeOver", Here: true, Destructive: true,
		Help: "Continue an unreachable agent on its standby, from its last finished turn."})
	AgentsStandby = Declare[SetStandby, Agent](Spec{Name: "agents.standby", Right: RightControl,
		Help: "Copy each finished turn of an agent to another machine, for a takeover."})
	ProjectsStandby = Declare[SetProjectStandby, None](Spec{Name: "projects.standby", Right: RightControl,
		Help: "Give a standby to the agents that a machine starts in a project from now on."})
	MachinesDrain = Declare[Drain, []Drained](Spec{Name: "machines.drain", Right: RightControl,
		Help: "Move every movable agent off a machine, and report on each."})
	CheckpointsTake = Declare[Target, Checkpoint](Spec{Name: "checkpoints.take", Right: RightControl, Agents: OwnTree,
		Help: "Store an agent's staged, unstaged and untracked work, without touching branches, index or stash."})
	CheckpointsList = Declare[ListCheckpoints, []Checkpoint](Spec{Name: "checkpoints.list", Right: RightControl, ReadOnly: true,
		Help: "List the checkpoints on a machine, newest first."})
	CheckpointsRestore = Declare[RestoreCheckpoint, string](Spec{Name: "checkpoints.restore", Right: RightControl,
		Help: "Unpack a checkpoint into a new folder, whose path is the result."})
)
