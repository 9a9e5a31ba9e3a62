package keeper

import (
	"errors"
	"time"

	"hesper/pty/attach"
)

// The files of a keeper's folder, beside the journal's segments.
const (
	socketFile = "sock"
	lockFile   = "lock" // locked for as long as the keeper lives
	logFile    = "log"
	finalFile  = "screen.json"
)

// The first frame on the socket says what the connection is for: attach.FrameHello
// for a viewer, or one of these.
const (
	frameCall   attach.FrameKind = 'C' // a request follows in framePayload, and gets frameAnswer
	frameFollow attach.FrameKind = 'F' // answered by a byte whenever the journal grows
	frameHook   attach.FrameKind = 'K' // see hookHeader; framePayload follows

	framePayload attach.FrameKind = 'P'
	frameAnswer  attach.FrameKind = 'A'
)

// MaxWrite is the most that one Write or Reply carries.
const MaxWrite = 4 << 20

// Errors that callers branch on.
var (
	ErrGone     = errors.New("the agent's keeper is gone")
	ErrUsed     = errors.New("the folder already holds a run")
	ErrStale    = errors.New("something happened in the terminal meanwhile")
	ErrHookGone = errors.New("the hook no longer waits")
	ErrBacklog  = errors.New("the agent is not reading its input")
)

var errorCodes = map[string]error{"gone": ErrGone, "stale": ErrStale, "hook-gone": ErrHookGone, "backlog": ErrBacklog}

// Write is Hesper's own typing, or its reply to a hook.
type Write struct {
	// Key makes it idempotent: a repeat does nothing, and returns the journal
	// number of the first. The last few thousand keys are remembered.
	Key string `json:"key,omitempty"`
	// After is the guard: the write fails with ErrStale if any event or
	// keystroke followed this journal number.
	After uint64 `json:"after,omitempty"`
	// Output, unless zero, also fails it if there was output since that Screen.Output.
	Output uint64 `json:"output,omitempty"`
	// Force lifts the guard.
	Force bool   `json:"force,omitempty"`
	Data  []byte `json:"data,omitempty"`
}

type request struct {
	Op         string        `json:"op"`
	Write      Write         `json:"write,omitzero"`
	Hook       uint64        `json:"hook,omitempty"`
	Scrollback int           `json:"scrollback,omitempty"`
	Signal     int           `json:"signal,omitempty"`
	Grace      time.Duration `json:"grace,omitempty"`
}

const (
	opPing   = "ping"
	opScreen = "screen"
	opWrite  = "write"
	opReply  = "reply"
	opSignal = "signal"
	opStop   = "stop"
)

type answer struct {
	Code   string    `json:"code,omitempty"`
	Error  string    `json:"error,omitempty"`
	PID    int       `json:"pid,omitempty"`
	Seq    uint64    `json:"seq,omitempty"`
	Screen *snapshot `json:"screen,omitempty"`
}

func answerOf(seq uint64, err error) answer {
	if err == nil {
		return answer{Seq: seq}
	}
	a := answer{Error: err.Error()}
	for code, known := range errorCodes {
		if errors.Is(err, known) {
			a.Code = code
		}
	}
	return a
}

func (a answer) err() error {
	if known := errorCodes[a.Code]; known != nil {
		return known
	}
	if a.Error != "" {
		return errors.New(a.Error)
	}
	return nil
}
