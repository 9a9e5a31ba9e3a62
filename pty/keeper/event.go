package keeper

import "time"

// EventKind says what a journal entry records. Readers skip kinds they do not know.
type EventKind string

// The kinds of event. Each names the field of Event that carries its detail.
const (
	EventStart      EventKind = "start"      // PID; always number 1
	EventSettled    EventKind = "settled"    // the first output has paused; at most once
	EventStatus     EventKind = "status"     // Text: an OSC 7501 report, e.g. "state=blocked:kind=permission"
	EventTitle      EventKind = "title"      // Text; an animated title is sampled twice a second
	EventMark       EventKind = "mark"       // Text: an OSC 133 mark, e.g. "A" or "D;0"
	EventForeground EventKind = "foreground" // PID and Text: the foreground group and its leader's name
	EventHook       EventKind = "hook"       // Hook
	EventHookGone   EventKind = "hook-gone"  // Of: a waiting hook ended without a reply
	EventReplied    EventKind = "replied"    // Of and Key: a waiting hook got its reply
	EventKeys       EventKind = "keys"       // Keys: a person typed
	EventWrite      EventKind = "write"      // Key: a guarded write happened
	EventExit       EventKind = "exit"       // Exit; always last
	EventGap        EventKind = "gap"        // the events up to Seq were dropped before this reader saw them
)

// Event is one journal entry. Numbers start at 1 and have no holes.
type Event struct {
	Seq  uint64    `json:"seq"`
	Time time.Time `json:"time"`
	Kind EventKind `json:"kind"`

	Text string `json:"text,omitempty"`
	// PID is the agent's process, which also leads its process group. A shell
	// is at its prompt when a foreground event names that same number.
	PID  int    `json:"pid,omitempty"`
	Key  string `json:"key,omitempty"` // idempotency key
	Of   uint64 `json:"of,omitempty"`  // number of the hook event concerned
	Hook *Hook  `json:"hook,omitempty"`
	Keys *Keys  `json:"keys,omitempty"`
	Exit *Exit  `json:"exit,omitempty"`
}

// Hook is one call of "hesper-keeper hook [--wait] [ARG...]".
type Hook struct {
	Args    []string `json:"args,omitempty"`
	Payload []byte   `json:"payload,omitempty"` // its standard input
	// TooLarge says that the payload was over MaxHookPayload and was left out.
	TooLarge bool `json:"tooLarge,omitempty"`
	// Waiting says that the hook runs until Client.Reply, or until its caller ends it.
	Waiting bool `json:"waiting,omitempty"`
	// Ancestors lists the hook's parent, its parent and so on. When Inside is
	// set the last is the agent's process; a nested CLI shows up before it.
	Ancestors []Process `json:"ancestors,omitempty"`
	Inside    bool      `json:"inside,omitempty"`
}

// Process is a process as the kernel names it (at most 15 bytes on Linux).
type Process struct {
	PID  int    `json:"pid"`
	Name string `json:"name"`
}

// KeyClass is all that the journal keeps of a keystroke.
type KeyClass string

// The classes of keystroke, in legacy, modifyOtherKeys and kitty encodings alike.
// Focus reports, key releases, mouse motion and the wheel are not keystrokes.
const (
	KeyText      KeyClass = "text"      // a character, a paste, or a newline that does not submit
	KeyEnter     KeyClass = "enter"     // unmodified Enter
	KeyEscape    KeyClass = "escape"    // Esc
	KeyInterrupt KeyClass = "interrupt" // Ctrl-C
	KeyClear     KeyClass = "clear"     // Ctrl-U
	KeyErase     KeyClass = "erase"     // Backspace, Delete, Ctrl-W
	KeyOther     KeyClass = "other"     // arrows (which may recall history), Tab, clicks and the rest
)

// Keys stands for the keystrokes since the previous event, at most 50 ms of them.
type Keys struct {
	// Classes is in typing order with repeats folded: "hi", Enter, "x" is
	// text, enter, text. Only the last 32 are kept.
	Classes []KeyClass `json:"classes"`
}

// Exit says how the agent's process ended.
type Exit struct {
	Code    int    `json:"code"`              // -1 after a signal, or if unknown
	Signal  string `json:"signal,omitempty"`  // e.g. "SIGKILL"
	Stopped bool   `json:"stopped,omitempty"` // Stop or Kill asked for it
	// Lost says that the agent ended only because its keeper did, as at a
	// shutdown. If the keeper had no time to record that, Follow makes it up.
	Lost bool `json:"lost,omitempty"`
}
