//go:build long

package driver_test

import (
	"sync"
	"testing"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/nodetest/model"
)

func init() { relaunched = clis }

// The model asks for a command just as a message is typed, a little earlier each time.
func TestNoSendApprovesADialogThatOpensMeanwhile(t *testing.T) {
	forEachCLI(t, clis[:2], func(a *agent) {
		a.start(driver.Launch{Task: "begin here"})
		a.await(api.Done)
		for lead := time.Duration(0); lead < 240*time.Millisecond; lead += 15 * time.Millisecond {
			hold, turn, word := make(chan struct{}), a.word(), a.word()
			a.lab.Model.Script(turn, model.Step{Call: model.Escalated("touch approved"), Hold: hold})
			a.send("@" + turn)
			a.asked(turn)
			release := sync.OnceFunc(func() { close(hold); time.Sleep(lead) })
			result, ctx := make(chan error, 1), a.ctx()
			go func() {
				result <- a.run.Deliver(ctx, driver.Message{Key: word, Text: "1 y\n@say " + word, Commit: func() error { release(); return nil }})
			}()
			a.eventually("reply", func() bool {
				s := a.status()
				if s.State == api.Approval {
					a.must(a.run.Interrupt(ctx))
				}
				return s.State == api.Done && s.Result == word
			})
			a.must(<-result)
			a.expect(!a.made("approved") && a.heard(word) == 1, "with a lead of %v it approved, or came %d times", lead, a.heard(word))
		}
	})
}
