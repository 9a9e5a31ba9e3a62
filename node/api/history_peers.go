package api

import "encoding/json"

// TextHeld is how much of a conversation's text the asking machine has.
type TextHeld struct {
	ID         string `json:"id"`
	Generation uint32 `json:"generation,omitempty"`
	Chunks     int    `json:"chunks,omitempty"`
}

// WantText asks for the text that follows what is held.
type WantText struct {
	On
	Wants []TextHeld `json:"wants"`
}

// WantExport asks for what a mirror lacks of the CLI's own files.
type WantExport struct {
	On
	ID      string          `json:"id"`
	Outline json.RawMessage `json:"outline,omitempty" help:"what the mirror has"`
}

// Export is an offer of files, which reach at least a version of the text.
type Export struct {
	Blob       Blob   `json:"blob"`
	Generation uint32 `json:"generation"`
	Revision   int    `json:"revision"`
}

// RecordingOn asks for one machine's recording of a conversation.
type RecordingOn struct {
	ConversationOn
	// After, unless zero, makes it continue a cast of that length.
	After Duration `json:"after,omitempty"`
}

// ConversationOn names one machine's copy of a conversation.
type ConversationOn struct {
	On
	ID string `json:"id"`
}

// StartFromHistory is an agent that goes on from a conversation, as the machine
// that runs it receives it.
type StartFromHistory struct {
	On
	Agent AgentID `json:"agent" help:"chosen by the machine that asks, so a retry starts nothing new"`

	// Where the conversation was.
	Conversation string    `json:"conversation"`
	Home         MachineID `json:"home"`
	Title        string    `json:"title,omitempty"`
	Dir          string    `json:"dir,omitempty"`
	ProjectID    string    `json:"projectId,omitempty"`
	ProjectName  string    `json:"projectName,omitempty"`

	// How it goes on.
	Session string `json:"session,omitempty" help:"the CLI's own id; left out to begin from the task alone"`
	Fork    bool   `json:"fork,omitempty"`
	Files   *Blob  `json:"files,omitempty" help:"the CLI's own files, if they come from elsewhere"`
	Asleep  bool   `json:"asleep,omitempty"`
	Project string `json:"project,omitempty"`
	Kind    Kind   `json:"kind,omitempty"`
	Profile string `json:"profile,omitempty"`
	Task    string `json:"task,omitempty"`

	// The agent whose place it takes.
	Name          string  `json:"name,omitempty"`
	Role          string  `json:"role,omitempty"`
	FormerProfile string  `json:"formerProfile,omitempty"`
	Node          AgentID `json:"node,omitempty"`
	Parent        AgentID `json:"parent,omitempty"`
}

// The operations on History that pass between daemons.
var (
	HistoryText = Declare[WantText, Blob](Spec{Name: "history.text", Right: RightControl, ReadOnly: true, Internal: true,
		Help: "Offer the text of conversations for another machine's index."})
	HistoryExport = Declare[WantExport, Export](Spec{Name: "history.export", Right: RightControl, ReadOnly: true, Internal: true,
		Help: "Offer a conversation's own files for another machine's mirror."})
	HistoryRecording = DeclareFeed[RecordingOn, Cast](Spec{Name: "history.recording", Right: RightControl, ReadOnly: true, Internal: true,
		Help: "Read the recording of one of this machine's conversations."})
	HistoryStart = Declare[StartFromHistory, Continued](Spec{Name: "history.start", Right: RightControl, Internal: true,
		Help: "Start an agent that goes on from a conversation."})
)
