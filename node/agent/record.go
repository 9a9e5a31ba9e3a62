package agent

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"maps"
	"regexp"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/settings"
)

// Want is what was last asked of an agent's process.
type Want string

// The wants.
const (
	Running  Want = "running"
	Stopped  Want = "stopped"
	Sleeping Want = "sleeping"
)

// Record is all that a host keeps of an agent. It travels in a move, as JSON.
type Record struct {
	api.Agent
	// Rev counts the changes to Agent.
	Rev uint64 `json:"rev"`
	// AutoName is made from the task. A Name that differs was given.
	AutoName string `json:"autoName"`
	Want     Want   `json:"want"`
	// Suspended holds the process down, whatever is wanted, for a move.
	Suspended bool `json:"suspended,omitempty"`

	// Task and Note are owed to the model until a process takes a prompt.
	Task string `json:"task,omitempty"`
	Note string `json:"note,omitempty"`
	// Fork says that Session belongs to another agent, and is to be copied.
	Fork bool `json:"fork,omitempty"`
	// Used says that Session has had a turn, so its absence is a loss.
	Used       bool   `json:"used,omitempty"`
	Result     string `json:"result,omitempty"`
	Transcript string `json:"transcript,omitempty"`
	// TurnsBefore counts the turns of earlier processes.
	TurnsBefore int       `json:"turnsBefore,omitempty"`
	Launched    time.Time `json:"launched,omitzero"`
	// Limited lasts from a usage limit until the next turn, across processes.
	Limited bool `json:"limited,omitempty"`
	// Continued is the ResetAt that has been dealt with.
	Continued time.Time `json:"continued,omitzero"`

	Cols           int    `json:"cols,omitempty"`
	Rows           int    `json:"rows,omitempty"`
	Recorded       bool   `json:"recorded,omitempty"`
	SystemPrompt   string `json:"systemPrompt,omitempty"`
	OverridePrompt bool   `json:"overridePrompt,omitempty"`
	Model          string `json:"model,omitempty"`
	// Extra belongs to the parts built on agents, each under its own key.
	Extra map[string]json.RawMessage `json:"extra,omitempty"`

	// Recipe is the profile as it was when the agent started here. It may hold
	// secrets, and does not travel.
	Recipe settings.Profile `json:"-"`
}

// SetLabel sets a public label, or removes it if value is empty.
func (r *Record) SetLabel(key, value string) {
	if r.Labels == nil {
		r.Labels = map[string]string{}
	}
	if r.Labels[key] = value; value == "" {
		delete(r.Labels, key)
	}
}

// Follow makes p the agent's profile.
func (r *Record) Follow(p settings.Profile) {
	r.Recipe, r.Profile, r.Kind, r.Unattended = p, p.Name, p.Kind, p.Unattended()
}

func (r Record) clone() Record {
	r.Labels, r.Extra = maps.Clone(r.Labels), maps.Clone(r.Extra)
	return r
}

func (r Record) shouldRun() bool { return r.Want == Running && !r.Suspended && !r.Closed }

func (r *Record) enter(state api.State, signal string) {
	if r.State != state {
		r.Since = time.Now()
	}
	r.State, r.Signal = state, signal
}

// rest sets the state of an agent that has no process and is not due one.
func (r *Record) rest(signal string) {
	r.PID, r.Jobs, r.Attention = 0, 0, nil
	switch {
	case r.Suspended:
		r.enter(api.Moving, "move")
	case r.Want == Sleeping && !r.Closed:
		r.enter(api.Asleep, signal)
	default:
		r.enter(api.Exited, signal)
	}
}

// fail puts an error in the queue.
func (r *Record) fail(title, detail string) {
	r.Summary = title
	r.Attention = &api.Attention{ID: string(NewID()), Kind: api.Errored, Title: title, Detail: detail, Choices: []string{}}
}

// Change is one change to a record. Old has no ID for a new agent.
type Change struct {
	Old, New Record
	Removed  bool
}

// TurnEnded reports whether the change is the end of a turn.
func (c Change) TurnEnded() bool { return c.Old.ID != "" && c.New.Turns > c.Old.Turns }

// NewID returns a random id.
func NewID() api.AgentID { return IDFrom(rand.Text()) }

// IDFrom derives an id from a seed. It starts with a letter and has a digit, so
// that it is taken neither for a number nor for a word.
func IDFrom(seed string) api.AgentID {
	for sum := sha256.Sum256([]byte(seed)); ; sum = sha256.Sum256(sum[:]) {
		id := strings.ToLower(base32.StdEncoding.EncodeToString(sum[:5])[:6])
		if id[0] >= 'a' && strings.ContainsAny(id, "234567") {
			return api.AgentID(id)
		}
	}
}

// An id ends up in paths and on terminals.
var validID = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,63}$`)
