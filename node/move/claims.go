package move

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/pool"
)

// identity is this machine's key, and those that it had before.
type identity interface {
	Self() api.MachineID
	Was(api.MachineID) bool
	Sign(purpose string, message []byte) []byte
}

// claims are the pool's claims whose signatures hold. Any machine may state a
// claim that it was given, so a target need not wait for its source's statement.
type claims struct {
	// added is published for each new claim. Its subscribers must not block.
	added event.Topic[claim]

	pool       identity
	statements pool.Statements[claim]

	mu      sync.RWMutex // guards byAgent
	byAgent map[api.AgentID][]claim
}

func openClaims(p *pool.Pool) *claims {
	c := &claims{pool: p, statements: pool.StatementsOf[claim](p, "claim"), byAgent: map[api.AgentID][]claim{}}
	c.statements.Watch(func(s pool.Statement[claim]) { c.hear(s.Value) })
	for _, s := range c.statements.List("") {
		c.hear(s.Value)
	}
	return c
}

func (c claim) valid() bool { return pool.Verify(c.From, claimPurpose, c.signed(), c.Signature) }

func (c *claims) hear(heard claim) {
	if !heard.valid() {
		return
	}
	c.mu.Lock()
	known := c.byAgent[heard.Agent]
	fresh := !slices.ContainsFunc(known, func(old claim) bool { return bytes.Equal(old.signed(), heard.signed()) })
	if fresh {
		c.byAgent[heard.Agent] = append(slices.Clip(known), heard)
	}
	c.mu.Unlock()
	if fresh {
		c.added.Publish(heard)
	}
}

// sign makes a claim of this machine's valid, without stating it.
func (c *claims) sign(unsigned claim) claim {
	unsigned.From = c.pool.Self()
	unsigned.Signature = c.pool.Sign(claimPurpose, unsigned.signed())
	return unsigned
}

// state puts a claim in force, for good. It is on disk when state returns.
func (c *claims) state(stated claim) error {
	if !stated.valid() {
		return fmt.Errorf("the claim to %s is not signed by its owner", stated.Agent)
	}
	err := c.statements.Make(fmt.Sprintf("%s/%.8x", stated.Agent, sha256.Sum256(stated.signed())), stated)
	if err == nil {
		c.hear(stated)
	}
	return err
}

func (c *claims) of(id api.AgentID) []claim {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byAgent[id]
}

// forShipment returns the claim with which a source decided a move.
func (c *claims) forShipment(id api.AgentID, source api.MachineID, shipment string) (claim, bool) {
	all := c.of(id)
	if i := slices.IndexFunc(all, func(c claim) bool { return c.From == source && c.Shipment == shipment }); i >= 0 {
		return all[i], true
	}
	return claim{}, false
}

// top is the tenure that owns an agent now, as far as this machine has heard.
func (c *claims) top(id api.AgentID, t travel) tenure {
	all := c.of(id)
	top := slices.MaxFunc(slices.Concat(successors(tenure{Owner: t.Birth}, all), successors(t.Tenure, all)), tenure.compare)
	if c.pool.Was(top.Owner) {
		top.Owner = c.pool.Self()
	}
	return top
}
