package agent

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"hesper/node/api"
	"hesper/node/event"
)

const (
	// heldStagger keeps held agents from using up the new allowance together.
	heldStagger = 2 * time.Second
	// longestNap bounds a wait for a time of day: timers stand still while the
	// machine is suspended.
	longestNap = time.Minute
	carryOn    = "The usage limit has reset. Continue where you left off."
)

// TendedLabel marks an agent whose sleep and usage limits another part looks after.
const TendedLabel = "tended"

// Clock does what falls due with time: it puts idle agents to sleep, and
// continues held ones when their limit resets.
type Clock struct {
	Host    *Host
	Notices *Notices
	// Send queues text for an agent, once for each key.
	Send func(ctx context.Context, id api.AgentID, key, text string) error

	started, nextWake time.Time
	asked             map[api.AgentID]bool
	refused           map[api.AgentID]time.Time
}

// Run works until ctx ends. With nothing due it sets no timer.
func (c *Clock) Run(ctx context.Context) error {
	c.started, c.asked, c.refused = time.Now(), map[api.AgentID]bool{}, map[api.AgentID]time.Time{}
	changed := make(chan struct{}, 1)
	defer c.Host.Changed.Subscribe(func(ch Change) {
		if ch.Removed || ch.Old.State != ch.New.State || ch.Old.Jobs != ch.New.Jobs || !ch.Old.ResetAt.Equal(ch.New.ResetAt) {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	})()
	for {
		reconfigured := c.Host.settings.Changed.Next()
		var due <-chan time.Time
		if wait, pending := c.tick(ctx); pending {
			due = time.After(wait)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-reconfigured:
		case <-due:
		case <-changed:
			event.Pause(ctx, 200*time.Millisecond) // a burst of changes is looked at once
		}
	}
}

func (c *Clock) tick(ctx context.Context) (wait time.Duration, pending bool) {
	settings, wait := c.Host.settings.Get(), longestNap
	reached := func(t time.Time) bool {
		if left := time.Until(t); left > 0 {
			wait, pending = min(wait, left), true
			return false
		}
		return true
	}
	stillAsked, stillRefused := map[api.AgentID]bool{}, map[api.AgentID]time.Time{}
	for _, r := range c.Host.List() {
		switch {
		case r.Labels[TendedLabel] != "":
		case settings.ResumeAfterLimit && r.owesTurn():
			if r.ResetAt.Before(c.started) {
				if stillAsked[r.ID] = true; !c.asked[r.ID] {
					c.ask(r)
				}
			} else if reached(r.ResetAt) && reached(c.nextWake) {
				c.nextWake = time.Now().Add(heldStagger)
				if err := c.settle(ctx, r, true); err != nil {
					slog.Warn("cannot continue a held agent", "agent", r.ID, "err", err)
				}
			}
		case settings.SleepAfter > 0 && r.Kind != api.Shell && r.Jobs == 0 && (r.State == api.Idle || r.State == api.Done):
			since := r.Since
			if refused := c.refused[r.ID]; refused.After(since) {
				since, stillRefused[r.ID] = refused, refused
			}
			if after := time.Duration(settings.SleepAfter); reached(since.Add(after)) && c.Host.Sleep(ctx, r.ID) != nil {
				stillRefused[r.ID] = time.Now()
				reached(time.Now().Add(after))
			}
		}
	}
	c.keepAsking(stillAsked)
	c.refused = stillRefused
	return wait, pending
}

// keepAsking withdraws the questions about all other agents.
func (c *Clock) keepAsking(about map[api.AgentID]bool) {
	for id := range c.asked {
		if !about[id] {
			c.Notices.Withdraw(limitNotice(id))
		}
	}
	c.asked = about
}

// owesTurn reports whether a usage limit cut a turn short, and it is known when
// that can go on.
func (r Record) owesTurn() bool {
	return r.Limited && r.Want != Stopped && !r.Closed && !r.Suspended && !r.ResetAt.IsZero() && !r.Continued.Equal(r.ResetAt)
}

func limitNotice(id api.AgentID) api.AgentID { return id + "-limit" }

func (c *Clock) ask(r Record) {
	c.Notices.Raise(api.Notice{ID: limitNotice(r.ID), Name: r.Name + " (held)", Project: r.Project, Link: "agent?agent=" + string(r.ID), Attention: api.Attention{
		ID: fmt.Sprint("reset-", r.ResetAt.Unix()), Kind: api.Question, Title: "Continue " + r.Name + "?",
		Detail: "Its usage limit reset while Hesper was not running.", Choices: []string{"Continue", "Leave it"},
	}}, func(ctx context.Context, a api.Answer) error {
		return c.settle(api.AsDaemon(ctx), r, a.Decision == api.Choose && a.Choice == 1)
	})
}

func (c *Clock) settle(ctx context.Context, r Record, proceed bool) error {
	if proceed {
		if err := c.Send(ctx, r.ID, fmt.Sprint("limit-", r.ID, "-", r.ResetAt.Unix()), carryOn); err != nil {
			return err
		}
	}
	return c.Host.Update(r.ID, func(now *Record) { now.Continued = r.ResetAt })
}
