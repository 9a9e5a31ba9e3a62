package trust

import (
	"bytes"
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/transport"
)

// world is machines named by one letter, and everything they have said.
type world struct{ said []Statement }

func key(name rune) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(name)}, ed25519.SeedSize))
}

func id(name rune) ID { return IDOf(key(name)) }

func ids(names string) (all []ID) {
	for _, name := range names {
		all = append(all, id(name))
	}
	return all
}

func (w *world) say(name rune, statements ...Statement) {
	for _, s := range NewRoll(id(name), w.said).Number(statements) {
		s.Key = fmt.Sprint(len(w.said))
		w.said = append(w.said, s)
	}
}

// at is a machine's view once it has done its duties.
func (w *world) at(name rune) *Roll {
	for {
		roll := NewRoll(id(name), w.said)
		duties := roll.Duties(key(name))
		if duties == nil {
			return roll
		}
		w.say(name, duties...)
	}
}

// pair takes pairs such as "ab", with control, and "a.b", without.
func (w *world) pair(pairs ...string) *world {
	for _, pair := range pairs {
		a, b := rune(pair[0]), rune(pair[len(pair)-1])
		for _, side := range [][2]rune{{a, b}, {b, a}} {
			from, to := side[0], side[1]
			w.say(from,
				Statement{Admission: &Admission{Machine: id(to), Name: string(to), Consent: Consent(key(to), id(from)), NoHistory: strings.Contains(pair, "|")}},
				NewGrant(key(from), id(to), !strings.Contains(pair, "."), id(from)))
		}
	}
	return w
}

func (w *world) revoke(t *testing.T, by, whom rune, keep string) api.Revoked {
	t.Helper()
	statements, result, err := w.at(by).Revoke(key(by), id(whom), ids(keep))
	if err != nil {
		t.Fatal(err)
	}
	w.say(by, statements...)
	return result
}

func (w *world) wantMembers(t *testing.T, viewers, want string) {
	t.Helper()
	for _, viewer := range viewers {
		roll := w.at(viewer)
		if got := strings.Join(roll.Names(roll.Members()), ""); got != want {
			t.Errorf("%c has members %s, want %s", viewer, got, want)
		}
	}
}

func TestNobodyAdmitsItself(t *testing.T) {
	w := new(world).pair("ab", "bc", "xy")
	w.say('x', Statement{Admission: &Admission{Machine: id('a'), Name: "a"}}, Statement{Introduction: &Introduction{On: ids("a"), To: ids("x")}})
	w.wantMembers(t, "abc", "abc")
}

func TestRevocationVoidsAllButWhatIsKept(t *testing.T) {
	w := new(world).pair("ab", "bc", "cd", "be", "a.f")
	w.say('a', NewGrant(key('a'), id('c'), true, id('b')), NewGrant(key('a'), id('f'), true, id('b')))
	result := w.revoke(t, 'a', 'b', "c")
	if fmt.Sprint(result.Dropped, result.LostControl) != "[e] [f]" {
		t.Errorf("%+v", result)
	}
	w.wantMembers(t, "acdf", "acdf")
	w.wantMembers(t, "b", "b")
	if roll := w.at('a'); !roll.Controls(id('c'), id('a')) || roll.Controls(id('f'), id('a')) {
		t.Error("the wrong grants fell")
	}

	// Neither a new admission nor a revocation that keeps more undoes it.
	w.pair("db", "bz")
	again := Revocation{Machine: id('b'), By: id('z'), Keep: ids("ez"), Consent: Consent(key('b'), id('z'))}
	again.Signature = Sign(key('z'), "revoke", again.message())
	w.say('d', Statement{Revocation: &again})
	w.wantMembers(t, "acdf", "acdf")
}

func TestRevocationOutlivesItsAuthor(t *testing.T) {
	w := new(world).pair("ab", "ac", "bc")
	w.revoke(t, 'a', 'b', "")
	w.revoke(t, 'c', 'a', "")
	w.pair("cn")
	w.said = slices.DeleteFunc(w.said, func(s Statement) bool { return s.Author == id('a') || s.Author == id('b') })
	w.wantMembers(t, "cn", "cn")
}

func TestRevocationNeedsTheTargetsConsent(t *testing.T) {
	w := new(world).pair("ab", "b.m")
	if _, _, err := w.at('m').Revoke(key('m'), id('a'), nil); api.CodeOf(err) != api.Forbidden {
		t.Errorf("a member without control revoked: %v", err)
	}
	for _, by := range "mb" { // its own word, then b's consent without b's signature
		forged := Revocation{Machine: id('a'), By: id(by), Consent: Consent(key('a'), id('b'))}
		forged.Signature = Sign(key('m'), "revoke", forged.message())
		w.say('m', Statement{Revocation: &forged})
	}
	w.wantMembers(t, "ab", "abm")
}

func TestIntroductionNeedsControlAndCountsOnce(t *testing.T) {
	w := new(world).pair("ab", "a.m", "bn")
	w.say('m', Statement{Introduction: &Introduction{On: ids("a"), To: ids("mn")}})
	if roll := w.at('a'); roll.Controls(id('m'), id('a')) || roll.Controls(id('n'), id('a')) {
		t.Fatal("a member without control gave control")
	}
	w.say('a', NewGrant(key('a'), id('m'), true, id('a')))
	if w.at('a').Controls(id('n'), id('a')) {
		t.Fatal("a refused introduction came to life")
	}
	w.say('b', Statement{Introduction: &Introduction{On: ids("a"), To: ids("n")}})
	if !w.at('a').Controls(id('n'), id('a')) {
		t.Fatal("an introduction was ignored")
	}
	w.say('a', NewGrant(key('a'), id('n'), false, id('a')))
	if w.at('a').Controls(id('n'), id('a')) {
		t.Fatal("an old introduction undid a disallow")
	}
}

func TestAnotherMachinesNumbersCannotOutrankADisallow(t *testing.T) {
	w := new(world).pair("am")
	w.say('a', Statement{Seq: math.MaxUint64, Relay: &Relay{Relay: transport.Relay{ID: "relay"}}})
	w.say('a', NewGrant(key('a'), id('m'), false, id('a')))
	if w.at('a').Controls(id('m'), id('a')) {
		t.Fatal("the disallow lost")
	}
}

func TestHistoryStopsAtAPairingWithoutIt(t *testing.T) {
	w := new(world).pair("ab", "b|w", "wx")
	w.say('w', Statement{Admission: &Admission{Machine: id('a')}}) // its own word opens nothing
	for pair, want := range map[string]bool{"ab": true, "wx": true, "aw": false, "bx": false} {
		if w.at('b').SharesHistory(id(rune(pair[0])), id(rune(pair[1]))) != want {
			t.Errorf("%s: want %v", pair, want)
		}
	}
	w.revoke(t, 'b', 'w', "x")
	if w.at('a').SharesHistory(id('a'), id('x')) {
		t.Error("keeping a machine gave it the history")
	}
}

func TestOrderOfArrivalDoesNotMatter(t *testing.T) {
	w := new(world).pair("ab", "bc", "c.d", "de")
	w.say('c', NewGrant(key('c'), id('b'), false, id('c')), Statement{Name: &Name{Name: "e"}})
	w.revoke(t, 'a', 'b', "c")
	describe := func(roll *Roll) string { return fmt.Sprint(roll.names, roll.grants, roll.Former()) }
	want := describe(w.at('d'))
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		random.Shuffle(len(w.said), func(i, j int) { w.said[i], w.said[j] = w.said[j], w.said[i] })
		if got := describe(w.at('d')); got != want {
			t.Fatalf("have %s\nwant %s", got, want)
		}
	}
}

func FuzzStatements(f *testing.F) {
	honest := new(world).pair("ab", "a.m").said
	seed, _ := json.Marshal(append(slices.Clone(honest),
		Statement{Name: &Name{Name: "a"}}, Statement{Introduction: &Introduction{On: ids("a"), To: ids("m")}},
		Statement{Revocation: &Revocation{Machine: id('b'), By: id('m')}}))
	f.Add(seed)
	f.Fuzz(func(t *testing.T, raw []byte) {
		var claims []Statement
		if json.Unmarshal(raw, &claims) != nil {
			return
		}
		w := &world{slices.Clone(honest)}
		for i, s := range claims {
			s.Author, s.Key = id('m'), fmt.Sprint("m", i)
			w.said = append(w.said, s)
		}
		roll := w.at('a')
		if !roll.Controls(id('b'), id('a')) || len(roll.Members()) > api.MaxMachines {
			t.Fatal("a member without control changed the pool")
		}
		for _, member := range roll.Members() {
			if roll.Controls(member, id('a')) && !slices.Contains(ids("ab"), member) {
				t.Fatalf("%s gained control", member)
			}
			if found, err := roll.Resolve(roll.Name(member)); found != member || notInName.MatchString(roll.Name(member)) {
				t.Fatalf("%q leads to %q: %v", roll.Name(member), found, err)
			}
		}
	})
}
