// Package attach is the protocol between a keeper and whoever watches it.
//
// A viewer sends a Hello, and gets a Welcome, an exact redraw and then the
// output, all in one round trip. A viewer that falls behind is skipped and
// redrawn later, so it never slows the agent. Keystrokes are counted: a viewer
// that changes streams learns from the Welcome how many arrived, and sends the
// rest, so none is lost or doubled.
//
// A viewer on the same machine may hand over its terminal's descriptor with
// the Hello. Output and keys then skip the socket, which carries only sizes and
// the End.
package attach

import (
	"context"
	"fmt"

	"hesper/pty/vt"
)

// Mode says how a viewer follows the screen.
type Mode string

// The modes.
const (
	Live Mode = "live" // the agent's own output, as it comes
	Tile Mode = "tile" // the changed rows, paced; never resizes the agent
)

// Options describe a viewer.
type Options struct {
	Mode Mode `json:"mode,omitempty"` // Live if empty
	// ReadOnly viewers neither type nor resize. It cannot be changed later.
	ReadOnly bool `json:"readOnly,omitempty"`
	// Cols and Rows are the size that a Live viewer gives the agent when it
	// attaches, resizes or types. Zero leaves the size alone.
	Cols int `json:"cols,omitempty"`
	Rows int `json:"rows,omitempty"`
	// Scrollback is how many lines above the screen a Live viewer's redraw includes.
	Scrollback int `json:"scrollback,omitempty"`
	// Fixed marks a real terminal, which cannot take the agent's size. While
	// the two differ it gets changed rows, cropped to fit.
	Fixed bool `json:"fixed,omitempty"`
	// Light marks a viewer with dark text on a light background. The agent is
	// told so when it asks, unless the viewer is read-only, or is a tile while
	// another viewer is live.
	Light bool `json:"light,omitempty"`
}

// Check reports options that no keeper accepts.
func (o Options) Check() error {
	if o.Mode != "" && o.Mode != Live && o.Mode != Tile {
		return fmt.Errorf("unknown viewer mode %q", o.Mode)
	}
	return CheckSize(o.Cols, o.Rows)
}

// CheckSize reports a terminal size past the limit. 0×0 stands for no size.
func CheckSize(cols, rows int) error {
	if cols < 0 || rows < 0 || cols > vt.MaxCols || rows > vt.MaxRows || (cols == 0) != (rows == 0) {
		return fmt.Errorf("terminal size %dx%d is outside 1x1 to %dx%d", cols, rows, vt.MaxCols, vt.MaxRows)
	}
	return nil
}

// UpdateKind says what to do with an Update.
type UpdateKind int

// The kinds of update.
const (
	// Redraw starts over: size the emulator (a fresh one is fine) to Cols×Rows
	// and write Data. A large redraw continues in Output updates.
	Redraw UpdateKind = iota + 1
	// Output carries Data to write.
	Output
	// Notice reports a change of Link, with Text for a person.
	Notice
)

// Link is how a viewer stands to its agent. Unless it is Connected, the screen is stale.
type Link string

// The states of a link.
const (
	Connected    Link = "connected"
	Reconnecting Link = "reconnecting"
	Asleep       Link = "asleep" // a keystroke wakes the agent
	Moving       Link = "moving"
	Ended        Link = "ended"
)

// Update is one step of a viewer's picture.
type Update struct {
	Kind       UpdateKind
	Data       []byte // escape sequences and text, valid until the next call of Next
	Cols, Rows int
	Link       Link
	Text       string
}

// Viewer follows one agent's terminal. One goroutine calls Next; any may call the rest.
type Viewer interface {
	// Next waits for the next update, and returns io.EOF after Close. A caller
	// that is behind just calls it later, and is then redrawn.
	Next() (Update, error)
	// Input types p.
	Input(p []byte) error
	// Resize sets the viewer's size, which a Live viewer's agent then takes.
	Resize(cols, rows int) error
	// SetOptions changes the mode, size and scrollback. A redraw follows.
	SetOptions(Options) error
	Close() error
}

// Opener opens viewers by agent id. A viewer lasts until it is closed or ctx ends.
type Opener interface {
	Open(ctx context.Context, agent string, o Options) (Viewer, error)
}
