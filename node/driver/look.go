package driver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
)

const (
	// echoTime is what a CLI gets to draw the effect of a key or a report.
	echoTime = 150 * time.Millisecond
	// quietTime is how long a prompt must show, with no report, to count as ready.
	quietTime = 3 * time.Second
	// workingLook is how often a turn is looked at in a CLI without reports,
	// where one that fails at once ends with no event at all.
	workingLook = time.Second
	// dialogLag is how far the screen of a slow CLI may be behind with a dialog.
	dialogLag = 10 * time.Second
	// taskPatience is how long a ready CLI gets to begin the task in its arguments.
	taskPatience = 30 * time.Second
)

// look learns from the screen what no event tells. It runs only when asked for,
// so an agent that has started and has no dialog open costs nothing.
func (m *Machine) look(d Dialect, s *Screen) {
	m.lookAt = time.Time{}
	if m.Phase == api.Starting || len(m.Blocks) > 0 {
		m.lookAtDialog(s, d.Composer(m, s) != Hidden)
	}
	d.Look(m, s)
	if m.Phase == api.Starting {
		// No event marks a start-up dialog.
		m.LookAgain()
	}
	if m.Phase == api.Idle && m.TaskDue && m.Owed == nil && m.Elapsed(m.PhaseAt, taskPatience) {
		m.TaskDue = false
	}
	m.stamp()
}

// LookAgain asks for another look, the later the longer nothing has happened.
func (m *Machine) LookAgain() { m.LookSoon(echoTime/3 + m.Now.Sub(m.latestStir())/16) }

// Elapsed reports whether d has passed since a time. If not, it asks for a look then.
func (m *Machine) Elapsed(since time.Time, d time.Duration) bool {
	left := d - m.Now.Sub(since)
	if left > 0 {
		m.LookSoon(left)
	}
	return left <= 0
}

// Lasted reports whether a condition, checked at each look, has held for d.
func (m *Machine) Lasted(name string, holds bool, d time.Duration) bool {
	if !holds {
		delete(m.Memo, name)
		return false
	}
	since, err := time.Parse(time.RFC3339Nano, m.Memo[name])
	if err != nil {
		since, m.Memo[name] = m.Now, m.Now.Format(time.RFC3339Nano)
	}
	if !m.Elapsed(since, d) {
		return false
	}
	delete(m.Memo, name)
	return true
}

func (m *Machine) latestStir() time.Time {
	return slices.MaxFunc([]time.Time{m.PhaseAt, m.KeysAt, m.WroteAt, m.DialogAt}, time.Time.Compare)
}

func (m *Machine) lookAtDialog(s *Screen, composer bool) {
	if m.lookForRequest(s) {
		return
	}
	menu, found := s.Menu()
	if m.Phase == api.Starting {
		if composer || !found && len(m.Blocks) == 0 && !s.AsksToContinue() {
			m.closeMenu()
			return
		}
		// The report that a dialog has closed comes before the screen changes.
		if found && len(m.Blocks) == 0 && menu.identity() == m.Dismissed && !m.Elapsed(m.DialogAt, dialogLag) {
			return
		}
	} else if !m.Elapsed(m.DialogAt, hookLag) {
		return
	}
	if !found && len(m.Blocks) > 0 && !m.Elapsed(m.DialogAt, hookLag) {
		return
	}
	question := Question{Text: cmp.Or(menu.Title, m.Blocks[""], "The agent waits for an answer in its terminal")}
	for _, label := range menu.Choices {
		question.Options = append(question.Options, Option{Label: label})
	}
	if r := m.Current(); r != nil && r.Menu && r.Needle == menu.identity() {
		return
	}
	m.closeMenu()
	m.Dialogs++
	m.OnScreen = fmt.Sprintf("%s-d%d", m.ID[:4], m.Dialogs)
	m.Requests = append(m.Requests, Request{ID: m.OnScreen, At: m.Now, Menu: true, Signal: "a dialog on the screen",
		Detail: menu.Text, Needle: menu.identity(), Questions: []Question{question}})
}

// lookForRequest works out which known request the open dialog is about.
func (m *Machine) lookForRequest(s *Screen) (found bool) {
	shown := m.find(m.OnScreen)
	if shown != nil && shown.Menu {
		shown = nil
	}
	if shown != nil && s.ShowsRequest(*shown) {
		return true
	}
	// An answered dialog stays on the screen for a moment, and may look like the next.
	if shown == nil && m.OnScreen != "" && !m.Elapsed(m.DialogAt, hookLag/2) {
		return true
	}
	for _, r := range slices.Backward(m.Requests) {
		if r.Menu || !s.ShowsRequest(r) && !strings.Contains(Squash(m.Blocks[""]), r.needle()) {
			continue
		}
		if shown != nil && shown.ID != r.ID && (shown.Presses > 0 || m.KeysAt.After(shown.At)) {
			m.close(shown.ID)
		}
		m.closeMenu()
		m.OnScreen = r.ID
		return true
	}
	if shown != nil && len(m.Requests) > 1 {
		m.LookAgain()
	}
	return shown != nil
}

// LookWithoutReports stands in for OSC 7501 in versions of a CLI that lack it:
// hooks start and finish turns, and the screen shows what has no hook, which is
// readiness, an answer in the terminal and an interruption. It reports whether
// work has stopped with no hook to say why.
func (m *Machine) LookWithoutReports(s *Screen, composer Composer) (stopped bool) {
	if m.Reports {
		return false
	}
	visible := composer != Hidden
	if m.Lasted("ready", visible && m.Phase == api.Starting, quietTime) {
		m.Ready("the prompt on the screen")
	}
	// That is a guess: a slow CLI can show its prompt ahead of a start-up dialog.
	if m.Phase == api.Idle && !m.Hooked && !m.Started && m.TextSeq == 0 {
		if m.LookAgain(); !visible {
			m.enter(api.Starting, "the prompt has gone")
		}
	}
	if r := m.Current(); r != nil && visible {
		// With no key pressed, the dialog may still be to come.
		patience := dialogLag
		if r.Presses > 0 || m.KeysAt.After(r.At) {
			patience = hookLag
		}
		if m.Elapsed(r.At, patience) {
			m.close(r.ID)
		}
	}
	if m.Phase == api.Working {
		m.LookSoon(workingLook)
	}
	return m.Lasted("stopped", visible && m.Phase == api.Working && len(m.Requests) == 0 && !s.Busy(), hookLag)
}
