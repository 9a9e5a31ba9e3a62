package move

import (
	"archive/zip"
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"hesper/node/api"
	"hesper/node/workspace"
	"hesper/node/workspace/gittest"
)

// rekeyed is a machine "new" whose key was "old".
type rekeyed struct{ identity }

func (rekeyed) Self() api.MachineID       { return "new" }
func (rekeyed) Was(id api.MachineID) bool { return id == "old" }

func TestAMachineKeepsItsAgentsUnderANewKey(t *testing.T) {
	known := &claims{pool: rekeyed{}}
	if top := known.top("id", travel{Birth: "old", Tenure: tenure{Owner: "old"}}); top.Owner != "new" {
		t.Errorf("the owner is %s", top.Owner)
	}
}

func TestTheHighestSignedOverClaimOwns(t *testing.T) {
	toB := claim{From: "a", To: "b"}
	toC := claim{After: rank{Moves: 1}, From: "b", To: "c"}
	for name, c := range map[string]struct {
		claims []claim
		want   api.MachineID
	}{
		"a chain":                  {[]claim{toC, toB}, "c"},
		"a gap":                    {[]claim{toC}, "a"},
		"a takeover beats moves":   {[]claim{toB, toC, {From: "a", To: "s", Takeover: true}}, "s"},
		"an owner that has let go": {[]claim{toB, {After: rank{Moves: 1}, From: "a", To: "x"}}, "b"},
		"a stranger's own chain":   {[]claim{{From: "x", To: "a"}, {From: "x", To: "x", Takeover: true}}, "a"},
	} {
		if got := highest("a", c.claims).Owner; got != c.want {
			t.Errorf("%s: the roster says %s, want %s", name, got, c.want)
		}
		known := &claims{pool: rekeyed{}, byAgent: map[api.AgentID][]claim{"id": c.claims}}
		if got := known.top("id", travel{Birth: "a", Tenure: tenure{Owner: "a"}}).Owner; got != c.want {
			t.Errorf("%s: the host says %s, want %s", name, got, c.want)
		}
	}
}

func sendMirror(t *testing.T, from, to mirror) (sent int) {
	t.Helper()
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	outlines, _ := to.outlines()
	kept, err := from.pack(archive, outlines)
	if err != nil || archive.Close() != nil {
		t.Fatal(err)
	}
	received, _ := zip.NewReader(bytes.NewReader(buffer.Bytes()), int64(buffer.Len()))
	next := mirror(t.TempDir())
	if err := to.unpack(received, kept, next, 1<<30); err != nil || to.replace(next) != nil {
		t.Fatal(err)
	}
	if got, want := gittest.Files(t, string(to)), gittest.Files(t, string(from)); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
	return buffer.Len()
}

func TestMirrorsSendOnlyWhatFollowsTheSharedStart(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	from, to := mirror(t.TempDir()), mirror(t.TempDir())
	var content []byte
	for _, step := range []struct{ keep, add, most int }{
		{0, 300_000, 301_000}, {300_000, 100, 500}, {300_100, 0, 100}, {200_000, 50, 17_000}, {1000, 0, 1500}, {0, 0, 100},
	} {
		content = append(content[:step.keep], make([]byte, step.add)...)
		_, _ = random.Read(content[step.keep:])
		if err := os.WriteFile(filepath.Join(string(from), "a.jsonl"), content, 0o600); err != nil {
			t.Fatal(err)
		}
		if sent := sendMirror(t, from, to); sent > step.most {
			t.Errorf("%+v took %d bytes", step, sent)
		}
	}
	if err := to.unpack(new(zip.Reader), map[string]int64{"../out": 0}, mirror(t.TempDir()), 1); err == nil {
		t.Error("a path left its folder")
	}
}

func TestAnAttachmentIsSentOnceAndNeverHashed(t *testing.T) {
	from, to := mirror(t.TempDir()), mirror(t.TempDir())
	gittest.Sh(t, string(from), "umask 077; mkdir -p attachments/abcdef; head -c 100000 /dev/urandom >attachments/abcdef/a.png; : >attachments/abcdef/empty")
	if first, second := sendMirror(t, from, to), sendMirror(t, from, to); first < 100_000 || second > 100 {
		t.Errorf("sent %d bytes, then %d", first, second)
	}
	if outlines, err := to.outlines(); err != nil || len(outlines) != 2 || len(outlines["attachments/abcdef/a.png"].Hashes) > 0 {
		t.Errorf("%v, %v", outlines, err)
	}
}

func TestAClosingAgentSharesNoCheckpointThatBeganBeforeIt(t *testing.T) {
	var c closings
	type joined struct {
		shared *sharedCheckpoint
		first  bool
	}
	synctest.Test(t, func(t *testing.T) {
		early, _, unlock := c.join("dir")
		late := make(chan joined)
		for range 2 {
			go func() {
				shared, first, unlock := c.join("dir")
				unlock()
				late <- joined{shared, first}
			}()
		}
		synctest.Wait()
		unlock()
		if a, b := <-late, <-late; a.shared == early || a.shared != b.shared || a.first == b.first || len(c.next) > 0 {
			t.Errorf("after %p came %+v and %+v, leaving %v", early, a, b, c.next)
		}
	})
}

func TestChoose(t *testing.T) {
	machine := func(name string, freeGB uint64, load float64, battery *api.Battery, clis ...api.Kind) api.Machine {
		return api.Machine{Name: name, ID: api.MachineID(name), Presence: &api.Presence{CPUs: 8, Load: load, FreeMemory: freeGB << 30, Battery: battery, CLIs: clis}}
	}
	modest := machine("modest", 4, 2, nil, api.Claude)
	for _, c := range []struct {
		rival api.Machine
		want  string
	}{
		{machine("roomy", 16, 2, nil, api.Claude), "chose roomy (16.0 GB free, load 2.0 on 8 cores, on mains) over modest"},
		{machine("busy", 6, 12, nil, api.Claude), "chose modest"},
		{machine("full", 0, 0, nil, api.Claude), "chose modest"},
		{machine("unplugged", 64, 0, &api.Battery{Percent: 80, OnBattery: true}, api.Claude), "over unplugged (64.0 GB free, load 0.0 on 8 cores, on battery at 80%)"},
		{machine("bare", 64, 0, nil, api.Codex), "on mains); bare lacks claude"},
		{api.Machine{Name: "off"}, "on mains); off is unreachable"},
	} {
		if _, why, err := choose([]api.Machine{c.rival, modest}, needs{kind: api.Claude}); !strings.Contains(why, c.want) {
			t.Errorf("got %q, %v; want %q", why, err, c.want)
		}
	}
	if _, _, err := choose([]api.Machine{modest}, needs{kind: api.Codex}); api.CodeOf(err) != api.Unavailable {
		t.Errorf("with no fit machine: %v", err)
	}
}

func TestPruningSparesTheOnlyCopy(t *testing.T) {
	dir := t.TempDir()
	gittest.Sh(t, dir, "git init -q; git commit -qm first --allow-empty")
	repo, err := workspace.Find(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	var entries []entry
	take := func(label, reason string, days int, script string) {
		gittest.Sh(t, dir, script)
		taken, err := repo.Checkpoint(t.Context(), label, workspace.Options{})
		if err != nil {
			t.Fatal(err)
		}
		id, _, _ := strings.Cut(label, "/")
		entries = slices.Insert(entries, 0, entry{Agent: api.AgentID(id), Label: label, Commit: taken.ID, Repo: repo, Reason: reason, Taken: now.AddDate(0, 0, -days)})
	}
	take("open/baseline", atStart, 30, "")
	take("open/1", atTurnEnd, 20, "echo 1 >a")
	take("open/2", atTurnEnd, 15, "echo 2 >a")
	take("merged/1", atClose, 15, "echo 3 >a")
	take("lost/1", atTurnEnd, 16, "git add a; git commit -qm merged; echo 4 >a")
	take("lost/2", atClose, 15, "echo 5 >a")
	take("moved/1", forMove, 15, "")
	take("recent/1", atTurnEnd, 13, "git checkout -q a")
	var got []string
	for _, e := range expired(t.Context(), entries, now.Add(-keptFor), func(id api.AgentID) bool { return id == "open" })[repo] {
		got = append(got, e.Label)
	}
	if want := []string{"moved/1", "lost/1", "merged/1", "open/1"}; !slices.Equal(got, want) {
		t.Errorf("expired %v, want %v", got, want)
	}
}

func TestBranchBesideSaysNoNameTwice(t *testing.T) {
	for _, c := range []struct{ wanted, agent, want string }{
		{"main", "Fix login", "main-fix-login"},
		{"traveller", "traveller-fork", "traveller-fork"},
		{"ann/traveller", "traveller-fork", "ann/traveller-fork"},
		{"traveller", "traveller", "traveller-moved"},
		{"main", "maintenance", "main-maintenance"},
		{"main", "!!", "main-moved"},
	} {
		if got := branchBeside(c.wanted, c.agent); got != c.want {
			t.Errorf("%q beside %q is %q, want %q", c.agent, c.wanted, got, c.want)
		}
	}
}
