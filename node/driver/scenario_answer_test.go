package driver_test

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/nodetest/model"
)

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

func subagentRequest(a *agent) {
	file := a.word()
	a.send("@agent %esc touch " + file)
	a.expect(strings.Contains(a.await(api.Approval).Attention.Title, file), "the wrong request shows")
	a.answer(api.Answer{Decision: api.Allow})
	a.eventually("end of the job", func() bool { s := a.status(); return s.Jobs == 0 && s.State == api.Done })
	a.expect(a.made(file), "the command did not run")
}

func question(a *agent) {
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
	pattern := regexp.MustCompile(`(\d)\. .*` + text)
	var row []string
	a.eventually("row with "+text, func() bool { row = pattern.FindStringSubmatch(a.screen()); return row != nil })
	a.press(row[1])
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

func twoQuestions(a *agent) {
	ask := func(id, text, first, second string) map[string]any {
		q := map[string]any{"question": text, "header": id, "options": []map[string]string{
			{"label": first, "description": "This"}, {"label": second, "description": "That"}}}
		switch a.name {
		case "codex":
			q["id"] = id
		case "claude":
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

func planMode(a *agent) {
	switch word := a.word(); a.name {
	case "codex": // which asks questions only in this mode
		a.send("/plan")
		a.awaitScreen("Plan mode")
	case "opencode":
		a.press("\t")
		a.awaitScreen("Plan ·")
		a.press(word + "\r")
		a.asked(word)
		a.await(api.Done)
		a.send("@write " + word)
		a.expect(a.await(api.Done, api.Approval).State == api.Done && !a.made(word), "the message left plan mode")
	case "claude":
		a.lab.Model.ScriptFunc("plan", func(r model.Request) model.Step {
			file := regexp.MustCompile(`/[\w/.-]+/plans/[\w-]+\.md`).FindString(r.Body)
			return []model.Step{{Call: model.Tool("Write", map[string]string{"file_path": file, "content": "Do " + word})},
				{Call: model.Tool("ExitPlanMode", struct{}{})}, {Text: "Begun."}}[len(r.Results)]
		})
		a.send("/plan")
		a.awaitScreen("plan mode on")
		a.send("@plan")
		a.expect(a.await(api.Approval).Attention.Detail == "Do "+word, "the plan does not show")
		a.answer(api.Answer{Decision: api.Allow})
		a.await(api.Done)
		a.awaitScreen("manual mode on")
	}
}
