package pool

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"go.uber.org/goleak"

	"hesper/crdt"
	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/pool/trust"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("gopkg.in/natefinch/lumberjack%2ev2.(*Logger).millRun"))
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// machine is a pool on loopback.
type machine struct {
	*Pool
	stop func()
}

func start(t *testing.T, name string) *machine { return startIn(t, name, t.TempDir()) }

func startIn(t *testing.T, name, dir string) *machine {
	key, router := must(LoadKey(dir)), &api.Router{}
	docs := must(crdt.Open(filepath.Join(dir, "documents.db"), key, crdt.Options{Log: slog.Default()}))
	p := must(Open(Config{
		Dir: dir, Key: key, Docs: docs, Router: router, Name: name, Listen: []string{"/ip4/127.0.0.1/tcp/0"}, NoMDNS: true,
		Settings: func() Settings { return Settings{MaxTransferMB: 8} },
	}))
	router.Machines = p
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = p.Run(ctx) })
	m := &machine{p, sync.OnceFunc(func() {
		cancel()
		running.Wait()
		check(errors.Join(p.Close(), docs.Close()))
	})}
	t.Cleanup(m.stop)
	return m
}

func pairUp(t *testing.T, opener, caller *machine, params api.Pair) {
	var sides sync.WaitGroup
	var run func(*machine, api.Pair)
	run = func(m *machine, params api.Pair) {
		check(m.pair(t.Context(), params, func(step api.PairStep) (err error) {
			if step.Invite != "" {
				sides.Go(func() { run(caller, api.Pair{With: step.Invite}) })
			} else if step.PairQuestion != nil {
				_, err = m.pairing.confirm(t.Context(), api.PairAnswer{Attempt: step.Attempt, Yes: true})
			}
			return err
		}))
	}
	run(opener, params)
	sides.Wait()
	check(errors.Join(opener.WaitOnline(t.Context(), caller.self), caller.WaitOnline(t.Context(), opener.self)))
}

func paired(t *testing.T) (a, b *machine) {
	a, b = start(t, "a"), start(t, "b")
	pairUp(t, a, b, api.Pair{})
	return a, b
}

func TestStreamsEndWithTheirRight(t *testing.T) {
	a, b := paired(t)
	echo := func(_ context.Context, s *Stream) { _, _ = io.Copy(s, s) }
	b.Handle("/hesper/control/1", api.RightControl, echo)
	b.Handle("/hesper/member/1", api.RightMember, echo)
	open := func(protocol string) *Stream { return must(a.Open(t.Context(), b.self, protocol)) }
	ping := func(s *Stream) error {
		_, _ = s.Write([]byte("x"))
		_, err := io.ReadFull(s, make([]byte, 1))
		return err
	}
	control, member := open("/hesper/control/1"), open("/hesper/member/1")
	check(errors.Join(ping(control), ping(member)))
	if err := ping(open("/hesper/future/1")); !strings.Contains(err.Error(), "b runs Hesper "+api.Version) {
		t.Errorf("an unknown protocol gives %v", err)
	}

	must(b.setControl(t.Context(), api.SetControl{Who: "a"}))
	if _, err := control.Read(make([]byte, 1)); err == nil {
		t.Error("a stream outlived its right")
	}
	if err := api.AsError(ping(open("/hesper/control/1"))); err.Code != api.Forbidden || !strings.Contains(err.Hint, "machines allow a") {
		t.Errorf("a new stream gives %+v", err)
	}
	check(ping(member))
	must(b.revoke(t.Context(), api.RevokeMachine{Name: "a"}))
	if _, err := member.Read(make([]byte, 1)); err == nil {
		t.Error("a stream outlived the revocation")
	}
}

func TestRunningCallEndsWithItsRight(t *testing.T) {
	a, b := paired(t)
	running := make(chan struct{})
	api.ProfilesList.Handle(a.cfg.Router, nil)
	api.ProfilesList.Handle(b.cfg.Router, func(ctx context.Context, _ api.On) ([]api.Profile, error) {
		close(running)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	withdrawn := make(chan error, 1)
	go func() {
		<-running
		_, err := b.setControl(t.Context(), api.SetControl{Who: "a"})
		withdrawn <- err
	}()
	if _, err := api.ProfilesList.Call(t.Context(), a.cfg.Router, api.At(b.self)); api.CodeOf(err) != api.Forbidden {
		t.Fatal(err)
	}
	check(<-withdrawn)
}

func writeRandom(t *testing.T, size int) (path string, data []byte) {
	path, data = filepath.Join(t.TempDir(), "file"), make([]byte, size)
	_, _ = rand.Read(data)
	check(os.WriteFile(path, data, 0o600))
	return path, data
}

func TestFilesGoBothWaysAndOnlyToWhomTheyAreMeant(t *testing.T) {
	a, b := paired(t)
	path, data := writeRandom(t, 1<<20)
	for _, other := range []*machine{a, b} {
		sent := must(other.Take(a.self, must(a.Send(t.Context(), other.self, path, nil))))
		offered := must(other.Offer(a.self, path))
		fetched := must(a.Fetch(t.Context(), other.self, offered, nil))
		if !bytes.Equal(must(os.ReadFile(sent)), data) || !bytes.Equal(must(os.ReadFile(fetched)), data) {
			t.Error("a file changed on the way")
		}
	}
	if _, err := a.Fetch(t.Context(), b.self, must(b.Offer("", path)), nil); api.CodeOf(err) != api.NotFound {
		t.Errorf("fetching another's offer gives %v", err)
	}
	large, _ := writeRandom(t, 8<<20+1)
	if _, err := a.Send(t.Context(), b.self, large, nil); api.CodeOf(err) != api.TooLarge {
		t.Errorf("an oversized file gives %v", err)
	}
	must(b.setControl(t.Context(), api.SetControl{Who: "a"}))
	if _, err := a.Send(t.Context(), b.self, path, nil); api.CodeOf(err) != api.Forbidden {
		t.Errorf("sending without control gives %v", err)
	}
}

func TestTransferRidesOutARestart(t *testing.T) {
	a, b := paired(t)
	path, data := writeRandom(t, 4<<20)
	restart := sync.OnceFunc(func() {
		b.stop()
		b = startIn(t, "b", b.cfg.Dir)
	})
	blob := must(a.Send(t.Context(), b.self, path, func(int64, int64) { restart() }))
	if !bytes.Equal(must(os.ReadFile(must(b.Take(a.self, blob)))), data) {
		t.Error("the file changed on the way")
	}
}

func TestStatementsAreForGood(t *testing.T) {
	a, b := paired(t)
	ours := StatementsOf[int](a.Pool, "claim")
	check(errors.Join(ours.Make("x", 1), ours.Make("x", 1)))
	if err := ours.Make("x", 2); api.CodeOf(err) != api.Exists {
		t.Errorf("changing a statement gives %v", err)
	}
	has := func(n int) func() bool {
		return func() bool { return len(StatementsOf[int](b.Pool, "claim").List("")) == n }
	}
	nodetest.Await(t, "the statement", has(1))
	check(a.cfg.Docs.Update(a.ledger.doc(), map[string]any{"claim/x": 2, "claim/y": 3}))
	nodetest.Await(t, "the next statement", has(2))
	must(b.revoke(t.Context(), api.RevokeMachine{Name: "a"}))
	b.stop()
	b = startIn(t, "b", b.cfg.Dir)
	if got := StatementsOf[int](b.Pool, "claim").List("x"); len(got) != 1 || got[0] != (Statement[int]{a.self, "x", 1}) {
		t.Errorf("have %+v", got)
	}
	if signature := a.Sign("release", nil); !Verify(a.self, "release", nil, signature) || Verify(a.self, "standby", nil, signature) {
		t.Error("a signature is not bound to its purpose")
	}
}

func TestPairingWithoutHistoryHoldsItBackOnEveryPath(t *testing.T) {
	a, b := paired(t)
	work := start(t, "work")
	pairUp(t, a, work, api.Pair{NoHistory: true, OnlyHere: true})
	history, agents := crdt.Owned(b.cfg.Docs.Self(), "history/2027-01"), crdt.Owned(b.cfg.Docs.Self(), "agents")
	arrives := func(doc crdt.Doc, at *machine) {
		check(b.cfg.Docs.Set(doc, "k", rand.Text()))
		nodetest.Await(t, doc.Name, func() bool { return at.cfg.Docs.Version(doc) == b.cfg.Docs.Version(doc) })
	}
	check(work.WaitOnline(t.Context(), a.self))
	arrives(history, a)
	arrives(agents, work)
	if work.cfg.Docs.Version(history) != 0 {
		t.Error("history was copied")
	}
	if !a.Controls(work.self, a.self) || b.Controls(work.self, b.self) {
		t.Error("--only-here did not keep control to one machine")
	}
}

func TestDamagedKeyIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	check(os.WriteFile(filepath.Join(dir, keyFile), []byte("torn"), 0o600))
	if _, err := LoadKey(dir); err == nil || string(must(os.ReadFile(filepath.Join(dir, keyFile)))) != "torn" {
		t.Fatal(err)
	}
}

func TestBattery(t *testing.T) {
	supplies := fstest.MapFS{}
	for name, text := range map[string]string{
		"AC/type": "Mains", "BAT0/type": "Battery", "BAT0/capacity": "18", "BAT0/status": "Discharging",
		"mouse/type": "Battery", "mouse/capacity": "90", "mouse/scope": "Device",
	} {
		supplies[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	want := api.Battery{Percent: 18, OnBattery: true}
	mac := pmsetBattery("Now drawing from 'Battery Power'\n -InternalBattery-0 (id=4653155)\t18%; discharging; 1:02 remaining present: true\n")
	if *sysfsBattery(supplies) != want || *mac != want {
		t.Errorf("have %+v and %+v", sysfsBattery(supplies), mac)
	}
	if sysfsBattery(fstest.MapFS{}) != nil || pmsetBattery("Now drawing from 'AC Power'\n") != nil {
		t.Error("a desktop has a battery")
	}
}

func FuzzOffer(f *testing.F) {
	self, other := trust.IDOf(must(LoadKey(f.TempDir()))), api.MachineID(strings.Repeat("a", 52))
	roll := trust.NewRoll(self, []trust.Statement{{Author: self, Name: &trust.Name{Name: "mini"}}})
	f.Add(must(json.Marshal(offer{Members: map[api.MachineID]string{other: "mini", self: "x"}, Controls: []api.MachineID{other}})))
	f.Fuzz(func(t *testing.T, raw []byte) {
		got, err := negotiate(roll, self, other, newOffer(roll, self, api.Pair{}), raw)
		if err != nil {
			return
		}
		q := got.question
		if len(q.Theirs) != len(got.theirs) || len(q.Joining) != len(got.joining) || strings.EqualFold(q.Machine, "mini") || api.Line(q.Machine, 60) != q.Machine {
			t.Fatalf("%+v does not show %+v", q, got)
		}
		if _, err := got.readWelcome(raw); err == nil {
			t.Fatal("a welcome without consent was accepted")
		}
	})
}
