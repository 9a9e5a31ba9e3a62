// Package awake keeps a machine from falling asleep while its agents work.
package awake

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"hesper/node/api"
	"hesper/node/event"
)

const (
	// lowBattery is the charge, in percent, at which the machine may sleep.
	lowBattery = 20
	// batteryInterval is how often the charge is read while agents work.
	batteryInterval = time.Minute
	// linger bridges the gap between two turns. The system's idle time has
	// long run out by then, so it would sleep the moment it is let go.
	linger = 10 * time.Second
)

// Guard holds off sleep. Set its fields, then call Run.
type Guard struct {
	// Enabled is the keepAwake setting.
	Enabled func() bool
	// States returns the states of this machine's agents.
	States func() []api.State
	// Battery returns nil on a machine that has none.
	Battery func() *api.Battery
	// Inhibit holds off sleep until release is called; see [Inhibit].
	Inhibit func() (release func(), err error)

	changed event.Signal
	release func()
}

// Changed tells the guard that an agent or a setting has changed.
func (g *Guard) Changed() { g.changed.Raise() }

// need is why the machine should stay awake.
type need int

const (
	none need = iota
	// answer: an agent waits for a person, who cannot reach a sleeping
	// machine. That may take all night, so it is not worth any battery.
	answer
	work
)

func (g *Guard) need() need {
	states := g.States()
	switch {
	case !g.Enabled():
		return none
	case slices.ContainsFunc(states, func(s api.State) bool { return !s.Settled() }):
		return work
	case slices.Contains(states, api.Approval) || slices.Contains(states, api.Question):
		return answer
	default:
		return none
	}
}

// Run follows the agents until ctx ends. With none at work it does nothing.
func (g *Guard) Run(ctx context.Context) error {
	defer g.hold(false)
	var due <-chan time.Time
	for last := none; ; {
		changed := g.changed.Next()
		// Reading the battery can start a process, so not for every event.
		if now := g.need(); now != last || due == nil {
			due, last = g.apply(now, last), now
		}
		select {
		case <-changed:
		case <-due:
			due = nil
		case <-ctx.Done():
			return nil
		}
	}
}

// apply holds or releases, and says when to look again.
func (g *Guard) apply(now, last need) <-chan time.Time {
	switch {
	case now == none && last != none && g.Enabled():
		return time.After(linger)
	case now == none:
		g.hold(false)
		return nil
	default:
		battery := g.Battery()
		g.hold(battery == nil || !battery.OnBattery || now == work && battery.Percent > lowBattery)
		return time.After(batteryInterval)
	}
}

func (g *Guard) hold(wanted bool) {
	switch {
	case wanted && g.release == nil:
		var err error
		if g.release, err = g.Inhibit(); err != nil {
			slog.Debug("cannot keep the machine awake", "err", err)
		}
	case !wanted && g.release != nil:
		g.release()
		g.release = nil
	}
}
