package api

import (
	"cmp"
	"path/filepath"
)

// Terminal says where an agent's terminal is.
type Terminal struct {
	Agent  AgentID `json:"agent"`
	Keeper string  `json:"keeper,omitempty" help:"the keeper's folder, if the agent runs on this machine"`
}

// TermSocket is where the daemon serves viewers, in the protocol of pty/attach.
func (p Paths) TermSocket() string { return filepath.Join(p.State, "term.sock") }

// A viewer's stream is admitted under the rules of one of these, at both ends.
var (
	TermWatch = Declare[Target, Terminal](Spec{Name: "term.watch", Right: RightControl, Here: true, ReadOnly: true,
		Help: "Find an agent's terminal in order to watch it."})
	TermAttach = Declare[Target, Terminal](Spec{Name: "term.attach", Right: RightControl, Here: true,
		Help: "Find an agent's terminal in order to type into it."})
)

// TermOp is the operation whose rules apply to a viewer.
func TermOp(readOnly bool) Op[Target, Terminal] {
	if readOnly {
		return TermWatch
	}
	return TermAttach
}

// Refusal rebuilds the error that ended a viewer's stream. Its text may be a peer's.
func Refusal(code, text, hint string) *Error {
	return &Error{Code: cmp.Or(Code(code), Failed), Message: Line(text, 500), Hint: Line(hint, 500)}
}
