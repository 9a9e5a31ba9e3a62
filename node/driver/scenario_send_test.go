package driver_test

import (
	"slices"
	"strings"
	"sync"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/nodetest/model"
)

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

func twoSendsInTurn(a *agent) {
	hold, first, second := make(chan struct{}), a.word(), a.word()
	a.lab.Model.Script("slow", model.Step{Text: "at last", Hold: hold})
	a.send("@slow")
	a.asked("@slow")
	a.send(first + " @say one")
	a.awaitScreen("queued messages")
	finish := a.sendLater(second+" @say two", driver.WaitBacklog)
	close(hold)
	finish()
	a.eventually("reply", func() bool { s := a.status(); return s.State == api.Done && s.Result == "two" })
	a.expect(a.heard(first) == 1 && a.heard(second) == 1, "heard %d and %d times", a.heard(first), a.heard(second))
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
	a.awaitScreen(draft)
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

func leftInPrompt(a *agent) {
	first, second := a.word(), a.word()
	a.send("@say just before")
	a.must(a.run.Deliver(a.ctx(), driver.Message{Key: first, Text: first + " ", NoSubmit: true, Command: true}))
	a.eventually("reply", func() bool { s := a.status(); return s.State == api.Done && s.Result == "just before" })
	a.send(second)
	a.expect(a.asked(second).Prompt == first+" "+second, "the prompt is %q", a.asked(second).Prompt)
	a.await(api.Done)
}

func escapeAfterSend(a *agent) {
	word := a.word()
	a.stream()
	a.send("@say " + word)
	a.must(a.run.Press(a.ctx(), "esc"))
	a.eventually("reply", func() bool { s := a.status(); return s.State == api.Done && s.Result == word })
}
