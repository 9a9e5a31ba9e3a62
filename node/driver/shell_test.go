package driver_test

import (
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/shell"
	"hesper/node/nodetest"
)

func TestShell(t *testing.T) {
	forEachCLI(t, []cli{{"bash", shell.Driver{}}, {"sh", shell.Driver{}}, {"zsh", shell.Driver{}}, {"fish", shell.Driver{}}}, func(a *agent) {
		nodetest.Tool(a, a.name)
		a.machine.WriteFile(".zshrc", "") // or zsh offers to write one
		// Without this folder, fish starts by reading every manual page.
		a.machine.WriteFile(".local/share/fish/generated_completions/none", "")
		a.start(driver.Launch{Task: `printf 'one%s\n' 2`})
		s := a.await(api.Done)
		states := a.states()
		a.expect(s.Result == "one2" && s.Started && !slices.Contains(states, api.Idle), "went through %v", states)

		a.send("mkfifo pipe; cat pipe; echo over")
		a.eventually("pipe", func() bool { return a.made("pipe") })
		a.expect(a.status().State == api.Working, "not at work")
		a.machine.Run("sh", "-c", "echo through > "+a.place.Path("pipe"))
		a.expect(a.await(api.Done).Result == "through\nover", "the wrong result")

		a.press("cat\r")
		a.await(api.Working)
		a.must(a.run.Interrupt(a.ctx()))
		a.expect(a.status().Turns == 2, "a person's own command counted as a turn")

		a.press("touch dra")
		a.awaitScreen("touch dra")
		finish := a.sendLater("touch sent", driver.WaitDraft)
		a.must(a.run.Press(a.ctx(), "f", "t", "enter"))
		finish()
		a.eventually("both files", func() bool { return a.made("draft") && a.made("sent") })

		a.await(api.Done)
		a.send("printf " + strings.Repeat("x", 20000) + " | wc -c")
		a.expect(strings.HasSuffix(a.await(api.Done).Result, "20000"), "a long line was cut")
		a.send("exit 3")
		a.expect(a.await(api.Exited).Exit.Code == 3, "the wrong exit")
	})
}

// A profile may run a shell once the CLI has gone. What was meant for the CLI must not reach it.
func TestNothingIsTypedIntoTheShellBehindACLI(t *testing.T) {
	forEachCLI(t, clis[:2], func(a *agent) {
		a.place.Argv = []string{"bash", "-c", a.name + ` "$@"; PS1='❯ ' exec bash --norc`, "wrapper"}
		a.start(driver.Launch{})
		a.await(api.Idle)
		a.send("/exit")
		a.press("\r")
		a.sendLater("touch ran", driver.WaitHidden)
		a.expect(!a.made("ran"), "the shell ran the message")
	})
}
