package driver

import (
	"hesper/node/api"
	"hesper/pty/vt"
)

// Report applies an OSC 7501 report. Records with an id, such as subagents,
// matter only when they block.
func (m *Machine) Report(r vt.Status) {
	if r.State == "blocked" {
		m.block(r.ID, r.Message)
		return
	}
	m.unblock(r.ID)
	if r.ID != "" {
		return
	}
	signal := "OSC 7501 " + r.State
	switch r.State {
	case "idle":
		m.Ready(signal)
		m.Halt(signal)
	case "working":
		m.Busy(signal)
	case "done":
		m.Ready(signal)
		m.Finish(signal)
	case "error":
		if m.Phase != api.Held {
			m.Fail(signal, r.Message)
		}
	case "clear":
		m.Halt(signal)
		m.Reports, m.Left = false, m.Phase != api.Starting
		return
	default:
		return
	}
	m.Reports, m.Left = true, false
}
