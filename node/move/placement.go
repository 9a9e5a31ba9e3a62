package move

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/pool"
)

const (
	// presencePatience leaves out a machine that is slow to say how it is doing.
	presencePatience = 5 * time.Second
	batteryEvery     = time.Minute
)

func (m *Mover) servePlacement() {
	m.Starter.Around = append(m.Starter.Around, m.place)
	api.MachinesDrain.Handle(m.Router, m.drain)
}

// candidates asks the machines that this one and the caller control how they are doing.
func (m *Mover) candidates(ctx context.Context, withSelf bool) []api.Machine {
	machines := slices.DeleteFunc(slices.Clone(m.Pool.Members()), func(machine api.Machine) bool {
		_, forbidden := m.destination(ctx, string(machine.ID))
		return forbidden != nil || machine.Self && !withSelf
	})
	ctx, cancel := context.WithTimeout(ctx, presencePatience)
	defer cancel()
	var asking sync.WaitGroup
	for i := range machines {
		if machines[i].Presence = nil; machines[i].Online {
			asking.Go(func() {
				if presence, err := m.Pool.Presence(ctx, machines[i].ID); err == nil {
					machines[i].Presence = &presence
				}
			})
		}
	}
	asking.Wait()
	return machines
}

// place settles `new --machine auto`, and brings a project to a machine that lacks it.
func (m *Mover) place(ctx context.Context, start *api.StartAgent, next func(context.Context) (api.Agent, error)) (api.Agent, error) {
	var p api.Project
	if start.Project != nil {
		p, _ = m.Projects.Get(start.Project.ID)
	}
	var why string
	if start.Machine == api.Auto {
		to, reason, err := choose(m.candidates(ctx, true), needs{
			profile: start.New.Profile, kind: start.New.Kind, homes: p.Paths, onlyHomes: p.ID != "" && p.Path == "",
		})
		if err != nil {
			return api.Agent{}, err
		}
		start.On, why = api.At(to), reason
	}
	started, err := next(ctx)
	if to := api.MachineID(start.Machine); api.CodeOf(err) == api.NotFound && p.Path != "" && to != m.self() && m.couldStart(ctx, to, start.New) {
		_, notes, failure := m.source.bring(api.AsDaemon(ctx), to, *start.Project, "")
		if failure != nil {
			return api.Agent{}, failure
		}
		for _, note := range notes {
			why = join(why, note)
		}
		started, err = next(ctx)
	}
	if err == nil && why != "" {
		labels := map[string]string{api.LabelPlaced: why}
		maps.Copy(labels, started.Labels)
		started.Labels = labels
	}
	return started, err
}

func join(first, second string) string {
	if first == "" {
		return second
	}
	return first + "; " + second
}

// couldStart spares a machine a project for an agent that it has no CLI for.
func (m *Mover) couldStart(ctx context.Context, to api.MachineID, n api.NewAgent) bool {
	presence, err := m.Pool.Presence(ctx, to)
	return err == nil && (n.Profile == "" || slices.Contains(presence.Profiles, n.Profile)) &&
		(n.Kind == "" || n.Kind == api.Shell || n.Profile != "" || slices.Contains(presence.CLIs, n.Kind))
}

func (m *Mover) drain(ctx context.Context, p api.Drain) ([]api.Drained, error) {
	var machines []api.Machine
	var named api.MachineID
	if cmp.Or(p.To, api.Auto) == api.Auto {
		machines = m.candidates(ctx, false)
	} else if to, err := m.destination(ctx, p.To); err != nil {
		return nil, err
	} else if named = to; to == m.self() {
		return nil, api.Errorf(api.Usage, "%s cannot be drained to itself", m.Pool.Name(to))
	}
	records := slices.DeleteFunc(m.Host.List(), func(r agent.Record) bool { return r.Closed || m.released(r.ID) })
	report := make([]api.Drained, len(records))
	var moves sync.WaitGroup
	var showing sync.Mutex
	for i, r := range records {
		report[i] = api.Drained{Agent: r.ID, Name: r.Name, Outcome: "skipped", Machine: m.Pool.Name(m.self())}
		if err := m.movable(r); err != nil {
			report[i].Reason = err.Error()
			continue
		}
		to, notes := named, []string(nil)
		if to == "" {
			best, why, err := choose(machines, m.needsOf(r))
			if to, notes = best, []string{why}; err != nil {
				report[i].Outcome, report[i].Reason = "failed", err.Error()
				continue
			}
			occupy(machines, to)
		}
		own := api.WithProgress(api.AsDaemon(ctx), func(step api.Step) {
			showing.Lock()
			defer showing.Unlock()
			step.Text = r.Name + ": " + step.Text
			api.Progress(ctx, step)
		})
		moves.Go(func() {
			moved, err := m.move(own, r, to, api.MoveAgent{Interrupt: p.Interrupt}, notes)
			if report[i].Outcome, report[i].Notes = "moved", moved.Notes; err != nil {
				report[i].Outcome, report[i].Reason = "failed", err.Error()
			}
			if now, ok := m.Roster.Get(r.ID); ok {
				report[i].Machine = now.Machine
			}
		})
	}
	moves.Wait()
	return report, nil
}

// watchBattery offers a drain once each time the battery runs low. A machine
// without a battery is never asked again.
func (m *Mover) watchBattery(ctx context.Context) {
	id := agent.IDFrom(string(m.self()) + "/battery")
	for offered := false; ; {
		battery := pool.ReadBattery()
		if battery == nil {
			return
		}
		running := slices.DeleteFunc(m.Host.List(), func(r agent.Record) bool { return !r.Live() || m.movable(r) != nil })
		somewhere := slices.ContainsFunc(m.Pool.Members(), func(other api.Machine) bool { return !other.Self && other.Online && other.Control })
		if low := battery.OnBattery && battery.Percent <= lowBattery && len(running) > 0; !low {
			offered = false
			m.Notices.Withdraw(id)
		} else if !offered && somewhere {
			offered = true
			m.offerDrain(id, battery.Percent, len(running))
		}
		if !event.Pause(ctx, batteryEvery) {
			return
		}
	}
}

func (m *Mover) offerDrain(id api.AgentID, percent, agents int) {
	name := m.Pool.Name(m.self())
	m.Notices.Raise(api.Notice{ID: id, Name: name + "-battery", Attention: api.Attention{
		ID: string(agent.NewID()), Kind: api.Question, Title: fmt.Sprintf("%s is at %d%% battery", name, percent),
		Detail:  fmt.Sprintf("%d agent(s) run on it. Move them to other machines?", agents),
		Choices: []string{"Move each when its turn ends", "Interrupt them and move now", "Not now"},
	}}, func(ctx context.Context, answer api.Answer) error {
		if answer.Decision != api.Choose || answer.Choice == 3 {
			return nil
		}
		m.tasks.Go(func() {
			report, _ := m.drain(api.WithCaller(m.life, api.CallerOf(ctx)), api.Drain{Interrupt: answer.Choice == 2})
			for _, result := range report {
				if r, here := m.Host.Get(result.Agent); here && result.Outcome == "failed" {
					m.tell(r, "It did not leave "+name, result.Reason)
				}
			}
		})
		return nil
	})
}
