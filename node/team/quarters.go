package team

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/event"
)

const (
	// teamLabel has the id of a member's team.
	teamLabel = "team"
	// rolePrefix, before a team's id, makes a new agent a member.
	rolePrefix = "team:"

	// attention is how long one input shows that a person is watching.
	attention     = 5 * time.Minute
	briefPatience = 10 * time.Second
)

// Quarters does what members need of the machine that they run on.
type Quarters struct {
	teams *Service
	host  *agent.Host
	// watchers counts the walls at which a person is.
	watchers atomic.Int32
	asking   event.Queue[api.AgentID]
}

// House sets this machine up to run members.
func (s *Service) House(starter *agent.Starter) *Quarters {
	q := &Quarters{teams: s, host: starter.Host}
	starter.Shape = append([]func(context.Context, *agent.Spec) error{q.shape}, starter.Shape...)
	q.host.BeforeLaunch = append(q.host.BeforeLaunch, q.brief)
	q.host.Changed.Subscribe(func(c agent.Change) {
		if r := c.New; r.Labels[teamLabel] != "" && r.State == api.Approval && r.Attention != nil && (c.Old.Attention == nil || c.Old.Attention.ID != r.Attention.ID) {
			q.asking.Push(r.ID)
		}
	})
	api.TeamAttend.Handle(s.Router, q.attend)
	return q
}

// shape makes a member: asleep, and with a profile that leaves each request to
// the team's mode.
func (q *Quarters) shape(ctx context.Context, spec *agent.Spec) error {
	team, isMember := strings.CutPrefix(spec.Role, rolePrefix)
	if !isMember {
		return nil
	}
	if api.CallerOf(ctx).Agent != "" {
		return api.Errorf(api.Forbidden, "an agent cannot add a member to a team")
	}
	profile, err := q.host.Choose(ctx, spec.Profile, spec.Kind)
	if err == nil && profile.Unattended() && spec.Profile == "" { // the person's default is for the person
		profile, err = q.host.Choose(ctx, string(profile.Kind), profile.Kind)
	}
	if err != nil {
		return err
	}
	if profile.Unattended() {
		return api.Errorf(api.Forbidden, "the profile %s does not prompt", profile.Name).WithHint("`hesperctl team mode` says what members may do unasked")
	}
	spec.Role, spec.Profile, spec.Asleep = "", profile.Name, true
	spec.Labels = map[string]string{teamLabel: team, agent.TendedLabel: "team"}
	return nil
}

// brief gives each process of a member its role, memory and tickets. If home
// cannot say, the role is the last one and the tickets are this machine's copy.
func (q *Quarters) brief(ctx context.Context, r agent.Record, l *driver.Launch) error {
	if r.Labels[teamLabel] == "" {
		return nil
	}
	s := q.teams
	ctx, cancel := context.WithTimeout(api.WithCaller(ctx, api.Caller{Agent: r.ID}), briefPatience)
	defer cancel()
	var t teamRecord
	var me api.TeamMember
	var isMember bool
	s.dir.await(ctx, func() bool { // home's word may overtake its document
		t, me, isMember = s.memberOf(r.ID)
		return isMember || r.Run > 1
	})
	if !isMember {
		return nil
	}
	b, err := api.TeamBrief.Call(ctx, s.Router, api.TeamRef{})
	if err != nil {
		slog.Warn("cannot brief a member", "agent", r.ID, "err", err)
		b = api.MemberBriefing{Prompt: cmp.Or(r.SystemPrompt, introduction(t, me)), Note: s.ticketsOf(t, me), Model: r.Model}
	}
	if l.Conversation != "" && r.Kind == api.Codex { // it keeps the instructions that a conversation began with
		b.Note = strings.TrimSpace(changes(r.SystemPrompt, b.Prompt) + "\n" + b.Note)
	}
	l.SystemPrompt, l.Model, l.Note = b.Prompt, b.Model, strings.TrimSpace(l.Note+"\n\n"+b.Note)
	return q.host.Update(r.ID, func(r *agent.Record) { r.SystemPrompt, r.Model = b.Prompt, b.Model })
}

// changes tells a member how its instructions differ from the last ones.
func changes(old, now string) string {
	var b strings.Builder
	list := func(heading, text, other string) {
		known := strings.Split(other, "\n")
		if lines := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Contains(known, line) }); len(lines) > 0 {
			b.WriteString(heading + "\n" + strings.Join(lines, "\n") + "\n")
		}
	}
	list("New in your role and memory:", now, old)
	list("No longer in your role and memory:", old, now)
	return b.String()
}

func (q *Quarters) attend(ctx context.Context, _ api.On, emit func(api.None) error) error {
	ctx, cancel := context.WithTimeout(ctx, attention)
	defer cancel()
	q.watchers.Add(1)
	defer q.watchers.Add(-1)
	if err := emit(api.None{}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// Run allows the requests that their team's mode covers, until ctx ends. Each is
// judged once, as it appears: one that is in the queue stays the person's.
func (q *Quarters) Run(ctx context.Context) error {
	var answering sync.WaitGroup
	defer answering.Wait()
	for {
		ids, err := q.asking.Take(ctx)
		if err != nil {
			return err
		}
		for _, id := range ids {
			r, _ := q.host.Get(id)
			run := q.host.Run(id)
			if run == nil || r.Attention == nil || !q.covered(r) {
				continue
			}
			answering.Go(func() {
				err := run.Answer(ctx, api.Answer{Request: r.Attention.ID, Decision: api.Allow})
				slog.Info("a team's mode allowed a request", "agent", id, "request", r.Attention.ID, "err", err)
			})
		}
	}
}

func (q *Quarters) covered(r agent.Record) bool {
	s := q.teams
	t, _, isMember := s.memberOf(r.ID)
	// The mode is home's word, and counts here only while home has control here.
	if !isMember || !t.Up || r.Attention.Kind != api.Approval || t.Home != s.Pool.Self() && !s.Pool.Controls(t.Home, s.Pool.Self()) {
		return false
	}
	if t.Mode == api.AllowWatched && q.watchers.Load() > 0 {
		return true
	}
	return (t.Mode == api.AllowSafe || t.Mode == api.AllowWatched) && safe(r.Agent, *r.Attention, t.Safe)
}
