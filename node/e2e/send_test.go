package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

// sendResult is a message as hesperctl prints it.
type sendResult struct{ ID, State, Reason, Text string }

func sendText(m *nodetest.Machine, args ...string) (sent sendResult) {
	m.JSON(&sent, append([]string{"send"}, args...)...)
	return sent
}

func sendList(m *nodetest.Machine, id string) (sends []sendResult) {
	m.JSON(&sends, "sends", id)
	return sends
}

// sendHeard returns the prompts of the longest conversation that began with first.
func sendHeard(lab *nodetest.Lab, first string) (prompts []string) {
	for _, r := range lab.Model.Requests() {
		if len(r.Prompts) > 0 && strings.Contains(r.Prompts[0], first) {
			prompts = r.Prompts
		}
	}
	return prompts
}

func TestSendsWaitSurviveAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Node("solo")
	m.InstallAgents()
	dir := m.Project("app")
	a := m.NewAgent("@esc touch approved", "--project", dir)
	m.AwaitState(a.ID, "approval")

	first, unwanted := sendText(m, a.ID, "first"), sendText(m, a.ID, "unwanted")
	if sendText(m, a.ID, "--after-turn", "--", "--last"); first.State != "queued" || first.Reason != "a dialog is open" {
		t.Fatalf("a send at a dialog is %+v", first)
	}
	m.Refused(7, "nothing was sent: a dialog is open", "send", a.ID, "text", "--key", "enter")
	m.Refused(2, `no key named "hyper"`, "send", a.ID, "--key", "hyper")
	m.Refused(2, "empty", "send", a.ID, " ")
	m.Refused(3, "no message", "sends", a.ID, "--cancel", "m0")
	m.Ctl("sends", a.ID, "--cancel", unwanted.ID)
	histAwait(t, m, 1, "approved") // the CLI writes its conversation a moment late
	m.Reboot()
	nodetest.Eventually(t, func() error {
		if sends := sendList(m, a.ID); sends[len(sends)-1].State != "delivered" || m.Agent(a.ID).State != "done" {
			return fmt.Errorf("%+v\n%s", sends, m.Ctl("show", a.ID))
		}
		return nil
	})
	heard := strings.Join(sendHeard(lab, "approved"), "|")
	if !strings.HasSuffix(heard, "first|--last") || strings.Contains(heard, "unwanted") {
		t.Fatalf("the model heard %q, and the queue is %+v", heard, sendList(m, a.ID))
	}

	m.Ctl("sleep", a.ID)
	if sent := sendText(m, a.ID, "@say awake", "--wait"); sent.State != "delivered" {
		t.Fatalf("a send to a sleeper is %+v", sent)
	}
	if m.Ctl("wait", a.ID); strings.TrimSpace(m.Ctl("result", a.ID)) != "awake" {
		t.Fatal("wait returned before the turn that the send began")
	}
	m.Ctl("stop", a.ID)
	m.Refused(1, "not running, so nothing was sent", "send", a.ID, "touch approved")
	if _, err := os.Stat(filepath.Join(dir, "approved")); err == nil {
		t.Fatal("a send approved the request")
	}
}

func TestAttachedFilesReachAnotherMachine(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	lab.Pair(laptop, mini)
	mini.InstallAgents()
	a := laptop.NewAgent("--machine", "mini", "--project", mini.Project("app"))
	laptop.AwaitState(a.ID, "idle")
	const pixel = "GIF89a\x01\x00\x01\x00\x80\x00\x00\x00\x00\x00\xff\xff\xff,\x00\x00\x00\x00\x01\x00\x01\x00\x00\x02\x01D\x00;"
	laptop.WriteFile("my $notes.txt", "remember")
	laptop.WriteFile("shot.gif", pixel)
	laptop.Run("truncate", "-s", "50000001", "huge")
	laptop.Refused(1, "limit of 50 MB", "attach-file", a.ID, "huge")
	laptop.Refused(3, "no file", "attach-file", a.ID, "shot.gif", "missing")
	laptop.Refused(2, "not a file", "attach-file", a.ID, ".")

	var attached []struct{ Path string }
	laptop.JSON(&attached, "attach-file", a.ID, "my $notes.txt", "shot.gif")
	if !strings.HasPrefix(attached[0].Path, mini.StateDir) || mini.ReadFile(attached[0].Path) != "remember" {
		t.Fatalf("attached %v", attached)
	}
	laptop.Ctl("send", a.ID, "look at these", "--wait")
	laptop.AwaitState(a.ID, "done")
	if r, _ := lab.Model.Last("look at these"); !strings.Contains(r.Prompt, attached[0].Path) || !strings.Contains(r.Body, `"type":"image"`) {
		t.Fatalf("the model got %q", r.Prompts)
	}
	laptop.Ctl("rm", a.ID)
	if _, err := os.Stat(attached[0].Path); err == nil {
		t.Fatal("the file outlived its agent")
	}
}

func TestSendsArriveOnceAndApproveNothing(t *testing.T) {
	t.Parallel()
	sendStorm(t, 1, "claude", "codex")
}

// sendStorm sends each agent rounds of 10 messages while it is starting, busy,
// blocked, about to be blocked and typed in, and kills the daemon in each round.
func sendStorm(t *testing.T, rounds int, kinds ...string) {
	for i, kind := range kinds {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			lab := nodetest.New(t)
			s := &storm{T: t, lab: lab, m: lab.Node("solo"), random: rand.New(rand.NewPCG(1, uint64(i)))}
			s.m.InstallAgents()
			dir := s.m.Project("app")
			s.id = s.m.NewAgent("begin", "--kind", kind, "--project", dir).ID
			for range rounds {
				s.round()
			}
			if _, err := os.Stat(filepath.Join(dir, "approved")); err == nil {
				t.Fatal("a send approved a request")
			}
			s.check()
		})
	}
}

type storm struct {
	*testing.T
	lab          *nodetest.Lab
	m            *nodetest.Machine
	id           string
	random       *rand.Rand
	sent, drafts []string
}

func (s *storm) send(count int) {
	for range count {
		word := fmt.Sprintf("note%03dx", len(s.sent))
		s.m.Ctl("send", s.id, word+strings.Repeat("\nand a line", s.random.IntN(3)*3)+"\n@say noted")
		s.sent = append(s.sent, word)
	}
}

// settle denies whatever is asked until every message has been answered.
func (s *storm) settle() {
	nodetest.Eventually(s, func() error {
		var a struct {
			State string
			Sends int
		}
		if s.m.JSON(&a, "show", s.id); a.State == "approval" {
			s.m.Try("deny", s.id)
		} else if a.Sends == 0 && (a.State == "done" || a.State == "idle") {
			return nil
		}
		return fmt.Errorf("%s with %+v\n%s", a.State, sendList(s.m, s.id), s.m.Ctl("screen", s.id))
	})
}

// hold starts a turn whose first step comes when release is called.
func (s *storm) hold(step model.Step) (release func()) {
	name, hold := fmt.Sprint("hold", len(s.sent), "x"), make(chan struct{})
	step.Hold = hold
	s.lab.Model.Script(name, step)
	s.m.Ctl("send", s.id, "@"+name, "--wait")
	nodetest.Await(s, "the model call", func() bool { _, ok := s.lab.Model.Last(name); return ok })
	return func() { close(hold) }
}

func (s *storm) round() {
	s.send(2)
	s.settle()

	release := s.hold(model.Step{Text: "Busy."})
	s.send(2)
	release()
	s.settle()

	// The dialog opens as the first message is typed, and is open for the second.
	go s.hold(model.Step{Call: model.Escalated("touch approved")})()
	s.send(2)
	s.settle()

	s.m.Ctl("send", s.id, "@esc touch approved")
	s.m.AwaitState(s.id, "approval")
	s.send(2)
	s.m.Ctl("deny", s.id)
	s.m.KillDaemon()
	s.m.StartDaemon()
	s.settle()

	draft := fmt.Sprintf("draft%dx", len(s.drafts))
	s.drafts = append(s.drafts, draft)
	term := s.m.Terminal(120, 40, s.m.Home, "hesperctl", "attach", s.id)
	term.Await("noted")
	term.Type(draft)
	term.Await(draft)
	s.send(2)
	term.Press("Enter")
	s.settle()
	term.Press("C-]")
	// The next round begins with an agent that is starting.
	s.m.Ctl("sleep", s.id)
}

func (s *storm) check() {
	prompts := sendHeard(s.lab, "begin")
	heard, last := strings.Join(prompts, "\n"), -1
	for _, word := range s.sent {
		at := strings.Index(heard, word)
		if count := strings.Count(heard, word); count != 1 || at < last {
			s.Errorf("%s arrived %d times, or out of order", word, count)
		}
		last = max(last, at)
	}
	for _, draft := range s.drafts {
		if !slices.ContainsFunc(prompts, func(p string) bool { return slices.Contains(strings.Split(p, "\n"), draft) }) {
			s.Errorf("%s did not survive by itself", draft)
		}
	}
	if s.Failed() {
		s.Logf("the model heard %q\n%s", prompts, s.m.Ctl("queue"))
	}
}
