package move

import (
	"cmp"
	"fmt"
	"slices"

	"hesper/node/api"
)

// rank orders the claims to one agent. It is zero where the agent began.
type rank struct {
	Takeovers int `json:"takeovers,omitempty"`
	Moves     int `json:"moves,omitempty"`
}

// claim gives an agent to a machine. From, the owner at rank After, signs it:
// at the moment of a move, or ahead of time for a standby.
type claim struct {
	Agent    api.AgentID   `json:"agent"`
	After    rank          `json:"after"`
	From     api.MachineID `json:"from"`
	To       api.MachineID `json:"to"`
	Takeover bool          `json:"takeover,omitempty"`
	// Shipment names the move, so that one that was called off stays so.
	Shipment  string `json:"shipment,omitempty"`
	Signature []byte `json:"signature"`
}

const claimPurpose = "claim"

func (c claim) signed() []byte {
	return fmt.Appendf(nil, "%q %d %d %q %q %t %q", c.Agent, c.After.Takeovers, c.After.Moves, c.From, c.To, c.Takeover, c.Shipment)
}

// tenure is one machine's ownership of an agent.
type tenure struct {
	rank
	Owner api.MachineID `json:"owner"`
}

func (t tenure) compare(other tenure) int {
	return cmp.Or(cmp.Compare(t.Takeovers, other.Takeovers), cmp.Compare(t.Moves, other.Moves), cmp.Compare(t.Owner, other.Owner))
}

// ends is the tenure that c closes, and begins the one that it opens.
func (c claim) ends() tenure { return tenure{c.After, c.From} }

func (c claim) begins() tenure {
	next := tenure{c.After, c.To}
	if c.Takeover {
		next.Takeovers++
	} else {
		next.Moves++
	}
	return next
}

// successors follows claims from a tenure. The result starts with it, and has
// every tenure that an owner signed over; the highest of them owns the agent.
func successors(from tenure, claims []claim) []tenure {
	found := []tenure{from}
	for i := 0; i < len(found); i++ {
		for _, c := range claims {
			if c.ends() == found[i] && !slices.Contains(found, c.begins()) {
				found = append(found, c.begins())
			}
		}
	}
	return found
}

// highest returns the tenure that owns an agent which machine once held. It
// counts only chains of claims that lead through machine, so a member that
// never owned the agent cannot claim it.
func highest(machine api.MachineID, claims []claim) tenure {
	top := tenure{Owner: machine}
	for _, first := range claims {
		if first.After != (rank{}) {
			continue
		}
		chain := successors(first.ends(), claims)
		last := slices.MaxFunc(chain, tenure.compare)
		signedOver := slices.ContainsFunc(claims, func(c claim) bool { return c.From == machine && slices.Contains(chain, c.ends()) })
		received := slices.ContainsFunc(chain, func(t tenure) bool { return t.Owner == machine })
		if (signedOver || received && last.Owner == machine) && last.compare(top) > 0 {
			top = last
		}
	}
	return top
}
