package trust

import (
	"bytes"
	"crypto/ed25519"
	"maps"
	"slices"

	"hesper/node/api"
)

// Duties lists what this machine must now say because of what members have
// said. Revocations come first and alone: make them, then ask again.
func (r *Roll) Duties(key ed25519.PrivateKey) []Statement {
	var heard []Revocation
	for _, s := range r.statements {
		if s.Revocation != nil && r.members[s.Author] && s.Author != r.self {
			heard = append(heard, *s.Revocation)
		}
	}
	if duties := r.Adopt(heard); duties != nil {
		return duties
	}
	var duties []Statement
	grants, answered := r.introduce(r.self)
	for _, grant := range grants {
		duties = append(duties, NewGrant(key, grant.Machine, true, grant.By))
	}
	for _, name := range answered {
		duties = append(duties, Statement{Heard: &name})
	}
	return duties
}

// NewGrant is the statement that gives or takes control of key's machine.
func NewGrant(key ed25519.PrivateKey, to ID, allow bool, by ID) Statement {
	grant := &Grant{Machine: to, Allow: allow, By: by}
	if allow {
		grant.Consent = Consent(key, to)
	}
	return Statement{Grant: grant}
}

// introduce lists the grants that target owes for introductions it has not yet
// heard, and those introductions. One from a machine without control earns no
// grant, now or later. One introduction may give the control that the next needs.
func (r *Roll) introduce(target ID) (grants []Grant, answered []string) {
	heard := map[string]bool{}
	for _, s := range r.statements {
		if s.Heard != nil && s.Author == target {
			heard[*s.Heard] = true
		}
	}
	var waiting []Statement
	for _, s := range r.statements {
		if s.Introduction == nil || !r.members[s.Author] || !slices.Contains(s.Introduction.On, target) {
			continue
		}
		if name := string(s.Author) + "/" + s.Key; !heard[name] {
			waiting, answered = append(waiting, s), append(answered, name)
		}
	}
	granted := map[ID]bool{}
	controls := func(id ID) bool { return granted[id] || r.Controls(id, target) }
	for {
		next := slices.IndexFunc(waiting, func(s Statement) bool { return controls(s.Author) })
		if next < 0 {
			return grants, answered
		}
		s := waiting[next]
		waiting = slices.Delete(waiting, next, next+1)
		for _, to := range s.Introduction.To[:min(len(s.Introduction.To), api.MaxMachines)] {
			if !controls(to) && ValidID(to) && !r.Revoked(to) {
				granted[to] = true
				grants = append(grants, Grant{Machine: to, Allow: true, By: s.Author})
			}
		}
	}
}

// Adopt returns the statements that make the valid and new ones among
// revocations this machine's own. The machines that a revocation keeps are
// admitted again, and the relays added again, where they would otherwise fall.
func (r *Roll) Adopt(revocations []Revocation) []Statement {
	var duties []Statement
	known := r.Revocations()
	for _, revocation := range revocations {
		same := func(old Revocation) bool { return bytes.Equal(old.Signature, revocation.Signature) }
		if !slices.ContainsFunc(known, same) && revocation.valid() {
			known = append(known, revocation)
			duties = append(duties, Statement{Revocation: &revocation})
		}
	}
	if duties == nil {
		return nil
	}
	after := r.with(duties...)
	for _, id := range r.Members() {
		if !after.members[id] && !after.Revoked(id) && after.spares(r, id) {
			duties = append(duties, Statement{Admission: &Admission{Machine: id, Name: r.PlainName(id), NoHistory: !r.SharesHistory(r.self, id)}})
		}
	}
	relays, _ := r.Relays()
	left, next := after.Relays()
	for _, relay := range relays {
		if !slices.ContainsFunc(left, func(kept Relay) bool { return kept.ID == relay.ID }) {
			duties = append(duties, Statement{Seq: next, Relay: &relay})
		}
	}
	return duties
}

// spares reports whether the revocations made since before keep id. Of several
// machines revoked together, it is enough that one kept it.
func (r *Roll) spares(before *Roll, id ID) bool {
	for revoked := range r.revoked {
		if before.members[revoked] && r.keeps(revoked, id) {
			return true
		}
	}
	return false
}

// Revocations lists those that this machine has accepted.
func (r *Roll) Revocations() (all []Revocation) {
	for _, id := range slices.Sorted(maps.Keys(r.revoked)) {
		all = append(all, r.revoked[id]...)
	}
	return all
}

// Revoke returns the statements that revoke a machine, and what they would do.
func (r *Roll) Revoke(key ed25519.PrivateKey, id ID, keep []ID) ([]Statement, api.Revoked, error) {
	revocation := Revocation{Machine: id, By: r.self, Keep: keep, Consent: r.consents[edge{r.self, id}]}
	if revocation.Consent == nil && r.Controls(r.self, id) {
		revocation.Consent = r.grants[edge{id, r.self}].Consent
	}
	revocation.Signature = Sign(key, "revoke", revocation.message())
	if id == r.self {
		return nil, api.Revoked{}, api.Errorf(api.Usage, "a machine cannot revoke itself").
			WithHint("run `hesperctl machines revoke %s` on another machine", r.Name(id))
	}
	if !revocation.valid() {
		able := slices.DeleteFunc(r.Members(), func(by ID) bool {
			return by == id || by == r.self || r.consents[edge{by, id}] == nil && !r.Controls(by, id)
		})
		return nil, api.Revoked{}, api.Errorf(api.Forbidden, "only a machine that is paired with %s or controls it may revoke it", r.Name(id)).
			WithHint("run `hesperctl machines revoke %s` on one of %v", r.Name(id), r.Names(able))
	}
	statements := r.Adopt([]Revocation{revocation})
	after := r.with(statements...)
	var dropped, weakened []ID
	for _, who := range r.Members() {
		lost := func(target ID) bool { return r.Controls(who, target) && !after.Controls(who, target) }
		if !after.members[who] && who != id {
			dropped = append(dropped, who)
		} else if who != id && slices.ContainsFunc(after.Members(), lost) {
			weakened = append(weakened, who)
		}
	}
	return statements, api.Revoked{Dropped: r.Names(dropped), LostControl: r.Names(weakened)}, nil
}
