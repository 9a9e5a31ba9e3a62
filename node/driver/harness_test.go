package driver_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/claude"
	"hesper/node/driver/codex"
	"hesper/node/driver/opencode"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
	"hesper/pty/attach"
	"hesper/pty/keeper"
)

type cli struct {
	name   string
	driver driver.Driver
}

var clis = []cli{{"claude", claude.Driver{}}, {"codex", codex.Driver{}}, {"opencode", opencode.Driver{}}}

// relaunched are the CLIs for tests that need processes of their own. OpenCode
// is slow to start, and joins them only in the long tests.
var relaunched = clis[:2]

// agent is a real CLI under a real keeper, with a person at its terminal.
type agent struct {
	*testing.T
	cli
	lab     *nodetest.Lab
	machine *nodetest.Machine
	place   driver.Place
	runDir  string
	person  *attach.Stream
	serial  int

	run      *driver.Run
	unfollow func()
	mu       sync.Mutex
	last     driver.Status
	seen     []driver.Status
}

func newAgent(t *testing.T, c cli) *agent {
	a := &agent{T: t, cli: c, lab: nodetest.New(t)}
	a.machine = a.lab.Machine("m")
	if slices.Contains(clis, c) {
		a.machine.InstallAgents()
	}
	a.place = driver.Place{Argv: []string{c.name}, Dir: a.machine.Project("app"), Env: a.machine.Env()}
	t.Cleanup(func() {
		if a.unfollow != nil {
			a.unfollow()
		}
	})
	return a
}

func (a *agent) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatalf("%v\n%s", err, a.describe())
	}
}

// ctx bounds one call.
func (a *agent) ctx() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), nodetest.Patience)
	a.Cleanup(cancel)
	return ctx
}

// word returns a word that has not been used yet.
func (a *agent) word() string {
	a.serial++
	return fmt.Sprintf("w%dx", a.serial)
}

func (a *agent) start(l driver.Launch) {
	a.Helper()
	a.runDir = a.machine.Path(".local/it's a run/" + a.word())
	l.Place, l.RunDir, l.Keeper = a.place, a.runDir, nodetest.Program(a, "hesper-keeper")
	cmd, err := driver.Prepare(a.driver, l)
	a.must(err)
	a.must(a.machine.Do(func() error {
		_, err := keeper.Start(l.Keeper, l.RunDir, keeper.Spec{Argv: cmd.Argv, Env: cmd.Env, Dir: l.Dir})
		return err
	}))
	a.follow()
	conn, err := keeper.Connect(a.runDir)
	a.must(err)
	person, err := attach.Open(conn, attach.Hello{Options: attach.Options{Mode: attach.Live}})
	a.must(err)
	a.person = person
	go func() {
		defer person.Close()
		for {
			if _, err := person.Next(); err != nil {
				return
			}
		}
	}()
}

// follow takes up the run as a new daemon would.
func (a *agent) follow() {
	a.Helper()
	if a.unfollow != nil {
		a.unfollow()
	}
	run, err := driver.Open(a.driver, a.runDir)
	a.must(err)
	a.last = run.Status()
	ctx, cancel := context.WithCancel(context.Background())
	var following sync.WaitGroup
	following.Go(func() {
		_ = run.Follow(ctx, func(s driver.Status) {
			a.mu.Lock()
			defer a.mu.Unlock()
			if s.State != a.last.State {
				a.seen = append(a.seen, s)
			}
			a.last = s
		})
	})
	a.run, a.unfollow = run, func() { cancel(); following.Wait() }
}

// status is the last that was reported.
func (a *agent) status() driver.Status {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.last
}

// states returns the states entered since it was last called.
func (a *agent) states() (states []api.State) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, s := range a.seen {
		states = append(states, s.State)
	}
	a.seen = nil
	return states
}

func (a *agent) screen() string {
	s, err := keeper.ReadScreen(context.Background(), a.runDir, 0)
	if err != nil {
		return err.Error()
	}
	return s.Text()
}

func (a *agent) describe() string {
	if a.run == nil {
		return ""
	}
	s := a.status()
	text := fmt.Sprintf("status %.600s\nattention %+v\n", fmt.Sprintf("%+v", s), s.Attention)
	events, _ := keeper.Events(a.runDir, 0)
	events = slices.DeleteFunc(events, func(e keeper.Event) bool { return e.Kind == keeper.EventTitle })
	for _, e := range events[max(0, len(events)-24):] {
		if e.Hook != nil {
			_, tail, found := strings.Cut(string(e.Hook.Payload), "hook_event_name")
			if e.Text = tail; !found {
				e.Text = string(e.Hook.Payload)
			}
		}
		text += fmt.Sprintf("%d %s %s %.160s %s\n", e.Seq, e.Time.Format("04:05.000"), e.Kind, e.Text, e.Key)
	}
	if live, err := keeper.ReadScreen(context.Background(), a.runDir, 0); err == nil {
		text += fmt.Sprintf("title %q, cursor %+v\n", live.Title(), live.Cursor())
	}
	return text + strings.Join(slices.Compact(strings.Split(a.screen(), "\n")), "\n")
}

func (a *agent) eventually(what string, done func() bool) {
	a.Helper()
	nodetest.Eventually(a, func() error {
		if done() {
			return nil
		}
		return lazyError(func() string { return "no " + what + "\n" + a.describe() })
	})
}

type lazyError func() string

func (e lazyError) Error() string { return e() }

func (a *agent) await(states ...api.State) (s driver.Status) {
	a.Helper()
	a.eventually(fmt.Sprint(states), func() bool {
		s = a.status()
		if s.State == api.Exited && !slices.Contains(states, api.Exited) {
			a.Fatalf("the agent exited\n%s", a.describe())
		}
		return slices.Contains(states, s.State)
	})
	return s
}

func (a *agent) awaitScreen(text string) {
	a.Helper()
	a.eventually(text+" on the screen", func() bool { return strings.Contains(a.screen(), text) })
}

func (a *agent) expect(ok bool, format string, args ...any) {
	a.Helper()
	if !ok {
		a.Fatalf("%s\n%s", fmt.Sprintf(format, args...), a.describe())
	}
}

func (a *agent) send(text string) {
	a.Helper()
	a.must(a.run.Deliver(a.ctx(), driver.Message{Key: a.word(), Text: text, Command: true}))
}

// sendLater starts a delivery and returns once it waits for the given reason.
func (a *agent) sendLater(text string, want driver.Reason) (finish func()) {
	a.Helper()
	var reasons sync.Map
	result, run, ctx := make(chan error, 1), a.run, a.ctx()
	msg := driver.Message{Key: a.word(), Text: text, Waiting: func(r driver.Reason) { reasons.Store(r, true) }}
	go func() { result <- run.Deliver(ctx, msg) }()
	a.eventually("wait because "+string(want), func() bool {
		_, ok := reasons.Load(want)
		a.expect(ok || len(result) == 0, "the message did not wait")
		return ok
	})
	return func() { a.Helper(); a.must(<-result) }
}

func (a *agent) answer(answer api.Answer) {
	a.Helper()
	a.must(a.run.Answer(a.ctx(), answer))
}

// press types as the person.
func (a *agent) press(keys string) {
	a.Helper()
	a.must(a.person.Input([]byte(keys)))
}

// asked returns the model call that a prompt with text led to.
func (a *agent) asked(text string) (r model.Request) {
	a.Helper()
	a.eventually("model call with "+text, func() (found bool) {
		r, found = a.lab.Model.Last(text)
		return found
	})
	return r
}

// heard counts how often text is in the prompts of the latest model call.
func (a *agent) heard(text string) int {
	requests := a.lab.Model.Requests()
	return strings.Count(strings.Join(requests[len(requests)-1].Prompts, "\n"), text)
}

func (a *agent) made(name string) bool {
	_, err := os.Stat(a.place.Path(name))
	return err == nil
}

func (a *agent) stop() {
	a.Helper()
	client, err := keeper.Dial(a.runDir)
	a.must(err)
	a.must(client.Stop(a.ctx(), nodetest.Patience/8))
	a.await(api.Exited)
}
