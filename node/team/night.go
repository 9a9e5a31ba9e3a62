package team

import (
	"fmt"
	"slices"
	"time"

	"hesper/node/api"
)

const (
	// wakeGap keeps held members from using up the new allowance together.
	wakeGap = 5 * time.Second
	// blindRetry is how long a limit is taken to last if the CLI does not say. A
	// refused try costs no tokens.
	blindRetry = 15 * time.Minute
	// longestNap bounds a wait for a time of day: timers stand still while the
	// machine is suspended.
	longestNap = time.Minute
)

// hold is a member at its usage limit.
type hold struct {
	// Since is the member's own mark of this limit.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Blind says that Until is a guess.
	Blind    bool `json:"blind,omitempty"`
	Released bool `json:"released,omitempty"`
}

// nightShift holds the work of members at a usage limit, and wakes them one by
// one at the reset.
func (c *crew) nightShift(t teamRecord, at *alarm) {
	for _, m := range t.Members {
		s := c.seen[m.Name]
		h, held := c.Holds[m.Name]
		key := fmt.Sprint("limit/", m.Name, "/", s.Since.UnixNano())
		switch {
		case s.State == api.Held && (!held || h.Released && !h.Since.Equal(s.Since) && !c.waiting(m.Name) || !h.Released && h.Blind && !s.ResetAt.IsZero()):
			next := hold{Since: s.Since, Until: s.ResetAt, Blind: s.ResetAt.IsZero()}
			if next.Blind || held && h.Released && !next.Until.After(at.now) {
				next.Until, next.Blind = at.now.Add(blindRetry), s.ResetAt.IsZero()
			}
			if c.Holds[m.Name] = next; held {
				break
			}
			when := "until " + next.Until.Local().Format("Mon 15:04 MST")
			if next.Blind {
				when = fmt.Sprintf("and tried again every %d minutes", blindRetry/time.Minute)
			}
			c.say(key, inGeneral, "%s is at its usage limit. Its work is held %s.", title(m.Name), when)
		case held && (s.State == api.Done || s.State == api.Approval || s.State == api.Question):
			if delete(c.Holds, m.Name); h.Blind { // only the model's answer shows that the limit has ended
				c.say(key, inGeneral, "The usage limit has reset, and %s is back at work.", title(m.Name))
			}
		}
		c.release(m.Name, at)
	}
}

func (c *crew) waiting(member string) bool {
	_, waiting := c.nextFor(member)
	return waiting || c.seen[member].Sends > 0
}

func (c *crew) release(member string, at *alarm) {
	h, held := c.Holds[member]
	if !held || h.Released || !c.seen[member].Reachable {
		return
	}
	if !at.reached(h.Until) {
		at.reached(at.now.Add(longestNap))
		return
	}
	if !at.reached(c.nextWake) {
		return
	}
	h.Released, c.nextWake = true, at.now.Add(wakeGap)
	c.Holds[member] = h
	key := fmt.Sprint("reset/", member, "/", h.Since.UnixNano())
	c.Wakes = slices.Insert(c.Wakes, 0, wake{Key: key, To: member,
		Text: "For " + member + ", from Hesper: a usage limit cut your last turn short. Continue where you left off."})
	if !h.Blind {
		c.say(key, inGeneral, "The usage limit has reset, and %s is back at work.", title(member))
	}
}
