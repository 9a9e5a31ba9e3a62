package team

import (
	"context"
	"crypto/ed25519"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"hesper/crdt"
	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/project"
)

// rig is one machine with real documents, router and git, on a fake clock. The
// test plays its agents, and each message that one is sent counts as a turn.
type rig struct {
	Machines
	t      *testing.T
	paths  api.Paths
	key    ed25519.PrivateKey
	dir    string
	router *api.Router
	stop   func()

	mu      sync.Mutex
	service *Service
	agents  map[api.AgentID]api.Agent
	notices map[api.AgentID]queued
	turns   []turn
}

type queued struct {
	api.Notice
	answer func(context.Context, api.Answer) error
}

type turn struct {
	member, text string
	at           time.Time
}

func withTeam(t *testing.T, body func(*testing.T, *rig)) {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, dir: filepath.Join(root, "app"), agents: map[api.AgentID]api.Agent{}, key: ed25519.NewKeyFromSeed(make([]byte, 32))}
		r.paths = api.Paths{Home: root, State: root, Config: filepath.Join(root, "config")}
		r.git(root, "init", "--quiet", "--initial-branch=main", "app")
		r.commit(r.dir, "README.md", "one\n")
		r.start()
		defer func() { r.stop() }()
		must(r, "", api.TeamUp, api.StartTeam{TeamRef: api.TeamRef{Project: r.dir}})
		body(t, r)
	})
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) start() {
	docs, err := crdt.Open(filepath.Join(r.paths.State, "documents.db"), r.key, crdt.Options{})
	r.check(err)
	projects, err := project.Open(r.paths, docs)
	r.check(err)
	r.router, r.notices = &api.Router{Machines: r, Agents: r}, map[api.AgentID]queued{}
	api.AgentsNew.Handle(r.router, func(ctx context.Context, n api.NewAgent) (api.Agent, error) {
		a := api.Agent{ID: agent.IDFrom(api.KeyOf(ctx)), Name: strings.ToLower(n.Name), Dir: n.Project, State: api.Asleep, Reachable: true,
			Labels: map[string]string{teamLabel: strings.TrimPrefix(n.Role, rolePrefix)}}
		if n.Worktree {
			a.Dir = filepath.Join(r.paths.Home, string(a.ID))
			r.git(r.dir, "worktree", "add", "--quiet", "--detach", a.Dir)
		}
		r.alter(a.ID, func(now *api.Agent) { *now = a })
		return a, nil
	})
	api.AgentsSend.Handle(r.router, func(_ context.Context, p api.SendText) (api.Send, error) {
		r.alter(p.ID(), func(a *api.Agent) {
			a.State, a.PID, a.Since = api.Working, 1, time.Now()
			r.turns = append(r.turns, turn{a.Name, p.Text, time.Now()})
		})
		return api.Send{}, nil
	})
	for op, state := range map[api.Op[api.Target, api.Agent]]api.State{api.AgentsSleep: api.Asleep, api.AgentsResume: api.Idle} {
		op.Handle(r.router, func(_ context.Context, p api.Target) (api.Agent, error) {
			r.alter(p.ID(), func(a *api.Agent) { a.State, a.PID, a.Attention = state, 0, nil })
			return api.Agent{}, nil
		})
	}
	api.AgentsClose.Handle(r.router, func(context.Context, api.EndAgent) (api.Agent, error) { return api.Agent{}, nil })
	r.service, err = Open(Config{Paths: r.paths, Router: r.router, Docs: docs, Pool: r, Projects: projects, Notices: r, Agent: r.agent})
	r.check(err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = r.service.Run(ctx) })
	r.stop = func() {
		cancel()
		running.Wait()
		r.check(r.service.Close())
		r.check(projects.Close())
		r.check(docs.Close())
	}
	synctest.Wait()
}

func (r *rig) restart() { r.stop(); r.start() }

func (r *rig) Self() api.MachineID {
	return api.MachineID(crdt.AuthorOf(r.key.Public().(ed25519.PublicKey)))
}
func (r *rig) Resolve(string) (api.MachineID, error)  { return r.Self(), nil }
func (r *rig) Name(api.MachineID) string              { return "here" }
func (r *rig) Online(api.MachineID) bool              { return true }
func (r *rig) Descends(api.AgentID, api.AgentID) bool { return false }
func (r *rig) Locate(name string, _ api.AgentID) (api.AgentID, api.MachineID, error) {
	return api.AgentID(name), r.Self(), nil
}

func (r *rig) Raise(n api.Notice, answer func(context.Context, api.Answer) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notices[n.ID] = queued{n, answer}
}

func (r *rig) Withdraw(id api.AgentID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.notices, id)
}

func (r *rig) agent(id api.AgentID) (api.Agent, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a, ok := r.agents[id]
	return a, ok
}

func (r *rig) alter(id api.AgentID, change func(*api.Agent)) {
	r.mu.Lock()
	a := r.agents[id]
	change(&a)
	r.agents[id] = a
	r.mu.Unlock()
	r.service.AgentChanged(a)
}

// member is the agent of a name; for "" it is the zero value, as for the person.
func (r *rig) member(name string) api.Agent {
	var a api.Agent
	for _, t := range r.service.dir.teams() {
		m, _ := t.member(name)
		a, _ = r.agent(m.Agent)
	}
	return a
}

func (r *rig) set(name string, change func(*api.Agent)) {
	r.alter(r.member(name).ID, change)
	synctest.Wait()
}

func (r *rig) endTurn(name string) {
	r.set(name, func(a *api.Agent) { a.State, a.Turns, a.Since = api.Done, a.Turns+1, time.Now() })
}

// pass moves the fake clock.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// woken checks who has had a turn since the last check.
func (r *rig) woken(want ...string) []turn {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	turns, names := r.turns, []string(nil)
	for _, turn := range turns {
		names = append(names, turn.member)
	}
	if r.turns = nil; !slices.Equal(names, want) {
		r.t.Fatalf("woke %v, want %v", turns, want)
	}
	return turns
}

func (r *rig) queue() []queued {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.notices))
}

// asked returns the one entry of the queue.
func (r *rig) asked(title string) queued {
	r.t.Helper()
	queue := r.queue()
	if len(queue) != 1 || !strings.Contains(queue[0].Attention.Title, title) {
		r.t.Fatalf("the queue is %+v, want %q", queue, title)
	}
	return queue[0]
}

// choose answers the one entry of the queue; the choice 0 approves.
func (r *rig) choose(title string, choice int) {
	r.t.Helper()
	a := api.Answer{Decision: api.Choose, Choice: choice}
	if choice == 0 {
		a.Decision = api.Allow
	}
	r.check(r.asked(title).answer(r.t.Context(), a))
	synctest.Wait()
}

func (r *rig) channel(name string) string {
	var text strings.Builder
	for _, p := range must(r, "", api.TeamRead, api.ReadChannel{Channel: name}).Items {
		text.WriteString(p.Text + "\n")
	}
	return text.String()
}

func (r *rig) post(as, channel, text string) api.Post {
	r.t.Helper()
	return must(r, as, api.TeamPost, api.NewPost{Channel: channel, Text: text})
}

func try[P, R any](r *rig, as string, op api.Op[P, R], p P) (R, error) {
	defer synctest.Wait()
	return op.Call(api.WithCaller(r.t.Context(), api.Caller{Agent: r.member(as).ID}), r.router, p)
}

func must[P, R any](r *rig, as string, op api.Op[P, R], p P) R {
	r.t.Helper()
	result, err := try(r, as, op, p)
	r.check(err)
	return result
}

func refused[P, R any](r *rig, as string, op api.Op[P, R], p P, why string) {
	r.t.Helper()
	if _, err := try(r, as, op, p); err == nil || !strings.Contains(err.Error(), why) {
		r.t.Fatalf("%s as %q gave %v, want %q", op.Name, as, err, why)
	}
}

func (r *rig) git(dir string, args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-C", dir, "-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
	cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %v: %v: %s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r *rig) write(path, content string) { r.check(os.WriteFile(path, []byte(content), 0o600)) }

func (r *rig) file(name string) string { return filepath.Join(r.paths.Config, "teams/app", name) }

func (r *rig) commit(dir, name, content string) string {
	r.write(filepath.Join(dir, name), content)
	r.git(dir, "add", name)
	r.git(dir, "commit", "--quiet", "-m", name)
	return r.git(dir, "rev-parse", "HEAD")
}
