package move

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/project"
)

// transcriptLag is how long after a turn its last reply may reach the disk.
const transcriptLag = time.Second

// standby copies each finished turn of an agent to another machine, and holds
// the copies that other machines send.
type standby struct {
	*base
	source *source
	target *target
	// projects has the standby for new agents, by project id.
	projects table[api.MachineID]
	copies   table[arrival]
	copying  keyedMutex
	// due has the agents whose copy is about to be made.
	due sync.Map
}

func newStandby(b *base, from *source, to *target) *standby {
	s := &standby{base: b, source: from, target: to, projects: table[api.MachineID]{b.db, "project standby"}, copies: table[arrival]{b.db, "standby copy"}}
	to.standbys = s
	api.AgentsStandby.Handle(b.Router, s.set)
	api.ProjectsStandby.Handle(b.Router, s.setForProject)
	api.AgentsTakeOver.Handle(b.Router, s.requestTakeover)
	opTakeOver.Handle(b.Router, s.takeOver)
	opStandDown.Handle(b.Router, s.standDown)
	b.Starter.BeforeStart = append(b.Starter.BeforeStart, s.assign)
	b.Host.BeforeRevive = append(b.Host.BeforeRevive, s.awaitWord)
	b.Host.Changed.Subscribe(func(c agent.Change) {
		resumed := c.Old.Suspended && !c.New.Suspended || c.Old.Closed && !c.New.Closed
		if !c.Removed && standbyOf(c.New) != "" && (c.Old.ID == "" || c.TurnEnded() || resumed) {
			s.refresh(c.New.ID)
		}
	})
	var online sync.Map
	b.Pool.Watch(func(m api.Machine) {
		if was, _ := online.Swap(m.ID, m.Online); m.Online && was != true {
			s.refreshAll(m.ID)
		}
	})
	return s
}

func standbyOf(r agent.Record) api.MachineID { return api.MachineID(r.Labels[api.LabelStandby]) }

func (s *standby) resolve(ctx context.Context, name string) (api.MachineID, error) {
	to, err := s.destination(ctx, name)
	if err == nil && to == s.self() {
		err = api.Errorf(api.Usage, "a standby is another machine than the agent's own")
	}
	return to, err
}

func (s *standby) assign(ctx context.Context, spec agent.Spec, r *agent.Record) error {
	if spec.Standby == "" {
		if usual, ok, _ := s.projects.get(r.ProjectID); ok && s.movable(*r) == nil {
			r.SetLabel(api.LabelStandby, string(usual))
		}
		return nil
	}
	if err := s.movable(*r); err != nil {
		return err
	}
	to, err := s.resolve(ctx, spec.Standby)
	r.SetLabel(api.LabelStandby, string(to))
	return err
}

// set returns once the standby has a first copy.
func (s *standby) set(ctx context.Context, p api.SetStandby) (api.Agent, error) {
	defer s.copying.lock(p.Agent)()
	r, err := s.record(p.ID())
	if err != nil {
		return api.Agent{}, err
	}
	var to api.MachineID
	if p.Standby != "" {
		if err := s.movable(r); err != nil {
			return api.Agent{}, err
		}
		if to, err = s.resolve(ctx, p.Standby); err != nil {
			return api.Agent{}, err
		}
		if err := s.copyTo(api.AsDaemon(ctx), r, to, true); err != nil {
			return api.Agent{}, err
		}
	}
	turns := strconv.Itoa(r.Turns)
	err = s.Host.Update(r.ID, func(r *agent.Record) {
		r.SetLabel(api.LabelStandby, string(to))
		r.SetLabel(api.LabelStandbyProblem, "")
		if r.SetLabel(api.LabelStandbyTurns, ""); to != "" {
			r.SetLabel(api.LabelStandbyTurns, turns)
		}
	})
	if err != nil {
		return api.Agent{}, err
	}
	if now, _ := s.Host.Get(r.ID); now.Turns != r.Turns {
		s.refresh(r.ID)
	}
	if old := standbyOf(r); old != "" && old != to {
		// One that is away sees the label, and drops its copy in time.
		_, _ = opStandDown.Call(api.AsDaemon(ctx), s.Router, aboutShipment{On: api.At(old), Agent: r.ID})
	}
	return s.Roster.Show(r.ID)
}

func (s *standby) setForProject(ctx context.Context, p api.SetProjectStandby) (none api.None, err error) {
	var place project.Place
	if project.IsFolder(p.Project) {
		place, err = s.Projects.At(ctx, p.Project)
	} else {
		place.Project, err = s.Projects.Named(p.Project, s.self())
	}
	if err != nil {
		return none, err
	} else if p.Standby == "" {
		return none, s.projects.delete(place.Project.ID)
	}
	to, err := s.resolve(ctx, p.Standby)
	if err != nil {
		return none, err
	}
	return none, s.projects.put(place.Project.ID, to)
}

// refreshAll brings one standby up to date, or with "" all of them.
func (s *standby) refreshAll(machine api.MachineID) {
	for _, r := range s.Host.List() {
		if to := standbyOf(r); to != "" && (machine == "" || machine == to && r.Labels[api.LabelStandbyProblem] != "") {
			s.refresh(r.ID)
		}
	}
}

func (s *standby) refresh(id api.AgentID) {
	if _, already := s.due.LoadOrStore(id, true); already {
		return
	}
	s.tasks.Go(func() {
		if !event.Pause(s.life, transcriptLag) {
			return
		}
		defer s.copying.lock(string(id))()
		s.due.Delete(id)
		r, here := s.Host.Get(id)
		if !here || r.Closed || r.Suspended || standbyOf(r) == "" {
			return
		}
		var problem string
		if err := s.copyTo(s.life, r, standbyOf(r), false); err != nil {
			problem = api.Line(err.Error(), 300)
		}
		warn("note the state of a standby", id, s.Host.Update(id, func(now *agent.Record) {
			if now.SetLabel(api.LabelStandbyProblem, problem); problem == "" {
				now.SetLabel(api.LabelStandbyTurns, strconv.Itoa(r.Turns))
			}
		}))
	})
}

func (s *standby) copyTo(ctx context.Context, r agent.Record, to api.MachineID, check bool) error {
	ship, err := s.newShipper(ctx, toStandBy, r, to)
	if err != nil {
		return err
	}
	defer ship.close()
	if check {
		if _, err := ship.check(ctx); err != nil {
			return err
		}
	}
	record, err := api.Marshal(r)
	if err != nil {
		return err
	}
	defer s.source.open(ship.ID)()
	designation := s.claims.sign(claim{Agent: r.ID, After: s.travelOf(r).Tenure.rank, To: to, Takeover: true})
	return ship.round(ctx, r, &lastRound{Record: record, Designation: &designation})
}

// awaitWord holds back an agent after a reboot until its standby has said that
// it did not take over meanwhile.
func (s *standby) awaitWord(ctx context.Context, r agent.Record) error {
	other := standbyOf(r)
	if other == "" {
		return nil
	}
	s.setLabel(r.ID, api.LabelStandbyProblem, fmt.Sprintf("it resumes once %s says that it has not taken over; `hesperctl resume` does not wait", s.Pool.Name(other)))
	defer s.refresh(r.ID)
	err := s.persist(ctx, other, func() error {
		known, err := opClaims.Call(api.AsDaemon(ctx), s.Router, aboutShipment{On: api.At(other), Agent: r.ID})
		for _, c := range known {
			warn("store a claim", r.ID, s.claims.state(c))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("its standby cannot say whether it has taken over: %w", err)
	}
	return s.refuseSuperseded(ctx, r, nil)
}
