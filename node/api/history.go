package api

import "time"

// Tokens counts what a model read and wrote. The four do not overlap.
type Tokens struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cacheRead"`
	CacheWrite int64 `json:"cacheWrite"`
}

// Plus returns the sum of t and o.
func (t Tokens) Plus(o Tokens) Tokens {
	return Tokens{t.Input + o.Input, t.Output + o.Output, t.CacheRead + o.CacheRead, t.CacheWrite + o.CacheWrite}
}

// Total adds up the four.
func (t Tokens) Total() int64 { return t.Input + t.Output + t.CacheRead + t.CacheWrite }

// EntryType says what an entry of a transcript is.
type EntryType string

// The types of entry.
const (
	EntryPrompt  EntryType = "prompt"
	EntryAnswer  EntryType = "answer"
	EntryCommand EntryType = "command" // the text is a command line
	EntryEdit    EntryType = "edit"    // the text is the path of a file that was changed
	EntryTool    EntryType = "tool"    // the text is another tool's name and subject
	EntryNote    EntryType = "note"    // an interruption, an error or a compaction
)

// TranscriptEntry is one thing said or done in a conversation.
type TranscriptEntry struct {
	Type   EntryType `json:"type" help:"prompt, answer, command, edit, tool or note"`
	Turn   int       `json:"turn" help:"the number of prompts up to here"`
	Time   time.Time `json:"time,omitzero"`
	Text   string    `json:"text,omitempty"`
	Exit   *int      `json:"exit,omitempty" help:"a command's exit status, where it is known"`
	Failed bool      `json:"failed,omitempty" help:"a command or tool failed, or was refused"`
}

// Conversation is an entry of History.
type Conversation struct {
	ID        string    `json:"id"`
	Title     string    `json:"title"`
	Machine   string    `json:"machine"`
	MachineID MachineID `json:"machineId"`
	Reachable bool      `json:"reachable"`
	Kind      Kind      `json:"kind"`
	Session   string    `json:"session" help:"the CLI's own conversation id"`
	Project   string    `json:"project"`
	Dir       string    `json:"dir"`
	Branch    string    `json:"branch"`
	Model     string    `json:"model,omitempty"`
	Started   time.Time `json:"started"`
	Updated   time.Time `json:"updated"`
	Turns     int       `json:"turns"`
	Tokens    Tokens    `json:"tokens"`

	Agent      AgentID `json:"agent,omitempty" help:"the agent that it ran in, if Hesper started it"`
	Parent     AgentID `json:"parent,omitempty" help:"that agent's parent"`
	SubagentOf string  `json:"subagentOf,omitempty" help:"the conversation whose CLI started this one"`
	Live       bool    `json:"live,omitempty" help:"that agent is running in it now"`
	Archived   bool    `json:"archived,omitempty"`
	Private    bool    `json:"private,omitempty" help:"it is not shared with other machines"`
	Missing    bool    `json:"missing,omitempty" help:"the CLI's own file is gone"`
	HasText    bool    `json:"hasText" help:"this machine holds its text"`
	Mirrored   bool    `json:"mirrored,omitempty" help:"this machine could continue it, up to its last turn, while its own is off"`

	Snippet string   `json:"snippet" help:"in a search: the text around a match"`
	Matches []string `json:"matches,omitempty" help:"the parts of the snippet that matched"`
	Entry   int      `json:"entry,omitempty" help:"the number of the entry that the snippet is from"`
}

// HistoryFilter narrows a search or a sum.
type HistoryFilter struct {
	Project string    `json:"project,omitempty" help:"a project's name or an absolute folder"`
	Kind    Kind      `json:"kind,omitempty" help:"claude, codex or opencode"`
	Machine string    `json:"machine,omitempty" help:"a machine's name"`
	Since   time.Time `json:"since,omitzero" help:"active at or after this time"`
	Until   time.Time `json:"until,omitzero" help:"active before this time"`
}

// SearchHistory is a search. An empty query lists the newest conversations.
type SearchHistory struct {
	Query string `json:"query,omitempty" help:"plain text; words in double quotes must stand together"`
	HistoryFilter
	Archived bool `json:"archived,omitempty" help:"the archived conversations instead"`
	Limit    int  `json:"limit,omitempty" help:"20 by default, at most 500"`
	Offset   int  `json:"offset,omitempty" help:"the next of the page before"`
}

// HistoryPage is one page of a search.
type HistoryPage struct {
	Items   []Conversation `json:"items"`
	Next    int            `json:"next,omitempty" help:"the offset of the next page, if there is one"`
	Pending int            `json:"pending,omitempty" help:"conversations whose text is still being indexed or copied"`
}

// ConversationRef names a conversation.
type ConversationRef struct {
	ID string `json:"id" help:"a conversation's id, the CLI's own id for it, or its agent's id"`
}

// ShowConversation asks for a stretch of a transcript.
type ShowConversation struct {
	ConversationRef
	From int `json:"from,omitempty" help:"the number of the first entry, from 0"`
}

// Transcript is a conversation with a stretch of its entries.
type Transcript struct {
	Conversation
	From    int               `json:"from"`
	Entries []TranscriptEntry `json:"entries"`
	Next    int               `json:"next,omitempty" help:"where the next stretch begins, if there is one"`
}

// Brief is a conversation summed up for another agent.
type Brief struct {
	Text string `json:"brief"`
}

// Cast is a stretch of a terminal's recording: whole lines of an asciicast v2
// file, of which the very first is the header.
type Cast struct {
	Lines string `json:"lines"`
	// End is the time of the last event so far.
	End Duration `json:"end"`
}

// ContinueConversation says where and how a conversation goes on.
type ContinueConversation struct {
	ConversationRef
	Machine string `json:"machine,omitempty" help:"by default where it ran, or here if that machine is unreachable"`
	Project string `json:"project,omitempty" help:"a project's name or an absolute folder; by default its own"`
	Kind    Kind   `json:"kind,omitempty" help:"with continueAs: the CLI to continue in"`
	Profile string `json:"profile,omitempty"`
	Task    string `json:"task,omitempty" help:"the next prompt"`
}

// Continued is the agent in which a conversation goes on.
type Continued struct {
	Agent
	Forked bool     `json:"forked" help:"it goes on in a copy"`
	Notes  []string `json:"notes,omitempty" help:"what to tell the person"`
}

// Restored is a checkpoint that was put into a new worktree.
type Restored struct {
	Machine    string    `json:"machine"`
	Dir        string    `json:"dir"`
	Checkpoint string    `json:"checkpoint" help:"its commit"`
	Taken      time.Time `json:"taken"`
}

// ArchiveConversation hides a conversation from searches, or shows it again.
type ArchiveConversation struct {
	ConversationRef
	Undo bool `json:"undo,omitempty"`
}

// DeleteConversation removes a conversation from History for good.
type DeleteConversation struct {
	ConversationRef
	File bool `json:"file,omitempty" help:"also delete the CLI's own transcript, on each machine that has one"`
}

// TokenSum is the usage of one project, machine, kind or day.
type TokenSum struct {
	Name          string `json:"name"`
	Conversations int    `json:"conversations"`
	Tokens        Tokens `json:"tokens"`
}

// Unreadable counts what indexing had to leave out or repair.
type Unreadable struct {
	Malformed   int `json:"malformed,omitempty" help:"lines that are torn or not JSON"`
	Unknown     int `json:"unknown,omitempty" help:"records of an unknown type"`
	Oversized   int `json:"oversized,omitempty" help:"lines over 64 MiB, and texts cut at 1 MiB"`
	InvalidUTF8 int `json:"invalidUTF8,omitempty" help:"records whose text had invalid bytes"`
	Rewritten   int `json:"rewritten,omitempty" help:"times that a file was read anew"`
	Removed     int `json:"removed,omitempty" help:"files that are gone"`
	Failed      int `json:"failed,omitempty" help:"files that cannot be read"`
}

// Plus returns the sum of u and o.
func (u Unreadable) Plus(o Unreadable) Unreadable {
	return Unreadable{u.Malformed + o.Malformed, u.Unknown + o.Unknown, u.Oversized + o.Oversized,
		u.InvalidUTF8 + o.InvalidUTF8, u.Rewritten + o.Rewritten, u.Removed + o.Removed, u.Failed + o.Failed}
}

// HistoryTotals is usage, with each model call counted once.
type HistoryTotals struct {
	Conversations int        `json:"conversations"`
	Tokens        Tokens     `json:"tokens"`
	Projects      []TokenSum `json:"projects" help:"largest first"`
	Machines      []TokenSum `json:"machines"`
	Kinds         []TokenSum `json:"kinds"`
	Days          []TokenSum `json:"days" help:"oldest first, as YYYY-MM-DD in this machine's time zone"`
	Unreadable    Unreadable `json:"unreadable" help:"of this machine's transcripts"`
	Pending       int        `json:"pending" help:"conversations whose text is still being indexed or copied"`
}

// PastAgent is a node of a tree of agents, as it ran.
type PastAgent struct {
	Conversation
	Name  string   `json:"name"`
	Role  string   `json:"role,omitempty"`
	Depth int      `json:"depth" help:"0 for the root"`
	Error string   `json:"error,omitempty" help:"why it could not be revived"`
	Notes []string `json:"notes,omitempty" help:"what to tell the person about its revival"`
}

// ReviveTree resumes the agents of a finished tree.
type ReviveTree struct {
	ConversationRef
	Only bool `json:"only,omitempty" help:"just this node, not the whole tree"`
}

// The operations on History. Each is served where it is called, from that
// machine's index.
var (
	HistorySearch = Declare[SearchHistory, HistoryPage](Spec{Name: "history.search", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "Search every conversation of the pool, newest first."})
	HistoryShow = Declare[ShowConversation, Transcript](Spec{Name: "history.show", Agents: AnyAgent, ReadOnly: true,
		Help: "Read a conversation: prompts, answers, commands and edits."})
	HistoryBrief = Declare[ConversationRef, Brief](Spec{Name: "history.brief", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "Sum up a conversation: its task, what was done and where it stopped."})
	HistoryReplay = DeclareFeed[ConversationRef, Cast](Spec{Name: "history.replay", ReadOnly: true,
		Help: "Read the recording of a conversation's terminal, as asciicast."})
	HistoryWatch = DeclareFeed[None, None](Spec{Name: "history.watch", ReadOnly: true,
		Help: "Get an item at once and whenever History has changed, at most two a second."})
	HistoryStats = Declare[HistoryFilter, HistoryTotals](Spec{Name: "history.stats", ReadOnly: true,
		Help: "Sum up tokens by project, machine, kind and day."})
	HistoryTree = Declare[ConversationRef, []PastAgent](Spec{Name: "history.tree", ReadOnly: true,
		Help: "List the tree of agents that a conversation was part of, each parent before its children."})
	HistoryResume = Declare[ContinueConversation, Continued](Spec{Name: "history.resume",
		Help: "Continue a conversation. If its machine is unreachable, this is a fork."})
	HistoryFork = Declare[ContinueConversation, Continued](Spec{Name: "history.fork",
		Help: "Continue in a copy of a conversation."})
	HistoryContinueAs = Declare[ContinueConversation, Continued](Spec{Name: "history.continueAs",
		Help: "Start another CLI on a conversation's brief."})
	HistoryRevive = Declare[ReviveTree, []PastAgent](Spec{Name: "history.revive",
		Help: "Resume a finished tree of agents, or one of its nodes."})
	HistoryRestore = Declare[ConversationRef, Restored](Spec{Name: "history.restore",
		Help: "Put a conversation's last checkpoint into a new worktree on its machine."})
	HistoryArchive = Declare[ArchiveConversation, Conversation](Spec{Name: "history.archive",
		Help: "Hide a conversation from searches on every machine, or show it again."})
	HistoryDelete = Declare[DeleteConversation, Conversation](Spec{Name: "history.delete", Destructive: true,
		Help: "Remove a conversation from every machine's index and mirror, for good."})
)
