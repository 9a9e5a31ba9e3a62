package driver_test

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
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
	{"send at a dialog", sendAtDialog},
	{"send at a draft", sendAtDraft},
	{"text left in the prompt", leftInPrompt},
	{"odd text", oddText},
	{"unknown command", unknownCommand},
	{"compact", compact},
	{"clear", clearConversation},
	{"question", question},
	{"two questions", twoQuestions},
	{"usage limit", usageLimit},
	{"crash and resume", crashAndResume},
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

func allow(a *agent) {
	file, shown := a.request()
	err := a.run.Answer(a.ctx(), api.Answer{Decision: api.Choose, Choice: 1})
	a.expect(api.CodeOf(err) == api.Usage, "choosing at an approval: %v", err)
	a.answer(api.Answer{Request: shown.ID, Decision: api.Allow})
	a.expect(a.status().Attention == nil, "the request outlived its answer")
	a.await(api.Done)
	a.expect(a.made(file), "the command did not run")
}

func always(a *agent) {
	for i := range 2 {
		a.send("@esc mkdir -p kept")
		if i == 0 {
			a.await(api.Approval)
			a.eventually("grant", func() bool { return strings.Contains(a.status().Attention.Always, "mkdir") })
			a.answer(api.Answer{Decision: api.Always})
		}
		a.expect(a.await(api.Done, api.Approval).State == api.Done && a.made("kept"), "asked again")
	}
	// Nothing else was granted with it.
	a.request()
	a.must(a.run.Interrupt(a.ctx()))
	a.await(api.Idle)
}

func denyWithMessage(a *agent) {
	file, _ := a.request()
	a.answer(api.Answer{Decision: api.Deny, Message: "use make instead of " + file})
	a.await(api.Done)
	requests := a.lab.Model.Requests()
	a.expect(!a.made(file) && strings.Contains(requests[len(requests)-1].Body, "use make instead of "+file), "the model was not told")
}

func allowedInTerminal(a *agent) {
	file, shown := a.request()
	a.leaveDialog("\r")
	err := a.run.Answer(a.ctx(), api.Answer{Request: shown.ID, Decision: api.Deny})
	a.expect(api.CodeOf(err) == api.Exists && strings.Contains(err.Error(), "terminal"), "a second answer: %v", err)
	a.await(api.Done)
	a.expect(a.made(file), "the command did not run")
}

func refusedInTerminal(a *agent) {
	before := a.status().Turns
	file, _ := a.request()
	a.leaveDialog(driver.Escape)
	s := a.await(api.Idle)
	a.expect(!a.made(file) && s.Turns == before, "the refusal was not one")
}

func answersAtOnce(a *agent) {
	file, shown := a.request()
	decisions := []api.Decision{api.Allow, api.Deny, api.Allow, api.Deny}
	results := make([]error, len(decisions))
	var group sync.WaitGroup
	ctx := a.ctx()
	for i, decision := range decisions {
		group.Go(func() { results[i] = a.run.Answer(ctx, api.Answer{Request: shown.ID, Decision: decision}) })
	}
	group.Wait()
	a.await(api.Done, api.Idle)
	winner := slices.Index(results, nil)
	a.expect(winner >= 0 && a.made(file) == (decisions[winner] == api.Allow), "answers: %v", results)
	for i, err := range results {
		a.expect(i == winner || api.CodeOf(err) == api.Exists, "answers: %v", results)
	}
}

func lateAnswer(a *agent) {
	first, second := a.word(), a.word()
	a.lab.Model.Script("twice", model.Step{Call: model.Escalated("touch " + first)}, model.Step{Call: model.Escalated("touch " + second)})
	a.send("@twice")
	answer := api.Answer{Request: a.await(api.Approval).Attention.ID, Decision: api.Allow}
	a.answer(answer)
	a.expect(strings.Contains(a.await(api.Approval).Attention.Title, second), "the second request does not show")
	err := a.run.Answer(a.ctx(), answer)
	a.expect(api.CodeOf(err) == api.Exists, "the late answer: %v", err)
	a.answer(api.Answer{Decision: api.Deny})
	a.await(api.Done, api.Idle)
	a.expect(a.made(first) && !a.made(second), "the late answer hit the next request")
}

func restartDuringRequest(a *agent) {
	file, shown := a.request()
	a.follow()
	a.answer(api.Answer{Request: shown.ID, Decision: api.Allow})
	a.unfollow()
	a.eventually("file", func() bool { return a.made(file) })
	a.follow()
	a.await(api.Done)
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
	if a.name == "opencode" {
		a.Skip("Ctrl-C quits OpenCode")
	}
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

func subagentRequest(a *agent) {
	file := a.word()
	a.send("@agent %esc touch " + file)
	a.expect(strings.Contains(a.await(api.Approval).Attention.Title, file), "the wrong request shows")
	a.answer(api.Answer{Decision: api.Allow})
	a.eventually("end of the job", func() bool { s := a.status(); return s.Jobs == 0 && s.State == api.Done })
	a.expect(a.made(file), "the command did not run")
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

func sendInTurn(a *agent) {
	hold, word := make(chan struct{}), a.word()
	a.lab.Model.Script("busy", model.Step{Text: "at last", Hold: hold})
	a.send("@busy")
	a.asked("@busy")
	// Codex takes it only after the step, the others at once.
	release := sync.OnceFunc(func() { close(hold) })
	a.must(a.run.Deliver(a.ctx(), driver.Message{Key: word, Text: word + " @say steered", Waiting: func(r driver.Reason) {
		if r == driver.WaitStep {
			release()
		}
	}}))
	release()
	a.eventually("reply", func() bool { s := a.status(); return s.State == api.Done && s.Result == "steered" })
	a.expect(a.heard(word) == 1, "heard %d times", a.heard(word))
}

func sendAtDialog(a *agent) {
	file, shown := a.request()
	word := a.word()
	finish := a.sendLater(word+" @say after", driver.WaitDialog)
	a.answer(api.Answer{Request: shown.ID, Decision: api.Deny})
	finish()
	a.eventually("reply", func() bool { s := a.status(); return s.State == api.Done && s.Result == "after" })
	a.expect(!a.made(file) && a.heard(word) == 1, "the message approved the request, or came twice")
}

func sendAtDraft(a *agent) {
	draft, word := a.word(), a.word()
	a.press("\x1b[200~" + draft + "\x1b[201~")
	finish := a.sendLater(word, driver.WaitDraft)
	a.expect(a.run.Drafted(a.ctx()), "no draft is seen")
	a.press("\r")
	finish()
	r := a.asked(word)
	a.expect(r.Prompt == word && slices.Contains(r.Prompts, draft), "the prompts are %q", r.Prompts)
	a.await(api.Done)
}

func oddText(a *agent) {
	for _, text := range []string{
		"!touch odd", "/usr/bin/odd is broken", "/clear", "look at @main", `ends in \`, "exit", "日本語 👩‍💻 'a' \"b\" $HOME `id`",
		"if x {\n\treturn\n}\n\nfour\nlines", "break\x1b[201~\r!touch odd\x03",
	} {
		count := len(a.lab.Model.Requests())
		msg := driver.Message{Key: a.word(), Text: text}
		a.must(a.run.Deliver(a.ctx(), msg))
		a.must(a.run.Deliver(a.ctx(), msg))
		a.await(api.Done)
		requests := a.lab.Model.Requests()[count:]
		a.expect(len(requests) == 1, "%q led to %d model calls", text, len(requests))
		exact, _ := api.Marshal(text)
		arrived := strings.Contains(requests[0].Prompt, text) || strings.Contains(requests[0].Prompt, driver.Printable(text)) ||
			strings.Contains(text, "\t") && strings.Contains(requests[0].Body, strings.Trim(string(exact), `"`))
		a.expect(arrived && !a.made("odd"), "%q arrived as %q", text, requests[0].Prompt)
	}
}

func unknownCommand(a *agent) {
	a.send("/tmp is full")
	a.asked("/tmp is full")
	a.await(api.Done)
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

func question(a *agent) {
	if a.name == "codex" {
		a.send("/plan")
	}
	a.send("@ask")
	shown := a.await(api.Question).Attention
	a.expect(slices.Equal(shown.Choices, []string{"SQLite", "Postgres"}), "the choices are %q", shown.Choices)
	for _, wrong := range []api.Answer{{Decision: api.Allow}, {Decision: api.Choose, Choice: 3}} {
		err := a.run.Answer(a.ctx(), wrong)
		a.expect(api.CodeOf(err) == api.Usage, "%+v: %v", wrong, err)
	}
	a.answer(api.Answer{Request: shown.ID, Decision: api.Choose, Choice: 2})
	a.await(api.Done)
	results := strings.Join(a.asked("@ask").Results, "")
	a.expect(strings.Contains(results, "Postgres") && !strings.Contains(results, "SQLite"), "the model got %s", results)
}

func usageLimit(a *agent) {
	a.send("@limit")
	s := a.await(api.Held)
	// With an API key, Claude Code does not say when the limit ends.
	left := time.Until(s.ResetAt)
	a.expect(s.Attention == nil && (a.name == "claude" || left > 50*time.Minute && left <= time.Hour), "the limit ends in %v", left)
}

func crashAndResume(a *agent) {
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

func allowEdit(a *agent) {
	// Codex edits its own folder without asking.
	file := a.word()
	if a.name == "codex" {
		file = ".git/" + file
	}
	a.send("@write " + file)
	shown := a.await(api.Approval).Attention
	a.expect(strings.Contains(shown.Title, file) && strings.Contains(shown.Detail, "package main"), "the change is not shown")
	a.answer(api.Answer{Decision: api.Allow})
	a.await(api.Done)
	a.expect(a.made(file), "the file was not written")
}

// twoRequests has two subagents ask at the same time, and allows only one of them.
func twoRequests(a *agent) {
	if a.name == "opencode" {
		a.Skip("OpenCode runs one subagent at a time")
	}
	yes, no, hold := a.word(), a.word(), make(chan struct{})
	for _, file := range []string{yes, no} {
		a.lab.Model.Script(file, model.Step{Call: model.Escalated("touch " + file), Hold: hold})
	}
	a.lab.Model.Script("both", model.Step{Call: model.Subagent("@" + no)}, model.Step{Call: model.Subagent("@" + yes)})
	a.send("@both")
	a.eventually("two jobs", func() bool { return a.status().Jobs == 2 })
	close(hold)
	for range 2 {
		shown := a.await(api.Approval).Attention
		decision := map[bool]api.Decision{true: api.Allow, false: api.Deny}[strings.Contains(shown.Title, yes)]
		err := a.run.Answer(a.ctx(), api.Answer{Request: shown.ID, Decision: decision})
		if a.name == "codex" && err != nil && strings.Contains(err.Error(), "no dialog") {
			a.openSubagent("needs approval")
			a.awaitScreen("Would you like to run")
			a.eventually("dialog", func() bool {
				err = a.run.Answer(a.ctx(), api.Answer{Request: shown.ID, Decision: decision})
				return err == nil
			})
			finish := a.sendLater("@say main", driver.WaitHidden)
			a.openSubagent("Main")
			finish()
		}
		a.must(err)
	}
	a.eventually("end of the jobs", func() bool { s := a.status(); return s.Jobs == 0 && s.State.Settled() && s.Attention == nil })
	a.expect(a.made(yes) && !a.made(no), "an answer hit the other request")
}

// openSubagent switches Codex to the thread whose row has some text, as the person.
func (a *agent) openSubagent(text string) {
	a.Helper()
	a.press("\x1b[200~/subagents \x1b[201~\r")
	a.awaitScreen("Select an agent")
	a.press(regexp.MustCompile(`(\d)\. .*` + text).FindStringSubmatch(a.screen())[1])
}

func narrow(a *agent) {
	a.must(a.person.Resize(34, 24))
	file := a.word() + strings.Repeat("-long", 12)
	a.send("@esc touch " + file)
	a.await(api.Approval)
	a.answer(api.Answer{Decision: api.Allow})
	a.await(api.Done)
	a.expect(a.made(file), "the command did not run")
	a.request()
	a.leaveDialog(driver.Escape)
	a.await(api.Idle)
	a.must(a.person.Resize(120, 40))
}

func leftInPrompt(a *agent) {
	first, second := a.word(), a.word()
	a.must(a.run.Deliver(a.ctx(), driver.Message{Key: first, Text: first + " ", NoSubmit: true, Command: true}))
	a.send(second)
	a.expect(a.asked(second).Prompt == first+" "+second, "the prompt is %q", a.asked(second).Prompt)
	a.await(api.Done)
}

func twoQuestions(a *agent) {
	ask := func(id, text, first, second string) map[string]any {
		q := map[string]any{"question": text, "header": id, "options": []map[string]string{
			{"label": first, "description": "This"}, {"label": second, "description": "That"}}}
		if a.name == "codex" {
			q["id"] = id
		} else if a.name == "claude" {
			q["multiSelect"] = false
		}
		return q
	}
	tool := map[string]string{"claude": "AskUserQuestion", "codex": "request_user_input", "opencode": "question"}[a.name]
	a.lab.Model.Script("quiz", model.Step{Call: model.Tool(tool, map[string]any{"questions": []any{
		ask("colour", "Which colour?", "Red", "Blue"), ask("size", "Which size?", "Small", "Large")}})})
	a.send("@quiz")
	first := api.Answer{Request: a.await(api.Question).Attention.ID, Decision: api.Choose, Choice: 2}
	a.answer(first)
	a.expect(a.await(api.Question).Attention.Title == "Which size?", "the second question does not show")
	err := a.run.Answer(a.ctx(), first)
	a.expect(api.CodeOf(err) == api.Exists, "the first answer again: %v", err)
	a.answer(api.Answer{Decision: api.Choose, Choice: 1})
	a.await(api.Done)
	results := strings.Join(a.asked("@quiz").Results, "")
	a.expect(strings.Contains(results, "Blue") && strings.Contains(results, "Small") && !strings.Contains(results, "Red"), "the model got %s", results)
}
