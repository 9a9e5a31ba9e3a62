package trust

import (
	"cmp"
	"maps"
	"slices"

	"hesper/node/api"
)

// edge is what one machine says of another.
type edge struct{ from, to ID }

// Roll is the pool as one machine sees it. It never changes.
type Roll struct {
	self       ID
	statements []Statement // oldest first

	revoked    map[ID][]Revocation
	admitted   map[ID][]ID
	admissions map[edge]Admission
	grants     map[edge]Grant
	// consents holds, for edge{a, b}, b's consent to be revoked by a, as a has it.
	consents map[edge][]byte
	members  map[ID]bool
	names    map[ID]string
}

// NewRoll takes the statements in any order.
func NewRoll(self ID, statements []Statement) *Roll {
	r := &Roll{
		self: self, statements: slices.Clone(statements),
		revoked: map[ID][]Revocation{}, admitted: map[ID][]ID{},
		admissions: map[edge]Admission{}, grants: map[edge]Grant{}, consents: map[edge][]byte{},
	}
	// A machine restored from a backup can use a Seq twice. Then the statement
	// that gives less counts as the later.
	slices.SortFunc(r.statements, func(a, b Statement) int {
		return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.caution(), b.caution()), cmp.Compare(a.Author, b.Author), cmp.Compare(a.Key, b.Key))
	})
	for _, s := range r.statements {
		switch {
		case s.Admission != nil && ValidID(s.Admission.Machine):
			e := edge{s.Author, s.Admission.Machine}
			if _, known := r.admissions[e]; !known {
				r.admitted[s.Author] = append(r.admitted[s.Author], e.to)
			}
			r.admissions[e] = *s.Admission
			if s.Admission.Consent != nil {
				r.consents[e] = s.Admission.Consent
			}
		case s.Grant != nil:
			r.grants[edge{s.Author, s.Grant.Machine}] = *s.Grant
		case s.Revocation != nil && s.Author == self:
			r.revoked[s.Revocation.Machine] = append(r.revoked[s.Revocation.Machine], *s.Revocation)
		}
	}
	r.members = r.reach(self, func(Admission) bool { return true })
	r.names = r.uniqueNames()
	return r
}

func (s Statement) caution() int {
	if s.Grant != nil && !s.Grant.Allow || s.Admission != nil && s.Admission.NoHistory {
		return 1
	}
	return 0
}

// reach follows admissions outward, nearest first, up to the size of a pool.
func (r *Roll) reach(from ID, follow func(Admission) bool) map[ID]bool {
	found := map[ID]bool{from: true}
	for queue := []ID{from}; len(queue) > 0 && !r.Revoked(from); queue = queue[1:] {
		for _, to := range r.admitted[queue[0]] {
			if !found[to] && !r.Revoked(to) && len(found) < api.MaxMachines && follow(r.admissions[edge{queue[0], to}]) {
				found[to] = true
				queue = append(queue, to)
			}
		}
	}
	return found
}

// with is the roll after this machine has made more statements.
func (r *Roll) with(statements ...Statement) *Roll {
	return NewRoll(r.self, slices.Concat(r.statements, r.Number(statements)))
}

// Number makes statements this machine's next. Relay statements are left out
// of the count: theirs is shared, so any member could make it overflow.
func (r *Roll) Number(statements []Statement) []Statement {
	var last uint64
	for _, s := range r.statements {
		if s.Author == r.self && s.Relay == nil {
			last = max(last, s.Seq)
		}
	}
	statements = slices.Clone(statements)
	for i := range statements {
		last++
		statements[i].Author = r.self
		if statements[i].Relay == nil {
			statements[i].Seq = last
		}
	}
	return statements
}

// Members lists the pool, this machine included, by id.
func (r *Roll) Members() []ID { return slices.Sorted(maps.Keys(r.members)) }

// IsMember is always true of this machine.
func (r *Roll) IsMember(id ID) bool { return r.members[id] }

// Revoked reports whether this machine has accepted a revocation of id.
func (r *Roll) Revoked(id ID) bool { return r.revoked[id] != nil }

// Former lists machines that were admitted and are no members: true for those
// revoked, false for those whose admission fell with a revoked machine.
func (r *Roll) Former() map[ID]bool {
	former := map[ID]bool{}
	for id := range r.revoked {
		former[id] = true
	}
	for e := range r.admissions {
		if !r.members[e.to] {
			former[e.to] = r.Revoked(e.to)
		}
	}
	return former
}

// Paired reports whether this machine compared codes with id itself.
func (r *Roll) Paired(id ID) bool { return r.consents[edge{r.self, id}] != nil }

// Controls reports whether who may see and drive the agents of target.
func (r *Roll) Controls(who, target ID) bool {
	if !r.members[who] || !r.members[target] {
		return false
	}
	grant := r.grants[edge{target, who}]
	return who == target || grant.Allow && r.keeps(grant.By, who)
}

// keeps reports whether what giver gave to id still holds.
func (r *Roll) keeps(giver, id ID) bool {
	for _, revocation := range r.revoked[giver] {
		if id != revocation.By && !slices.Contains(revocation.Keep, id) {
			return false
		}
	}
	return true
}

// Controlled lists the machines that this one controls, itself first, and
// those that will grant it control as soon as they are switched on.
func (r *Roll) Controlled() []ID {
	controlled := []ID{r.self}
	for _, id := range r.Members() {
		if id != r.self && r.willControl(id) {
			controlled = append(controlled, id)
		}
	}
	return controlled
}

func (r *Roll) willControl(target ID) bool {
	granted, _ := r.introduce(target)
	return r.Controls(r.self, target) || slices.ContainsFunc(granted, func(g Grant) bool { return g.Machine == r.self })
}

// SharesHistory reports whether owner's history may be copied to reader: it is
// unless every chain of admissions between them has a pairing without history.
func (r *Roll) SharesHistory(owner, reader ID) bool {
	return r.members[reader] && r.reach(r.standIn(owner), func(a Admission) bool { return !a.NoHistory })[reader]
}

// standIn lets the history of a machine that has left go as far as our own.
func (r *Roll) standIn(owner ID) ID {
	if r.members[owner] {
		return owner
	}
	return r.self
}

// Relays lists the pool's relays, and the Seq that a change to them needs.
// What a machine that has left said stands only if a member has repeated it.
func (r *Roll) Relays() (relays []Relay, next uint64) {
	for _, s := range r.statements {
		if s.Relay == nil || !r.members[s.Author] {
			continue
		}
		next = s.Seq
		relays = slices.DeleteFunc(relays, func(old Relay) bool { return old.ID == s.Relay.ID })
		if !s.Relay.Removed {
			relays = append(relays, *s.Relay)
		}
	}
	return relays[:min(len(relays), MaxRelays)], next + 1
}

// MaxRelays is how many relays a pool may use.
const MaxRelays = 8

// Statements is how many statements the roll was made from.
func (r *Roll) Statements() int { return len(r.statements) }
