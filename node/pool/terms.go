package pool

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"hesper/node/api"
	"hesper/node/pool/trust"
)

// offer is what one side brings to a pairing.
type offer struct {
	// Members names each machine of its pool, itself included.
	Members map[api.MachineID]string `json:"members"`
	// Controls is the members whose control it shares. Empty means none, and
	// then it wants none either.
	Controls  []api.MachineID `json:"controls"`
	NoHistory bool            `json:"noHistory"`
}

// welcome is what a side hands over once its person has said yes.
type welcome struct {
	Consent []byte   `json:"consent"`
	Addrs   []string `json:"addrs"`
}

func newOffer(roll *trust.Roll, self api.MachineID, params api.Pair) offer {
	o := offer{Members: map[api.MachineID]string{}, NoHistory: params.NoHistory}
	for _, id := range roll.Members() {
		o.Members[id] = roll.PlainName(id)
	}
	switch {
	case params.NoControl:
	case params.OnlyHere:
		o.Controls = []api.MachineID{self}
	default:
		o.Controls = roll.Controlled()
	}
	return o
}

func newWelcome(key ed25519.PrivateKey, other api.MachineID, addrs []string) welcome {
	return welcome{Consent: trust.Consent(key, other), Addrs: addrs}
}

// terms is what two offers come to. The question shows all that a yes does.
type terms struct {
	self, other  api.MachineID
	control      bool
	ours, theirs []api.MachineID
	joining      []api.MachineID
	question     api.PairQuestion
}

var errBadOffer = errors.New("the other machine broke the pairing protocol")

func negotiate(roll *trust.Roll, self, other api.MachineID, ours offer, raw json.RawMessage) (terms, error) {
	var theirs offer
	if json.Unmarshal(raw, &theirs) != nil || !theirs.valid(other) {
		return terms{}, errBadOffer
	}
	if roll.Revoked(other) {
		return terms{}, api.Errorf(api.Forbidden, "%s was revoked, and needs a new key: run `hesperctl pair --new-key` there", roll.Name(other))
	}
	t := terms{self: self, other: other, control: len(ours.Controls) > 0 && len(theirs.Controls) > 0}
	if t.control {
		t.ours = ours.Controls
		t.theirs = slices.DeleteFunc(theirs.Controls, roll.Revoked)
	}
	t.joining = slices.DeleteFunc(slices.Collect(maps.Keys(theirs.Members)), func(id api.MachineID) bool {
		return roll.IsMember(id) || roll.Revoked(id)
	})
	if size := len(roll.Members()) + len(t.joining); size > api.MaxMachines {
		return terms{}, api.Errorf(api.TooLarge, "a pool can have %d machines, and this would make %d", api.MaxMachines, size)
	}
	joined := slices.DeleteFunc(roll.Members(), func(id api.MachineID) bool { _, known := theirs.Members[id]; return known })
	// A member is shown by the name that we know, whatever the offer calls it,
	// and a newcomer cannot pass for one.
	name := func(id api.MachineID) string {
		claimed := trust.CleanName(theirs.Members[id])
		if roll.IsMember(id) {
			return roll.Name(id)
		} else if _, err := roll.Resolve(claimed); api.CodeOf(err) != api.NotFound {
			return claimed + "-" + string(id[:4])
		}
		return claimed
	}
	names := func(ids []api.MachineID) []string {
		all := make([]string, len(ids))
		for i, id := range ids {
			all[i] = name(id)
		}
		slices.Sort(all)
		return all
	}
	t.question = api.PairQuestion{
		Machine: name(other), Ours: names(t.ours), Theirs: names(t.theirs), Joining: names(t.joining), Joined: names(joined),
		History: !ours.NoHistory && !theirs.NoHistory,
	}
	return t, nil
}

func (o offer) valid(from api.MachineID) bool {
	listed := func(id api.MachineID) bool { _, ok := o.Members[id]; return ok }
	for id := range o.Members {
		if !trust.ValidID(id) {
			return false
		}
	}
	return listed(from) && len(o.Members) <= api.MaxMachines && len(o.Controls) <= len(o.Members) &&
		(len(o.Controls) == 0 || slices.Contains(o.Controls, from)) &&
		!slices.ContainsFunc(o.Controls, func(id api.MachineID) bool { return !listed(id) })
}

// readWelcome refuses a machine that we could never revoke.
func (t terms) readWelcome(raw json.RawMessage) (w welcome, err error) {
	if json.Unmarshal(raw, &w) != nil || !trust.ValidConsent(t.other, t.self, w.Consent) {
		return w, errBadOffer
	}
	return w, nil
}

func (t terms) statements(key ed25519.PrivateKey, theirs welcome) func(*trust.Roll) ([]trust.Statement, error) {
	return func(roll *trust.Roll) ([]trust.Statement, error) {
		if roll.Revoked(t.other) {
			return nil, api.Errorf(api.Forbidden, "%s has just been revoked", roll.Name(t.other))
		}
		all := []trust.Statement{
			{Admission: &trust.Admission{Machine: t.other, Name: t.question.Machine, NoHistory: !t.question.History, Consent: theirs.Consent}},
			trust.NewGrant(key, t.other, t.control, t.self),
		}
		for _, id := range t.theirs {
			// These rest on the other machine's word, and fall if it is revoked.
			if id != t.other && !roll.Controls(id, t.self) {
				all = append(all, trust.NewGrant(key, id, true, t.other))
			}
		}
		if len(t.ours) > 1 {
			all = append(all, trust.Statement{Introduction: &trust.Introduction{On: t.ours[1:], To: t.theirs}})
		}
		return all, nil
	}
}

// clashNote explains a new member's name if it had to be told from another's.
func clashNote(roll *trust.Roll, id api.MachineID) string {
	if plain := roll.PlainName(id); plain != roll.Name(id) {
		return fmt.Sprintf("another machine is also named %s: `hesperctl machines rename` one, or `revoke` the old one if it was reinstalled", plain)
	}
	return ""
}
