package index

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
)

// Record is what a machine tells the pool about its copy of a conversation.
type Record struct {
	Kind    api.Kind `json:"kind"`
	Session string   `json:"session"`
	Title   string   `json:"title,omitempty"`
	Place
	Branch  string     `json:"branch,omitempty"`
	Model   string     `json:"model,omitempty"`
	Started time.Time  `json:"started,omitzero"`
	Updated time.Time  `json:"updated,omitzero"`
	Turns   int        `json:"turns,omitempty"`
	Entries int        `json:"entries,omitempty"`
	Tokens  api.Tokens `json:"tokens,omitzero"`
	// SubagentOf and Continues are ids of other conversations; see transcript.Facts.
	SubagentOf string `json:"subagentOf,omitempty"`
	Continues  string `json:"continues,omitempty"`
	Agent      Agent  `json:"agent,omitzero"`
	// Moves is how often its agent had changed machines when it was last on this one.
	Moves int `json:"moves,omitempty"`
	// Borrowed says that the machine has it only for a fork to begin from.
	Borrowed bool    `json:"borrowed,omitempty"`
	Missing  bool    `json:"missing,omitempty"`
	Text     Version `json:"text,omitzero"`
}

// Place is a folder and its project.
type Place struct {
	Project   string `json:"project,omitempty"`
	ProjectID string `json:"projectId,omitempty"`
	// Root is the project's folder, which for a worktree is elsewhere.
	Root string `json:"root,omitempty"`
	Dir  string `json:"dir,omitempty"`
}

// Agent is the agent that a conversation ran in. It outlives the agent's record.
type Agent struct {
	ID api.AgentID `json:"id"`
	// Node is the id of the first agent that had its place in the tree. Parent is a Node.
	Node    api.AgentID `json:"node"`
	Name    string      `json:"name,omitempty"`
	Parent  api.AgentID `json:"parent,omitempty"`
	Role    string      `json:"role,omitempty"`
	Profile string      `json:"profile,omitempty"`
}

// Version is a state of a conversation's text. Within a generation, text is
// only ever appended.
type Version struct {
	Generation uint32 `json:"generation"`
	Revision   int    `json:"revision"`
}

// Reaches reports whether v has all that want has.
func (v Version) Reaches(want Version) bool {
	return want.Revision == 0 || v.Generation == want.Generation && v.Revision >= want.Revision
}

// Copy is one machine's copy of a conversation, and what this machine holds of it.
type Copy struct {
	Record
	ID      string        `json:"id"`
	Machine api.MachineID `json:"machine"`
	// Shard names the document that has the record.
	Shard string `json:"shard,omitempty"`
	// Held is the text in this index, which has Chunks chunks.
	Held   Version `json:"held,omitzero"`
	Chunks int     `json:"chunks,omitempty"`
	// Mirror is the text that the mirrored transcript reaches.
	Mirror Version `json:"mirror,omitzero"`

	// The rest is set on this machine's own copies only.
	Unpublished bool `json:"-"`
	Private     bool `json:"private,omitempty"`
	// Earlier are the places that it has left.
	Earlier []Place `json:"earlier,omitempty"`

	row int64
	// header is the searchable part of the record, as it was last indexed.
	header string
}

// Worthwhile reports whether there is anything to show: text, or a terminal of
// a kind that has no transcript.
func (r *Record) Worthwhile() bool {
	return r.Entries > 0 || TerminalOnly(r.Kind)
}

// TerminalOnly reports whether History has only a recording of a kind's agents.
// The agent's id then stands for the conversation's.
func TerminalOnly(kind api.Kind) bool { return kind == api.Shell || kind == api.ACP }

func (c *Copy) searchable() string {
	return strings.Join([]string{c.Title, c.Agent.Name, c.Project, c.Branch}, separator)
}

// Fullest sorts the copies of one conversation: the one that has got furthest
// comes first. Counts decide; times only break a tie. A move leaves two that
// are equally full, and then it is the one that the agent went to.
func Fullest(a, b *Copy) int {
	switch {
	case a.Borrowed != b.Borrowed && a.Borrowed:
		return 1
	case a.Borrowed != b.Borrowed:
		return -1
	case a.Entries != b.Entries:
		return cmp.Compare(b.Entries, a.Entries)
	case a.Missing != b.Missing && a.Missing:
		return 1
	case a.Missing != b.Missing:
		return -1
	}
	return cmp.Or(cmp.Compare(b.Moves, a.Moves), b.Updated.Compare(a.Updated), cmp.Compare(a.Machine, b.Machine))
}

// eachCopy calls visit for the copies that meet an SQL condition.
func (v *View) eachCopy(condition string, args []any, visit func(*Copy) error) error {
	var row int64
	var unpublished bool
	var data []byte
	return v.each("SELECT row, unpublished, data FROM copies WHERE "+condition, args, []any{&row, &unpublished, &data}, func() error {
		c := &Copy{row: row, Unpublished: unpublished}
		if err := json.Unmarshal(data, c); err != nil {
			return fmt.Errorf("%w: %w", errDamaged, err)
		}
		c.header = c.searchable()
		return visit(c)
	})
}

func (v *View) where(condition string, args ...any) (copies []*Copy, err error) {
	err = v.eachCopy(condition, args, func(c *Copy) error {
		copies = append(copies, c)
		return nil
	})
	return copies, err
}

// Copy returns a machine's copy of a conversation; a blank one if there is none.
func (v *View) Copy(id string, machine api.MachineID) (*Copy, error) {
	copies, err := v.where("id = ? AND machine = ?", id, machine)
	if len(copies) == 0 {
		return &Copy{ID: id, Machine: machine}, err
	}
	return copies[0], err
}

// Stored reports whether the copy has ever been saved.
func (c *Copy) Stored() bool { return c.row != 0 }

// Copies returns every machine's copy of a conversation, the fullest first.
func (v *View) Copies(id string) ([]*Copy, error) {
	copies, err := v.where("id = ?", id)
	slices.SortFunc(copies, Fullest)
	return copies, err
}

// Named returns the copies whose id or CLI's id starts with name, and those of
// the agent of that id, newest first.
func (v *View) Named(name string) ([]*Copy, error) {
	return v.where("(id >= ?1 AND id < ?2 OR session >= ?1 AND session < ?2 OR agent = ?1) AND listed ORDER BY +updated DESC LIMIT 2000", name, name+"\xff")
}

// OfAgent returns the copies of an agent's conversations, newest first.
func (v *View) OfAgent(id api.AgentID) ([]*Copy, error) {
	return v.where("agent = ? ORDER BY +updated DESC", id)
}

// Children returns the copies of the conversations of an agent's children.
func (v *View) Children(id api.AgentID) ([]*Copy, error) { return v.where("parent = ?", id) }

// Subagents returns the copies of the conversations that a conversation's CLI started.
func (v *View) Subagents(id string) ([]*Copy, error) { return v.where("subagent_of = ?", id) }

// EachOn visits a machine's copies.
func (v *View) EachOn(machine api.MachineID, visit func(*Copy) error) error {
	return v.eachCopy("machine = ?", []any{machine}, visit)
}

// InShard lists the conversations whose record is in a machine's document.
func (v *View) InShard(machine api.MachineID, shard string) (ids []string, err error) {
	var id string
	err = v.each("SELECT id FROM copies WHERE machine = ? AND shard = ?", []any{machine, shard}, []any{&id}, func() error {
		ids = append(ids, id)
		return nil
	})
	return ids, err
}

// Unpublished returns some of this machine's copies whose record has changed.
func (v *View) Unpublished(limit int) ([]*Copy, error) {
	return v.where("unpublished ORDER BY shard DESC LIMIT ?", limit)
}

// Behind returns the newest of a machine's copies that have more text than is held.
func (v *View) Behind(machine api.MachineID, limit int) ([]*Copy, error) {
	return v.where("behind AND machine = ? ORDER BY updated DESC LIMIT ?", machine, limit)
}

// CountBehind counts all that Behind would return.
func (v *View) CountBehind(machine api.MachineID) (n int, err error) {
	err = v.each("SELECT count(*) FROM copies WHERE behind AND machine = ?", []any{machine}, []any{&n}, nil)
	return n, err
}

// Unmirrored returns a machine's copies, active since a time, whose mirror lags; newest first.
func (v *View) Unmirrored(machine api.MachineID, since time.Time) ([]*Copy, error) {
	return v.where("updated >= ? AND +machine = ? AND unmirrored ORDER BY updated DESC", since.UnixMilli(), machine)
}

// Note decodes what SetNote stored under key into value, if anything.
func (v *View) Note(key string, value any) error {
	return v.Notes(key, key+"\x00", func(_ string, data []byte) error { return DecodeNote(data, value) })
}

// Notes visits the notes whose keys are at least from and less than to.
func (v *View) Notes(from, to string, visit func(key string, data []byte) error) error {
	var key string
	var data []byte
	return v.each("SELECT key, value FROM notes WHERE key >= ? AND key < ?", []any{from, to}, []any{&key, &data},
		func() error { return visit(key, data) })
}

// DecodeNote decodes what Notes found.
func DecodeNote(data []byte, value any) error {
	if err := json.Unmarshal(data, value); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}
