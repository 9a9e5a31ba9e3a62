// Package shell drives a shell, or any program that is no agent CLI. It is at
// work while another process holds its terminal, or while it runs what it was sent.
package shell

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/pty/keeper"
)

// Driver is the driver of shells.
type Driver struct{}

var _ driver.Driver = Driver{}

// The machine's memos.
const (
	foreground = "foreground" // set while a command holds the terminal
	prompts    = "prompts"    // set for a program that is sure to show a prompt
	editor     = "editor"     // set once the shell has asked for bracketed pastes
	typed      = "typed"      // set while a person has typed since the last Enter
	output     = "output"     // how much had been written when a command was sent
	command    = "command"    // that command's last line
	unread     = "unread"     // its length, until it is seen to start
)

const (
	// settleTime separates a prompt from the gap between two commands of a line.
	settleTime = 150 * time.Millisecond
	// silentStart is when a program that prints nothing counts as started.
	silentStart = time.Second
	// readTime is what a line editor gets for each byte of a command; fish is the slowest.
	readTime = time.Millisecond
	// slowStart is how long start-up files, which may read keys, get to reach the prompt.
	slowStart = 20 * time.Second
	// maxLine fits what a terminal holds of one line: 1,024 bytes on macOS.
	maxLine = 1000
)

var (
	// promptEnd is how nearly every prompt ends.
	promptEnd  = regexp.MustCompile(`[$#%>❯➜»λ]$`)
	shellName  = regexp.MustCompile(`^((ba|z|da|k|fi|tc)?sh|nu)$`)
	runsScript = regexp.MustCompile(`^([^-]|-[a-z]*c[a-z]*$)`)
)

// Command implements driver.Driver. A shell runs exactly its profile's argv.
func (Driver) Command(l driver.Launch) (driver.Command, error) {
	cmd := driver.Command{Argv: l.Argv, Env: l.Env}
	if shellName.MatchString(filepath.Base(l.Argv[0])) && !slices.ContainsFunc(l.Argv[1:], runsScript.MatchString) {
		cmd.Memo = map[string]string{prompts: "yes"}
	}
	return cmd, nil
}

// Exists implements driver.Driver. A shell has no conversations.
func (Driver) Exists(context.Context, driver.Place, string) (bool, error) { return false, nil }

// Observe implements driver.Dialect.
func (Driver) Observe(m *driver.Machine, e keeper.Event) {
	// Only a command that was sent is a turn; the person has seen their own.
	m.Hooked = true
	switch {
	case e.Kind == keeper.EventForeground && e.PID != m.PID:
		m.Memo[foreground] = e.Text + " "
		delete(m.Memo, unread)
		if m.Phase != api.Starting {
			m.Busy(api.Line(e.Text, 40) + " runs")
		}
	case e.Kind == keeper.EventForeground:
		delete(m.Memo, foreground)
		m.LookSoon(0)
	case e.Kind == keeper.EventMark && strings.HasPrefix(e.Text, "C") && m.Phase != api.Starting:
		m.Busy("OSC 133")
		delete(m.Memo, unread)
		m.LookSoon(settleTime)
	case e.Kind == keeper.EventKeys && e.Keys != nil:
		noteKeys(m, e.Keys.Classes)
	case driver.Submits(e):
		delete(m.Memo, typed)
		if m.Memo[foreground] == "" {
			m.Busy("a command was sent")
			m.Prompt("")
			m.LookSoon(0)
		}
	case e.Kind == keeper.EventWrite:
		m.Memo[typed] = "yes"
	}
	if m.Phase == api.Working && m.Memo[foreground] == "" {
		m.LookSoon(settleTime)
	}
}

func noteKeys(m *driver.Machine, classes []keeper.KeyClass) {
	for _, class := range classes {
		switch class {
		case keeper.KeyEnter, keeper.KeyInterrupt, keeper.KeyClear:
			delete(m.Memo, typed)
		case keeper.KeyText, keeper.KeyOther:
			m.Memo[typed] = "yes"
		case keeper.KeyEscape, keeper.KeyErase:
		}
	}
}

// Look implements driver.Dialect.
func (Driver) Look(m *driver.Machine, s *driver.Screen) {
	free := m.Memo[foreground] == ""
	if free && s.Paste {
		m.Memo[editor] = "yes"
	}
	start := silentStart
	if m.Memo[prompts] != "" {
		start = slowStart
	}
	if m.Phase == api.Starting && (s.Paste || atPrompt(s) || m.Elapsed(m.PhaseAt, start)) {
		m.Ready("the prompt")
	}
	if m.Phase != api.Working || !free {
		m.Lasted("prompt", false, 0)
		return
	}
	// A line editor turns bracketed pastes off for as long as a command runs,
	// also for one that is built in and starts no process.
	back := strconv.FormatUint(s.Output, 10) != m.Memo[output] && (s.Paste || m.Memo[editor] == "" || atPrompt(s))
	patience := settleTime
	switch size, _ := strconv.Atoi(m.Memo[unread]); {
	case atPrompt(s):
	case !s.Paste:
		patience = silentStart
	case size > 0:
		// Either the prompt is an unusual one, or the editor is still taking the command in.
		patience = min(silentStart+time.Duration(size)*readTime, slowStart)
		m.LookAgain()
	}
	if m.Lasted("prompt", back, patience) {
		if m.InTurn {
			m.Replied(commandOutput(s, m.Memo[command]))
		}
		delete(m.Memo, unread)
		m.Finish("the prompt is back")
	} else if !back {
		m.LookAgain()
	}
}

// atPrompt reports whether the cursor's line looks like a prompt and nothing more.
func atPrompt(s *driver.Screen) bool {
	line, _, _ := strings.Cut(s.Solid[s.Y], "    ") // a second prompt may stand at the right
	return promptEnd.MatchString(line)
}

// commandOutput is what the screen still shows between a command and the next prompt.
func commandOutput(s *driver.Screen, lastLine string) string {
	lines := s.Lines[:s.Y]
	for y, line := range slices.Backward(lines) {
		if lastLine != "" && strings.HasSuffix(line, lastLine) {
			lines = lines[y+1:]
			break
		}
	}
	return strings.Trim(strings.Join(lines, "\n"), "\n")
}

// Composer implements driver.Dialect.
func (Driver) Composer(m *driver.Machine, s *driver.Screen) driver.Composer {
	if m.Memo[typed] != "" && m.Memo[foreground] == "" && s.X > 0 && !atPrompt(s) {
		return driver.Drafted
	}
	return driver.Empty
}

// Compose implements driver.Dialect.
func (Driver) Compose(m *driver.Machine, s *driver.Screen, msg driver.Message) (driver.Input, error) {
	text := strings.TrimRight(driver.Printable(msg.Text), "\n")
	lines := strings.Split(text, "\n")
	last := strings.TrimSpace(lines[len(lines)-1])
	m.Memo[output], m.Memo[command] = strconv.FormatUint(s.Output, 10), last[max(0, len(last)-20):]
	if s.Paste {
		m.Memo[unread], text = strconv.Itoa(len(text)), driver.Bracket(text)
	} else if !s.Raw {
		text = inPieces(lines)
	}
	if !msg.NoSubmit {
		text += "\r"
	}
	return driver.Input{Keys: text, Final: true}, nil
}

// inPieces joins lines for a terminal that collects them, and that would drop
// the end of a long one. Ctrl-D after some text passes that on, and adds nothing.
func inPieces(lines []string) string {
	var text strings.Builder
	for i, line := range lines {
		if i > 0 {
			text.WriteByte('\n')
		}
		for ; len(line) > maxLine; line = line[maxLine:] {
			text.WriteString(line[:maxLine] + "\x04")
		}
		text.WriteString(line)
	}
	return text.String()
}

// Decide implements driver.Dialect.
func (Driver) Decide(*driver.Machine, driver.Request, api.Answer) (driver.Input, error) {
	return driver.Input{}, api.Errorf(api.Usage, "a shell is answered in its terminal")
}

// Interrupt implements driver.Dialect.
func (Driver) Interrupt(*driver.Machine) driver.Input { return driver.Input{Keys: "\x03"} }
