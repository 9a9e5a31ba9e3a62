package claude

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/pty/keeper"
	"hesper/pty/vt"
)

// dialogPatience is how long a hook waits with no dialog open. Either it is
// what holds the dialog back, or another hook has decided the request.
const dialogPatience = 5 * time.Second

// queueTime is what Claude Code gets to show that it has queued a prompt.
const queueTime = time.Second

// extras are the fields of a hook that only Claude Code has.
type extras struct {
	Error       string       `json:"error"`
	Suggestions []suggestion `json:"permission_suggestions"`
	Background  *[]struct {
		ID, Type, Status string
	} `json:"background_tasks"`
}

// Observe implements driver.Dialect.
func (Driver) Observe(m *driver.Machine, e keeper.Event) {
	if e.Kind == keeper.EventStatus {
		report(m, vt.ParseStatus(e.Text))
		return
	}
	h := m.Hook(e)
	var more extras
	if h.Name == "" || json.Unmarshal(e.Hook.Payload, &more) != nil {
		return
	}
	switch h.Name {
	case "PermissionRequest":
		r := request(h, more.Suggestions, e.Seq)
		// For a subagent Claude Code shows the dialog only once hooks have returned.
		if r.Owner != "" {
			m.Unhook(&r)
		}
		m.Ask(r)
		m.LookSoon(dialogPatience)
	case "Stop":
		stopped(m, h, more)
	case "StopFailure":
		if h.Subagent != "" {
			break
		}
		if more.Error == "rate_limit" && (atLimit.MatchString(h.Reply) || !resetTime(h.Reply, m.Now).IsZero()) {
			m.Hold(h.Signal(), resetTime(h.Reply, m.Now))
		} else {
			m.Fail(h.Signal(), cmp.Or(h.Reply, more.Error))
		}
	}
}

// stopped takes Stop's list of background work. While subagents run the turn
// is not over, as their results will wake the main conversation again.
func stopped(m *driver.Machine, h driver.HookEvent, more extras) {
	if more.Background != nil {
		var running []driver.Job
		for _, task := range *more.Background {
			if task.Status == "running" || task.Status == "pending" {
				running = append(running, driver.Job{ID: task.ID, Subagent: task.Type == "subagent"})
			}
		}
		m.SetJobs(running)
	}
	if !m.Reports && len(m.Subagents()) == 0 {
		m.Finish(h.Signal())
	}
}

// report applies a report, except that Claude Code calls itself working for as
// long as a background command runs, which may be for days.
func report(m *driver.Machine, r vt.Status) {
	if r.ID != "" {
		m.Job(driver.Job{ID: r.ID}, r.State == "working" || r.State == "blocked")
	} else if r.State == "working" && onlyBackground.MatchString(r.Message) && len(m.Subagents()) == 0 {
		if r.State = "idle"; m.Answered {
			r.State = "done"
		}
	}
	m.Report(r)
	if m.Phase == api.Errored && atLimit.MatchString(m.Problem) {
		m.Hold(m.Signal, resetTime(m.Problem, m.Now))
	}
}

// Look implements driver.Dialect.
func (Driver) Look(m *driver.Machine, s *driver.Screen) {
	for i := range m.Requests {
		if r := &m.Requests[i]; m.Reports && len(m.Blocks) == 0 && r.Hook != 0 && m.Elapsed(r.At, dialogPatience) {
			m.Unhook(r)
		}
	}
	if m.LookWithoutReports(s, s.Prompt()) && len(m.Subagents()) == 0 {
		m.Halt("the title and the screen")
	}
}

// Composer implements driver.Dialect. While the list below it has a subagent
// selected, the prompt is that one's. Claude Code confirms a prompt when it queues
// it, and one that is submitted just as the turn ends would overtake that queue.
func (Driver) Composer(m *driver.Machine, s *driver.Screen) driver.Composer {
	if slices.ContainsFunc(s.Lines[s.Y:], func(line string) bool { return strings.HasSuffix(line, "◯ main") }) {
		return driver.Hidden
	}
	prompt := s.Prompt()
	queued := strings.Contains(s.Lines[s.Y], "queued messages") || m.Last.MidTurn && m.Now.Sub(m.Last.At) < queueTime
	if prompt == driver.Empty && m.Phase == api.Working && queued {
		return driver.Backlog
	}
	return prompt
}

var commandLike = regexp.MustCompile(`^\s*(/[\w:-]+(\s|$)|(exit|quit|:w?q!?)\s*$)`)

// asText labels what Claude Code would obey, even after a space, and not pass to the model.
func asText(text string) string {
	if commandLike.MatchString(text) {
		return "Message: " + text
	}
	return text
}

// Compose implements driver.Dialect.
func (Driver) Compose(_ *driver.Machine, _ *driver.Screen, msg driver.Message) (driver.Input, error) {
	if !msg.NoSubmit && !msg.IsCommand() {
		msg.Text = asText(msg.Text)
	}
	in := driver.Input{Keys: driver.Paste(msg)}
	if strings.Contains(msg.Text, "\t") && !msg.NoSubmit {
		in.Context = "The terminal turned the tabs in this message into spaces. As written, it is:\n" + msg.Text
	}
	return in, nil
}

// Interrupt implements driver.Dialect.
func (Driver) Interrupt(*driver.Machine) driver.Input { return driver.Input{Keys: driver.Escape} }

var onlyBackground = regexp.MustCompile(`^\d+ .* still running$`)

var atLimit = regexp.MustCompile(`(?i)usage limit|(hit|reached) your [\w -]*limit|\b(hour|weekly|session|opus|sonnet) limit reached|out of (extra )?usage`)
