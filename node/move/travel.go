package move

import (
	"context"
	"encoding/json"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
)

// travel is what this package keeps in an agent's record.
type travel struct {
	// Birth is the machine at which the chain of claims starts.
	Birth  api.MachineID `json:"birth"`
	Tenure tenure        `json:"tenure"`
	Alias  alias         `json:"alias,omitzero"`
	// Baseline is the checkpoint from before the agent's first turn.
	Baseline string `json:"baseline,omitempty"`
	// Interrupted says that a move cut a turn short, and the agent is to go on.
	Interrupted bool `json:"interrupted,omitempty"`
}

// alias is a branch that stands in for one that was not free on its machine.
type alias struct {
	Local  string `json:"local"`
	Wanted string `json:"wanted"`
}

const travelKey = "move"

func (b *base) travelOf(r agent.Record) travel {
	t := travel{Birth: b.self(), Tenure: tenure{Owner: b.self()}}
	_ = json.Unmarshal(r.Extra[travelKey], &t) // an agent that has no entry began here
	return t
}

// Moves counts how often an agent has changed machines.
func Moves(r agent.Record) int {
	var t travel
	_ = json.Unmarshal(r.Extra[travelKey], &t) // an agent that has no entry never has
	return t.Tenure.Takeovers + t.Tenure.Moves
}

func (b *base) editTravel(r *agent.Record, edit func(*travel)) {
	t := b.travelOf(*r)
	edit(&t)
	if r.Extra == nil {
		r.Extra = map[string]json.RawMessage{}
	}
	r.Extra[travelKey], _ = json.Marshal(t)
}

func (b *base) setLabel(id api.AgentID, label, value string) {
	_ = b.Host.Update(id, func(r *agent.Record) { r.SetLabel(label, value) }) // it only informs
}

// porter returns how an agent's conversation travels, and its CLI in dir.
func (b *base) porter(ctx context.Context, r agent.Record) (driver.Porter, driver.Place, error) {
	d, place, err := b.Host.Place(ctx, r.Recipe, r.Dir)
	if err != nil {
		return nil, place, err
	}
	porter, ok := d.(driver.Porter)
	if !ok {
		return nil, place, immovable(r)
	}
	return porter, place, nil
}

func (b *base) movable(r agent.Record) error {
	if r.Closed {
		return api.Errorf(api.Usage, "%s is closed", r.Name).WithHint("`hesperctl resume %s` brings it back", r.ID)
	}
	if _, ok := b.Host.Drivers[r.Kind].(driver.Porter); !ok {
		return immovable(r)
	}
	return nil
}

func immovable(r agent.Record) error {
	return api.Errorf(api.Usage, "a %s agent has no conversation that can move", r.Kind).WithHint("Claude Code, Codex and OpenCode agents can")
}

// resume lets a suspended agent run here. One whose turn was cut short is
// told to go on; any other hears of the move with its next prompt.
func (b *base) resume(ctx context.Context, r agent.Record) error {
	interrupted, begun := b.travelOf(r).Interrupted, r.Used
	if interrupted && !begun && r.Session != "" {
		if d, place, err := b.Host.Place(ctx, r.Recipe, r.Dir); err == nil {
			begun, _ = d.Exists(ctx, place, r.Session)
		}
	}
	return b.Host.Unsuspend(ctx, r.ID, func(r *agent.Record) {
		r.SetLabel(api.LabelMove, "")
		b.editTravel(r, func(t *travel) { t.Interrupted = false })
		if interrupted && begun && r.Task == "" {
			r.Used, r.Task = true, "Your turn was interrupted for a move between machines. Continue where you left off."
		}
	})
}

// refuseSuperseded is the last guard against running one agent twice.
func (b *base) refuseSuperseded(_ context.Context, r agent.Record, _ *driver.Launch) error {
	if top := b.claims.top(r.ID, b.travelOf(r)); top.Owner != b.self() {
		return api.Errorf(api.Exists, "%s lives on %s now", r.Name, b.Pool.Name(top.Owner))
	}
	return nil
}
