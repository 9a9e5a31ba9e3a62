package driver_test

import (
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
	"hesper/pty/keeper"
)

type scenario struct {
	name string
	play func(*agent)
}

// scenarios is the table of docs/agents.md. One process of each CLI plays them
// in this order, and each leaves it settled.
var scenarios = []scenario{
	{"turn", turn},
	{"allow", allow},
	{"always", always},
	{"allow an edit", allowEdit},
	{"deny with a message", denyWithMessage},
	{"allowed in the terminal", allowedInTerminal},
	{"refused in the terminal", refusedInTerminal},
	{"answers at once", answersAtOnce},
	{"late answer", lateAnswer},
	{"restart during a request", restartDuringRequest},
	{"Esc in a turn", escapeInTurn},
	{"Ctrl-C in a turn", controlCInTurn},
	{"interrupt", interrupt},
	{"Esc before the first word", escapeEarly},
	{"API error", apiError},
	{"subagent", subagent},
	{"subagent's request", subagentRequest},
	{"two requests at once", twoRequests},
	{"narrow terminal", narrow},
	{"background job", backgroundJob},
	{"send in a turn", sendInTurn},
	{"Esc after a send in a turn", escapeAfterSend},
	{"two sends in a turn", twoSendsInTurn},
	{"send at a dialog", sendAtDialog},
	{"send at a draft", sendAtDraft},
	{"text left in the prompt", leftInPrompt},
	{"odd text", oddText},
	{"unknown command", unknownCommand},
	{"a nested CLI", nestedCLI},
	{"compact", compact},
	{"clear", clearConversation},
	{"plan mode", planMode},
	{"question", question},
	{"two questions", twoQuestions},
	{"usage limit", usageLimit},
	{"crash and resume", crashAndResume},
}

// impossible lists the situations that cannot arise in a CLI.
var impossible = []string{
	"opencode: two requests at once", // it runs one subagent at a time
	"opencode: Ctrl-C in a turn",     // that quits it
	// Only Claude Code confirms a message before it is in the conversation.
	"opencode: Esc after a send in a turn", "codex: Esc after a send in a turn",
	"opencode: two sends in a turn", "codex: two sends in a turn",
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	for _, c := range clis {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			a := newAgent(t, c)
			const task = "--help 'me' \"now\"\n\tfirst\n\n$(task) \\\n@say begun"
			a.start(driver.Launch{Task: task})
			s := a.await(api.Done)
			a.expect(a.asked("begun").Prompt == task, "the task arrived as %q", a.asked("begun").Prompt)
			states := a.states()
			a.expect(s.Started && s.Turns == 1 && s.Conversation != "" && !slices.Contains(states, api.Idle), "went through %v", states)
			a.play(scenarios)
		})
	}
}

func (a *agent) play(scenarios []scenario) {
	parent := a.T
	defer func() { a.T = parent }()
	for _, s := range scenarios {
		if slices.Contains(impossible, a.name+": "+s.name) {
			continue
		}
		if !parent.Run(s.name, func(t *testing.T) {
			a.T = t
			a.states()
			s.play(a)
		}) {
			return
		}
	}
}

// request makes the agent ask to create a file, and returns the file and the request.
func (a *agent) request() (file string, shown *api.Attention) {
	a.Helper()
	file = a.word()
	a.send("@esc touch " + file)
	shown = a.await(api.Approval).Attention
	a.expect(strings.Contains(shown.Title, "touch "+file) && !a.made(file), "the wrong request shows")
	return file, shown
}

// pressUntil repeats a key, as a person does whose first press a new dialog ignored.
func (a *agent) pressUntil(key, what string, done func() bool) {
	a.Helper()
	last := time.Now()
	a.eventually(what, func() bool {
		if done() {
			return true
		}
		if time.Since(last) > 1500*time.Millisecond {
			a.press(key)
			last = time.Now()
		}
		return false
	})
}

func (a *agent) leaveDialog(key string) {
	a.Helper()
	a.pressUntil(key, "end of the dialog", func() bool { return a.status().Attention == nil })
}

func turn(a *agent) {
	before := a.status().Turns
	a.send("@say all is well")
	s := a.await(api.Done)
	states := a.states()
	a.expect(s.Result == "all is well" && s.Turns == before+1 && slices.Equal(states, []api.State{api.Working, api.Done}), "went through %v", states)
}

// stream starts a reply that goes on for minutes.
func (a *agent) stream() {
	a.Helper()
	word := a.word()
	a.lab.Model.Script(word, model.Step{Text: strings.Repeat(strings.ToUpper(word)+" goes on.\n\n", 2000), Pace: 30 * time.Millisecond})
	a.send("@" + word)
	a.awaitScreen(strings.ToUpper(word))
}

func escapeInTurn(a *agent) {
	before := a.status().Turns
	a.stream()
	a.pressUntil(driver.Escape, "idle", func() bool { return a.status().State == api.Idle })
	a.expect(a.status().Turns == before, "an interrupted turn was counted")
}

func controlCInTurn(a *agent) {
	a.stream()
	a.press("\x03")
	a.await(api.Idle)
}

func interrupt(a *agent) {
	a.stream()
	a.must(a.run.Interrupt(a.ctx()))
	a.expect(a.status().State == api.Idle, "not idle")
}

// Claude Code then puts the prompt back, where it must not hold up the next message.
func escapeEarly(a *agent) {
	for _, text := range []string{"", "one\ntwo\nthree\nfour\n"} {
		word, next := a.word(), a.word()
		a.send(text + word + " @stall")
		a.asked(word)
		a.must(a.run.Interrupt(a.ctx()))
		a.send(next + " @say on")
		a.await(api.Done)
		a.expect(!strings.Contains(a.asked(next).Prompt, "@stall"+next), "the two were joined")
	}
}

func apiError(a *agent) {
	a.send("@400")
	a.await(api.Errored)
	a.eventually("reason", func() bool { return strings.Contains(a.status().Attention.Title, "400") })
	a.states()
	turn(a)
}

func subagent(a *agent) {
	hold := make(chan struct{})
	a.lab.Model.Script("part", model.Step{Text: "the subagent's words", Hold: hold})
	before := a.status().Turns
	a.send("@agent %part")
	a.eventually("job", func() bool { return a.status().Jobs == 1 })
	close(hold)
	a.eventually("end of the job", func() bool { s := a.status(); return s.Jobs == 0 && s.State == api.Done })
	s, states := a.status(), a.states()
	a.expect(s.Turns == before+1 && !strings.Contains(s.Result, "subagent") && slices.Equal(states, []api.State{api.Working, api.Done}), "went through %v", states)
}

func backgroundJob(a *agent) {
	fifo := a.word()
	a.machine.Run("mkfifo", a.place.Path(fifo))
	switch a.name {
	case "claude":
		a.send(`@tool Bash {"command":"cat ` + fifo + `","run_in_background":true}`)
	case "codex":
		a.send(`@tool exec_command {"cmd":"cat ` + fifo + `","yield_time_ms":250}`)
	default:
		a.send("@sh cat " + fifo + " >/dev/null 2>&1 &")
	}
	for a.await(api.Done, api.Approval).State == api.Approval {
		a.answer(api.Answer{Decision: api.Allow})
	}
	if a.name != "opencode" {
		a.eventually("job", func() bool { return a.status().Jobs == 1 })
	}
	a.machine.Run("sh", "-c", "echo > "+driver.Quote(a.place.Path(fifo)))
	a.eventually("end of the job", func() bool { s := a.status(); return s.Jobs == 0 && s.State == api.Done })
}

func compact(a *agent) {
	before := a.status()
	a.send("/compact")
	a.eventually("compaction", func() bool { return slices.Contains(a.states(), api.Working) })
	s := a.await(api.Done, api.Idle)
	a.expect(s.Turns == before.Turns && s.Conversation == before.Conversation && s.Result == before.Result, "compacting counted as a turn")
}

func clearConversation(a *agent) {
	before, word := a.status().Conversation, a.word()
	a.send(map[bool]string{false: "/clear", true: "/new"}[a.name == "opencode"])
	a.send(word)
	s := a.await(api.Done)
	a.expect(s.Conversation != before && !strings.Contains(a.asked(word).Body, "all is well"), "still in the old conversation")
}

func usageLimit(a *agent) {
	a.send("@limit")
	s := a.await(api.Held)
	// With an API key, Claude Code does not say when the limit ends.
	left := time.Until(s.ResetAt)
	a.expect(s.Attention == nil && (a.name == "claude" || left > 50*time.Minute && left <= time.Hour), "the limit ends in %v", left)
}

func crashAndResume(a *agent) {
	if transcript := a.status().Transcript; transcript != "" {
		a.machine.AwaitFile(transcript, "@ask") // the CLI writes it late
	}
	conversation := a.status().Conversation
	client, err := keeper.Dial(a.runDir)
	a.must(err)
	a.must(client.Signal(a.ctx(), syscall.SIGKILL))
	a.expect(a.await(api.Exited).Exit.Signal == "SIGKILL", "the wrong exit")
	err = a.run.Deliver(a.ctx(), driver.Message{Key: a.word(), Text: "touch dead"})
	a.expect(err == driver.ErrEnded, "sending to the dead: %v", err) //nolint:errorlint // nothing wraps it

	for id, want := range map[string]bool{conversation: true, "0f0e0d0c-0b0a-4908-8706-050403020100": false} {
		exists, err := a.driver.Exists(a.ctx(), a.place, id)
		a.expect(err == nil && exists == want, "Exists(%s) = %v, %v", id, exists, err)
	}
	count, word := len(a.lab.Model.Requests()), a.word()
	a.start(driver.Launch{Conversation: conversation, Note: "the machine is new"})
	a.await(api.Idle)
	a.send(word + " @say back")
	s, r := a.await(api.Done), a.asked(word)
	a.expect(s.Conversation == conversation && strings.Contains(r.Body, "@ask"), "the conversation did not come back")
	a.expect(strings.Contains(r.Body, "the machine is new") && len(a.lab.Model.Requests()) == count+1, "the note was lost, or cost a turn")
}

// nestedCLI has a command of the agent's report another conversation, as a CLI that it ran would.
func nestedCLI(a *agent) {
	before := a.status().Conversation
	a.machine.WriteFile("nested", `#!/bin/sh
echo '{"hook_event_name":"SessionStart","session_id":"other","type":"conversation","id":"other"}' |
	HESPER_KEEPER=`+driver.Quote(a.runDir)+" "+nodetest.Program(a, "hesper-keeper")+" hook\n")
	a.send("@esc " + a.machine.Path("nested"))
	a.await(api.Approval)
	a.answer(api.Answer{Decision: api.Allow})
	a.await(api.Done)
	events, err := keeper.Events(a.runDir, 0)
	a.must(err)
	heard := slices.ContainsFunc(events, func(e keeper.Event) bool {
		return e.Hook != nil && strings.Contains(string(e.Hook.Payload), `"id":"other"`)
	})
	a.expect(heard && a.status().Conversation == before, "the conversation changed, or the hook never ran")
}
