package codex

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/pty/keeper"
	"hesper/pty/vt"
)

const (
	questionTool = "request_user_input"
	// drawTime is what Codex gets to draw the end of a turn, and to write it down.
	drawTime = 300 * time.Millisecond
	// rolloutPatience is how long a failed turn's reason is looked for, as a busy disk can delay it.
	rolloutPatience = time.Minute
)

// Observe implements driver.Dialect.
func (Driver) Observe(m *driver.Machine, e keeper.Event) {
	if e.Kind == keeper.EventStatus {
		r := vt.ParseStatus(e.Text)
		if m.Report(r); r.State == "error" {
			explainFailure(m, m.Signal)
		}
	}
	h := m.Hook(e)
	if m.Started && (m.Phase != api.Working || len(m.Requests) > 0) && (e.Kind == keeper.EventStatus || e.Kind == keeper.EventHook || e.Kind == keeper.EventKeys && len(m.Jobs) > 0) {
		m.LookSoon(drawTime)
	}
	switch h.Name {
	case "PermissionRequest":
		r := driver.Request{Signal: h.Signal(), Owner: h.Subagent}
		r.Title, r.Detail, r.Needle = driver.Describe(h.Tool, h.Input)
		m.Ask(r)
	case "PreToolUse":
		// Each question is a page of the dialog, answered by a key of its own.
		var pages []driver.Request
		for _, q := range h.Questions() {
			pages = append(pages, driver.Request{Signal: h.Signal(), Owner: h.Subagent, Needle: q.Text, Questions: []driver.Question{q}})
		}
		if h.Tool == questionTool && len(pages) > 0 {
			m.Ask(pages...)
		}
	case "PostToolUse":
		if name := gjson.Get(gjson.GetBytes(e.Hook.Payload, "tool_response").String(), "nickname").Str; name != "" {
			m.Memo["thread "+name] = "yes"
		}
	case "Stop":
		if !m.Reports {
			m.Finish(h.Signal())
		}
	case "Interrupt":
		if !m.Reports && h.Subagent == "" {
			m.Halt(h.Signal())
		}
	}
}

// Look implements driver.Dialect.
func (Driver) Look(m *driver.Machine, s *driver.Screen) {
	if m.LookWithoutReports(s, s.Prompt()) && !explainFailure(m, "the rollout") {
		m.Halt("the title and the screen")
	}
	if m.Reports && len(m.Blocks) == 0 {
		showAside(m, s)
	} else if r := m.Current(); r != nil && !r.Menu && s.ShowsRequest(*r) {
		menu, _ := s.Menu()
		readOffers(r, menu)
	} else if r != nil && r.Ref == "" && len(r.Questions) == 0 {
		m.LookAgain()
	}
	if m.Phase == api.Errored && !explainFailure(m, m.Signal) && m.Now.Sub(m.PhaseAt) < rolloutPatience {
		m.LookAgain()
	}
	if m.Phase != api.Working && s.Prompt() != driver.Hidden {
		countTerminals(m, s)
	}
	if len(m.Jobs) > 0 && m.Phase != api.Working {
		dropAborted(m)
		m.LookAgain()
	}
}

// showAside shows a subagent's request for which Codex has opened no dialog,
// as happens to all but the first of several. It only mentions those.
func showAside(m *driver.Machine, s *driver.Screen) {
	m.OnScreen = ""
	if !slices.ContainsFunc(s.Lines, func(line string) bool { return strings.Contains(line, "! Approval needed in") }) {
		return
	}
	if i := slices.IndexFunc(m.Requests, func(r driver.Request) bool { return r.Owner != "" }); i >= 0 {
		m.OnScreen = m.Requests[i].ID
	}
}

var terminalsRow = regexp.MustCompile(`^\s*(\d{1,3}) background terminals? running`)

// countTerminals reads the commands that Codex has left running, which only the screen tells.
func countTerminals(m *driver.Machine, s *driver.Screen) {
	jobs := m.Subagents()
	for _, line := range slices.Backward(s.Lines) {
		if match := terminalsRow.FindStringSubmatch(line); match != nil {
			count, _ := strconv.Atoi(match[1])
			for i := range count {
				jobs = append(jobs, driver.Job{ID: "terminal " + strconv.Itoa(i)})
			}
			break
		}
	}
	m.SetJobs(jobs)
}

var threadLabel = regexp.MustCompile(`· (\S+)(?: \[[\w-]+\])?$`)

// Composer implements driver.Dialect. While the footer names a subagent, the prompt is that one's.
func (Driver) Composer(m *driver.Machine, s *driver.Screen) driver.Composer {
	for _, line := range s.Lines[s.Y+1:] {
		if match := threadLabel.FindStringSubmatch(line); match != nil && m.Memo["thread "+match[1]] != "" {
			return driver.Hidden
		}
	}
	return s.Prompt()
}

// Compose implements driver.Dialect.
func (Driver) Compose(_ *driver.Machine, _ *driver.Screen, msg driver.Message) (driver.Input, error) {
	return driver.Input{Keys: driver.Paste(msg)}, nil
}

// Interrupt implements driver.Dialect.
func (Driver) Interrupt(*driver.Machine) driver.Input { return driver.Input{Keys: driver.Escape} }

var (
	allowChoice  = regexp.MustCompile(`^(Yes|Allow)\b`)
	alwaysChoice = regexp.MustCompile(`(?s)don't\s+ask\s+again\s+for\s+(.*?)\s+\(([a-z])\)(?:\n|$)`)
)

// readOffers reads from the dialog what no hook says: the keys that allow, and
// what always-allow would grant.
func readOffers(r *driver.Request, menu driver.Menu) {
	if len(r.Questions) > 0 || !allowChoice.MatchString(menu.Choices[0]) {
		return
	}
	r.Ref = "1"
	// The command above the choices could imitate them.
	choices := menu.Text[max(0, strings.LastIndex(menu.Text, "1. "+menu.Choices[0])):]
	if match := alwaysChoice.FindStringSubmatch(choices); match != nil {
		r.Always, r.Ref = strings.ReplaceAll(match[1], "\n", " "), r.Ref+match[2]
	}
}

// Decide implements driver.Dialect. Codex has no refusal that lets the turn go
// on, so the reason for one follows as a prompt.
func (Driver) Decide(m *driver.Machine, r driver.Request, answer api.Answer) (driver.Input, error) {
	switch {
	case m.Reports && len(m.Blocks) == 0:
		return driver.Input{}, api.Errorf(api.Failed, "Codex has opened no dialog for this subagent's request").
			WithHint("use `hesperctl attach`, and pick the subagent under /subagents")
	case answer.Decision == api.Deny:
		return driver.Input{Keys: driver.Escape, Then: answer.Message, Halts: r.Owner == ""}, nil
	case answer.Decision == api.Choose:
		return driver.Input{Keys: strconv.Itoa(answer.Choice)}, nil
	case r.Ref == "":
		return driver.Input{}, nil
	case answer.Decision == api.Always:
		return driver.Input{Keys: r.Ref[1:]}, nil
	}
	return driver.Input{Keys: r.Ref[:1]}, nil
}
