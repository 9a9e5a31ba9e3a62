package nodetest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Agent is an agent as hesperctl prints it. It is declared apart from the
// daemon's own type so that tests notice when the documented fields change.
type Agent struct {
	ID, Machine, Name, Kind, Profile, State, Summary string
	Project, Dir, Branch, Session, Parent            string
	Reachable                                        bool
	PID                                              int
	Attention                                        *Attention
}

// Attention is what an agent is waiting for.
type Attention struct {
	ID, Kind, Title, Detail string
	Choices                 []any
}

// Member is a machine as "hesperctl machines" prints it.
type Member struct {
	Name, ID, Path string
	Self, Online   bool
}

// Ctl runs hesperctl, which must succeed, and returns its output.
func (m *Machine) Ctl(args ...string) string {
	m.t.Helper()
	return m.Run("hesperctl", args...)
}

// Try runs hesperctl, whatever its exit status.
func (m *Machine) Try(args ...string) Result {
	m.t.Helper()
	return m.Exec(m.Command("hesperctl", args...))
}

// JSON runs hesperctl with --json, which must succeed, and decodes its output.
func (m *Machine) JSON(v any, args ...string) {
	m.t.Helper()
	must(m.t, m.TryJSON(v, args...))
}

// TryJSON is like [Machine.JSON], but returns a failure.
func (m *Machine) TryJSON(v any, args ...string) error {
	m.t.Helper()
	end := slices.Index(args, "--")
	if end < 0 {
		end = len(args)
	}
	result := m.Try(slices.Insert(slices.Clone(args), end, "--json")...)
	if result.Code != 0 {
		return fmt.Errorf("%s: hesperctl %q: %v", m.Name, args, result)
	}
	if err := json.Unmarshal([]byte(result.Stdout), v); err != nil {
		return fmt.Errorf("%s: hesperctl %q: %w: %v", m.Name, args, err, result)
	}
	return nil
}

// Refused runs hesperctl, which must exit with code and say text on stderr.
func (m *Machine) Refused(code int, text string, args ...string) {
	m.t.Helper()
	if result := m.Try(args...); result.Code != code || !strings.Contains(result.Stderr, text) {
		m.t.Fatalf("%s: hesperctl %q: want exit %d and %q, got %v", m.Name, args, code, text, result)
	}
}

// NewAgent runs "hesperctl new" with args.
func (m *Machine) NewAgent(args ...string) (agent Agent) {
	m.t.Helper()
	m.JSON(&agent, append([]string{"new"}, args...)...)
	return agent
}

// Agent runs "hesperctl show".
func (m *Machine) Agent(id string) (agent Agent) {
	m.t.Helper()
	m.JSON(&agent, "show", id)
	return agent
}

// Agents runs "hesperctl ls".
func (m *Machine) Agents() (agents []Agent) {
	m.t.Helper()
	m.JSON(&agents, "ls")
	return agents
}

// AwaitAgent waits until the machine knows the agent and done accepts it.
func (m *Machine) AwaitAgent(id, what string, done func(Agent) bool) (agent Agent) {
	m.t.Helper()
	defer func() {
		if m.t.Failed() {
			m.t.Logf("the screen of %s:\n%s", id, m.Try("screen", id).Stdout)
		}
	}()
	Eventually(m.t, func() error {
		agent = Agent{}
		err := m.TryJSON(&agent, "show", id)
		if err == nil && !done(agent) {
			return fmt.Errorf("%s: waiting for %s, have %+v", m.Name, what, agent)
		}
		return err
	})
	return agent
}

// AwaitState waits until the agent is in one of states.
func (m *Machine) AwaitState(id string, states ...string) Agent {
	m.t.Helper()
	return m.AwaitAgent(id, strings.Join(states, " or "), func(a Agent) bool { return slices.Contains(states, a.State) })
}

// AwaitScreen waits until the agent's screen shows text, and returns the screen.
func (m *Machine) AwaitScreen(id, text string) (screen string) {
	m.t.Helper()
	Eventually(m.t, func() error {
		result := m.Try("screen", id)
		if screen = result.Stdout; !strings.Contains(screen, text) {
			return fmt.Errorf("%s: waiting for %q on the screen of %s: %v", m.Name, text, id, result)
		}
		return nil
	})
	return screen
}

// AwaitMember waits until the machine lists a member called name that done accepts.
func (m *Machine) AwaitMember(name, what string, done func(Member) bool) (member Member) {
	m.t.Helper()
	Eventually(m.t, func() error {
		var members []Member
		if err := m.TryJSON(&members, "machines"); err != nil {
			return err
		}
		for _, member = range members {
			if member.Name == name && done(member) {
				return nil
			}
		}
		return fmt.Errorf("%s: waiting for %s to be %s, have %+v", m.Name, name, what, members)
	})
	return member
}

// AwaitOnline waits until the machine sees other online.
func (m *Machine) AwaitOnline(other *Machine) Member {
	m.t.Helper()
	return m.AwaitMember(other.Name, "online", func(member Member) bool { return member.Online })
}

// AwaitOffline waits until the machine sees other offline.
func (m *Machine) AwaitOffline(other *Machine) {
	m.t.Helper()
	m.AwaitMember(other.Name, "offline", func(member Member) bool { return !member.Online })
}

// Pair pairs two machines by invite, as a person would, and waits until each
// sees the other online. flags go to both sides' "hesperctl pair".
func (l *Lab) Pair(opener, joiner *Machine, flags ...string) {
	l.t.Helper()
	opening, invite := opener.OpenPairing(flags...)
	l.ConfirmPairing(opening, joiner.Start("hesperctl", append([]string{"pair", invite, "--json"}, flags...)...))
	opener.AwaitOnline(joiner)
	joiner.AwaitOnline(opener)
}

// OpenPairing starts "hesperctl pair --json" and reads its invite.
func (m *Machine) OpenPairing(flags ...string) (opening *Process, invite string) {
	m.t.Helper()
	opening = m.Start("hesperctl", append([]string{"pair", "--json"}, flags...)...)
	var step struct{ Invite string }
	opening.ReadJSON(&step)
	return opening, step.Invite
}

// ConfirmPairing compares the codes of two "hesperctl pair --json" commands,
// says yes to both and waits for them to succeed.
func (l *Lab) ConfirmPairing(a, b *Process) {
	l.t.Helper()
	if first, second := a.readCode(), b.readCode(); first != second {
		l.t.Fatalf("the pairing codes differ: %s and %s", first, second)
	}
	a.Input("y\n")
	b.Input("y\n")
	for _, side := range []*Process{a, b} {
		if result := side.Wait(); result.Code != 0 || !strings.Contains(result.Stdout, `"paired"`) {
			l.t.Fatalf("%s: %v", side.name, result)
		}
	}
}

func (p *Process) readCode() string {
	p.t.Helper()
	var step struct{ Code string }
	for step.Code == "" {
		p.ReadJSON(&step)
	}
	return step.Code
}
