package driver

import (
	"context"
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/pty/keeper"
)

// A Driver knows one kind of agent CLI. It keeps no state.
type Driver interface {
	// Command is called through [Prepare]. It may write files with
	// [Launch.WriteFile], and never edits the user's own settings.
	Command(Launch) (Command, error)
	// Exists reports whether the CLI could resume a conversation. An error
	// means that there is no telling just now.
	Exists(ctx context.Context, at Place, conversation string) (bool, error)
	Dialect
}

// Place is a CLI as a profile runs it.
type Place struct {
	Argv []string // the profile's whole command
	Env  []string // the whole environment
	Dir  string   // the working folder
}

// Getenv returns a variable of the CLI's environment.
func (p Place) Getenv(name string) string {
	for _, entry := range slices.Backward(p.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Folder returns the folder that a variable names, or else one below HOME.
func (p Place) Folder(variable, belowHome string) string {
	if dir := p.Getenv(variable); dir != "" {
		return p.Path(dir)
	}
	return filepath.Join(p.Getenv("HOME"), belowHome)
}

// Path resolves a path as the CLI would.
func (p Place) Path(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.Dir, path)
}

// Launch says how to start one process of an agent.
type Launch struct {
	Place
	RunDir string // the keeper's folder, new for each process
	Keeper string // the absolute path of hesper-keeper

	// Task is the first prompt, also of a resumed conversation.
	Task string
	// Conversation is the one to continue; empty starts a new one.
	Conversation string
	// Fork continues in a copy of Conversation.
	Fork bool
	// Note reaches the model with the next prompt, and costs no turn. If the
	// process ends before Status.Started, it has not.
	Note string

	SystemPrompt string
	// OverridePrompt puts SystemPrompt in place of the CLI's own, not after it.
	OverridePrompt bool
	Model          string
	MCP            []MCPServer
	Hooks          []Hook
}

// MCPServer is a stdio server for this process only.
type MCPServer struct {
	Name string
	Argv []string
	// Env is added to what the server gets. It also gets the agent's HESPER_
	// variables, which not every CLI would pass on.
	Env map[string]string
	// Trusted lets the agent call its tools without a permission prompt.
	Trusted bool
}

// Hook is a further hook for this process, in Claude Code's protocol, which
// Codex shares. OpenCode runs those for PreToolUse, where exit status 2 or a
// "deny" decision refuses the call; tool names and inputs are its own.
type Hook struct {
	Event   string // such as PreToolUse
	Matcher string // a pattern for tool names; empty for all
	Argv    []string
}

// Command is what the keeper runs.
type Command struct {
	Argv, Env []string
	// Conversation is the one the process will be in, where that is known ahead.
	Conversation string
	// HasTask says that the command carries the task. If not, the Run delivers it.
	HasTask bool
	// Memo is what the machine's Memo starts with.
	Memo map[string]string
}

// Status is what is known of a process.
type Status struct {
	// State is never moving or asleep, which are the host's to say.
	State api.State
	// Signal names what set the state.
	Signal string
	// Since is when the state, or the request that holds it, began.
	Since time.Time
	// Attention is set in the states approval, question and error. Its detail is whole.
	Attention *api.Attention
	// Result is the final message of the last finished turn, whole.
	Result string
	// Conversation is the CLI's own id. It may not exist on disk yet; see Driver.Exists.
	Conversation string
	// Transcript is the conversation's file, for CLIs that keep one.
	Transcript string
	// Started says that this process has taken a prompt: its task, if it had one.
	Started bool
	// Turns counts the turns that this process has finished.
	Turns int
	// Jobs counts the subagents and commands that run in the background.
	Jobs int
	// ResetAt is when the limit of a held agent ends, if the CLI says.
	ResetAt time.Time
	// Exit is set in the state exited.
	Exit *keeper.Exit
}

// Message is text for an agent.
type Message struct {
	// Key identifies the message: a Run delivers each key once.
	Key  string
	Text string
	// NoSubmit leaves the text in the prompt, after any draft.
	NoSubmit bool
	// Command says that a person speaks. Then one line such as "/compact" acts as
	// a command of the CLI, and text joins what NoSubmit has left in the prompt.
	Command bool
	// AfterTurn waits out a turn and a usage limit. Other messages steer the turn.
	AfterTurn bool
	// Waiting, if set, is told each new reason for waiting.
	Waiting func(Reason)
	// Commit, if set, is called before anything is typed, and may refuse.
	// From then on the message may have arrived, unless a Reason says otherwise.
	Commit func() error
}

// Reason says why a message waits.
type Reason string

// The reasons.
const (
	WaitStarting Reason = "the agent is starting"
	WaitDialog   Reason = "a dialog is open"
	WaitTyping   Reason = "someone is typing"
	WaitDraft    Reason = "there is a draft in the prompt"
	WaitHidden   Reason = "the prompt is not showing; a menu may be open"
	WaitTurn     Reason = "the agent is in a turn"
	WaitBacklog  Reason = "the agent has not reached the last message yet"
	WaitLimit    Reason = "the agent is at its usage limit"
	WaitEnter    Reason = "typed; it is submitted when the dialog closes"
	WaitStep     Reason = "typed; the agent takes it after its current step"
)

// Typed reports whether the agent's CLI already holds the message.
func (r Reason) Typed() bool { return r == WaitEnter || r == WaitStep }

// A Dialect translates between one CLI and the [Machine].
type Dialect interface {
	// Observe is given every journal event after the machine has seen it.
	Observe(*Machine, keeper.Event)
	// Look is given the screen after Machine.LookSoon, and while starting.
	Look(*Machine, *Screen)
	// Composer says what the CLI's prompt holds.
	Composer(*Machine, *Screen) Composer
	// Compose says how to hand over a message.
	Compose(*Machine, *Screen, Message) (Input, error)
	// Decide says how to give an answer that suits the request.
	Decide(*Machine, Request, api.Answer) (Input, error)
	// Interrupt says how to end the turn.
	Interrupt(*Machine) Input
}

// Composer is the state of the place where prompts are typed.
type Composer int

// The states of a composer.
const (
	Hidden Composer = iota
	Empty
	Drafted
	// Backlog is empty, with an earlier message in the CLI's own queue.
	Backlog
)

// Input is something to give a CLI: keys, or the reply to a waiting hook.
type Input struct {
	Keys  string
	Hook  uint64
	Reply json.RawMessage

	// Final says that a message needs no Enter after Keys, and gets no confirmation.
	Final bool
	// Context is for the model, along with a message; see [ContextHook].
	Context string
	// Halts says that an answer also ends the turn.
	Halts bool
	// Then is a prompt that follows an answer.
	Then string
}
