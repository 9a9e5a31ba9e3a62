package driver

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/pty/keeper"
)

const checkpointVersion = 1

// Machine is the state of one process. Dialects read its fields and change it
// through its methods. Its JSON form is the run's checkpoint.
//
//	starting ─ Ready ─▶ idle ─ Busy ─▶ working ─┬─ Finish ─▶ done
//	                                            ├─ Halt ───▶ idle
//	                                            ├─ Fail ───▶ error
//	                                            └─ Hold ───▶ held
//
// Busy leaves any of those, and an exit ends them all. A pending request lies
// over the phase as approval or question, and uncovers it again when it goes.
type Machine struct {
	Version int
	ID      string
	Seq     uint64 // of the last event applied
	PID     int
	Speaker int // the process that runs the hooks: the CLI, below any launcher

	Phase   api.State
	Rest    api.State // the phase before working
	Signal  string
	PhaseAt time.Time
	Problem string // why the phase is error
	ErrorID string
	ResetAt time.Time
	Exit    *keeper.Exit

	// Reports says that the CLI speaks OSC 7501, which then sets the phase.
	// Hooked says that its hooks run.
	Reports, Hooked bool
	// Left says that the CLI has quit, though a wrapper may live on.
	Left bool

	Conversation, Transcript string
	TaskDue, Started         bool
	InTurn                   bool   // a prompt has not had its outcome yet
	Answered                 bool   // the model has given its final message
	Reply                    string // becomes Result when the turn ends
	Result                   string
	Turns                    int
	Jobs                     []Job

	requestState
	Sends []send
	Last  lastPrompt
	Owed  *owed

	KeysAt, WroteAt time.Time // the last keystroke, and the last write of ours
	HaltingAt       time.Time // when Hesper last did something that ends the turn
	ClearedAt       time.Time // when Hesper last emptied the prompt
	TextSeq         uint64    // the last keystroke that could change the prompt
	OwnDraft        uint64    // the last paste that Hesper left in the prompt, unsubmitted
	// Mailbox is a hook that waits for the next command, for CLIs driven that way.
	Mailbox uint64
	// Memo is the dialect's own.
	Memo map[string]string

	Shown   string // the state and request that Since belongs to
	Since   time.Time
	Now     time.Time `json:"-"` // of the event or look being applied
	lookAt  time.Time
	pending bool // the checkpoint is behind in something the journal cannot replay
}

// lastPrompt is what it takes to know the latest prompt again.
type lastPrompt struct {
	Seq     uint64
	At      time.Time
	Probe   string
	Ours    bool
	MidTurn bool
}

// owed is a prompt in the run's folder that goes before all others.
type owed struct{ Key string }

func newMachine(id, conversation string) *Machine {
	return &Machine{Version: checkpointVersion, ID: strings.ToLower(id), Conversation: conversation,
		Phase: api.Starting, Signal: "launch", Memo: map[string]string{}}
}

// save needs no fsync: what a power cut loses is read from the journal again.
func (m *Machine) save(runDir string) error {
	data, err := json.Marshal(m)
	if err != nil {
		return err
	}
	path := runFile(runDir, stateFile)
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (m *Machine) enter(phase api.State, signal string) {
	if m.Phase == api.Exited || m.Phase == phase {
		return
	}
	if phase == api.Working {
		m.Rest = m.Phase
	} else if m.Phase == api.Working {
		m.InTurn = false
		m.CloseAll("")
	}
	if m.Phase == api.Starting {
		m.closeMenu()
	}
	m.Phase, m.Signal, m.PhaseAt, m.ResetAt = phase, signal, m.Now, time.Time{}
}

// Ready says that the CLI has started and takes prompts.
func (m *Machine) Ready(signal string) {
	if m.Phase == api.Starting {
		m.enter(api.Idle, signal)
		if m.TaskDue {
			m.LookSoon(taskPatience)
		}
	}
}

// Busy says that the CLI is at work.
func (m *Machine) Busy(signal string) {
	m.enter(api.Working, signal)
	m.TaskDue = m.TaskDue && m.Owed != nil
	if s := m.inFlight(); s != nil {
		s.Busy = true
	}
}

// Prompt says that the main conversation took a prompt.
func (m *Machine) Prompt(text string) {
	m.Last = lastPrompt{Seq: m.Seq, At: m.Now, Probe: probe(text), Ours: m.TextSeq == 0, MidTurn: m.InTurn}
	if s := m.inFlight(); s != nil {
		// A CLI can be at work on its task, and take a message, before it reports the task.
		task := !m.Started && m.Phase == api.Working && m.PhaseAt.Before(s.At)
		if m.TextSeq < s.Entered && !task || strings.Contains(Squash(text), s.Probe) {
			s.Taken, m.Last.Ours = true, m.Last.Ours || !s.Taken
		}
	}
	m.Started, m.InTurn, m.Answered, m.Reply = true, true, false, ""
}

// Replied records the final message of a turn that is about to finish, or that
// just has: a hook does not wait for a slow keeper, so a report can overtake it.
func (m *Machine) Replied(text string) {
	if m.Phase == api.Done && !m.InTurn && !m.Answered {
		m.Result = text
	} else {
		m.InTurn = true
	}
	m.Answered, m.Reply = true, text
}

// Finish ends the turn. Work that no prompt began, such as compacting, is no turn.
func (m *Machine) Finish(signal string) {
	switch {
	case m.InTurn || !m.Hooked && m.Phase == api.Working:
		m.Started, m.InTurn, m.Result = true, false, m.Reply
		m.Turns++
		m.enter(api.Done, signal)
	case m.Phase == api.Working && m.Rest == api.Done:
		m.enter(api.Done, signal)
	default:
		m.Halt(signal)
	}
}

// Halt says that work ended with no outcome, as when it is interrupted. It
// leaves a finished or failed turn showing.
func (m *Machine) Halt(signal string) {
	if m.Phase == api.Working {
		m.enter(api.Idle, signal)
	}
}

// Fail ends the turn with an error. A second call may add the reason.
func (m *Machine) Fail(signal, problem string) {
	if m.Phase != api.Errored {
		m.Problem, m.ErrorID = "The turn failed", m.requestID()
	}
	if problem != "" {
		m.Problem = problem
	}
	m.enter(api.Errored, signal)
}

// Hold says that a usage limit stopped the turn, until reset if that is known.
func (m *Machine) Hold(signal string, reset time.Time) {
	m.enter(api.Held, signal)
	if !reset.IsZero() && m.Phase == api.Held {
		m.ResetAt = reset
	}
}

// Enter says which conversation the process is in.
func (m *Machine) Enter(conversation, transcript string) {
	if !ValidConversation(conversation) {
		return
	}
	if conversation != m.Conversation || transcript != "" {
		m.Conversation, m.Transcript = conversation, transcript
	}
}

// Job is a piece of background work.
type Job struct {
	ID       string
	Subagent bool
}

// Job says whether a piece of background work is running.
func (m *Machine) Job(job Job, running bool) {
	switch i := slices.IndexFunc(m.Jobs, func(j Job) bool { return j.ID == job.ID }); {
	case job.ID == "":
	case !running:
		m.Jobs = slices.DeleteFunc(m.Jobs, func(j Job) bool { return j.ID == job.ID })
		m.CloseAll(job.ID)
	case i < 0:
		m.Jobs = append(m.Jobs, job)
	case job.Subagent:
		m.Jobs[i] = job
	}
}

// SetJobs says which background work is running, all of it.
func (m *Machine) SetJobs(running []Job) {
	for _, job := range slices.Clone(m.Jobs) {
		m.Job(job, slices.ContainsFunc(running, func(j Job) bool { return j.ID == job.ID }))
	}
	m.Jobs = running
}

// Subagents returns the jobs that are subagents.
func (m *Machine) Subagents() []Job {
	return slices.DeleteFunc(slices.Clone(m.Jobs), func(j Job) bool { return !j.Subagent })
}

// LookSoon asks for a look at the screen after a delay at the latest.
func (m *Machine) LookSoon(delay time.Duration) {
	if at := m.Now.Add(delay); m.lookAt.IsZero() || at.Before(m.lookAt) {
		m.lookAt = at
	}
}

func (m *Machine) requestID() string { return m.ID[:4] + "-" + strconv.FormatUint(m.Seq, 10) }

// apply takes the next event of the journal.
func (m *Machine) apply(d Dialect, e keeper.Event) {
	e, m.Seq = asTyped(e), e.Seq
	if !e.Time.IsZero() {
		m.Now = e.Time
	}
	switch e.Kind {
	case keeper.EventStart:
		m.PID, m.PhaseAt = e.PID, m.Now
		m.LookSoon(echoTime)
	case keeper.EventSettled, keeper.EventGap:
		m.LookSoon(0)
	case keeper.EventKeys:
		m.typed(e)
	case keeper.EventWrite, keeper.EventReplied:
		m.wrote(e)
	case keeper.EventExit:
		m.exit(e.Exit)
	}
	if e.Kind == keeper.EventHookGone || e.Kind == keeper.EventReplied {
		m.hookEnded(e.Of)
	}
	if m.Phase != api.Exited && !m.foreign(e) {
		d.Observe(m, e)
	}
	m.stamp()
}

func (m *Machine) typed(e keeper.Event) {
	m.KeysAt = m.Now
	if strings.HasPrefix(e.Key, verbPress) && e.Keys != nil && (e.Keys.Classes[0] == keeper.KeyEscape || e.Keys.Classes[0] == keeper.KeyInterrupt) {
		m.HaltingAt = m.Now
	}
	if m.Dialog() || m.Phase == api.Starting {
		m.LookSoon(echoTime)
	}
	if !m.Dialog() && e.Keys != nil && slices.ContainsFunc(e.Keys.Classes, func(c keeper.KeyClass) bool {
		return c != keeper.KeyEscape && c != keeper.KeyInterrupt && c != keeper.KeyOther
	}) {
		m.TextSeq = e.Seq
	}
}

func (m *Machine) exit(exit *keeper.Exit) {
	if exit == nil {
		exit = &keeper.Exit{Code: -1, Lost: true}
	}
	for len(m.Requests) > 0 {
		m.close(m.Requests[0].ID)
	}
	signal := fmt.Sprintf("exit status %d", exit.Code)
	if exit.Lost {
		signal = "the keeper is gone"
	} else if exit.Signal != "" {
		signal = exit.Signal
	}
	m.enter(api.Exited, signal)
	m.Exit, m.Jobs, m.Blocks, m.Release = exit, nil, nil, nil
}

// stamp notes when what is shown changes.
func (m *Machine) stamp() {
	s := m.status()
	shown := string(s.State)
	if s.Attention != nil {
		shown += s.Attention.ID
	}
	if shown != m.Shown {
		m.Shown, m.Since = shown, m.Now
	}
}

func (m *Machine) status() Status {
	s := Status{State: m.Phase, Signal: m.Signal, Since: m.Since, Result: m.Result, Conversation: m.Conversation,
		Transcript: m.Transcript, Started: m.Started, Turns: m.Turns, Jobs: len(m.Jobs), ResetAt: m.ResetAt, Exit: m.Exit}
	switch r := m.Current(); {
	case r != nil:
		s.Attention = r.attention()
		s.State, s.Signal = s.Attention.Kind, r.Signal
	case m.Phase == api.Errored:
		s.Attention = &api.Attention{ID: m.ErrorID, Kind: api.Errored, Title: api.Line(m.Problem, maxTitle), Detail: m.Problem, Choices: []string{}}
	case m.Phase == api.Idle && m.TaskDue:
		s.State = api.Starting
	}
	return s
}
