package crdt

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"slices"
	"testing"
)

// script is a peer that sends fixed bytes and ignores what it is sent.
type script struct{ io.Reader }

func (script) Write(p []byte) (int, error) { return len(p), nil }
func (script) Close() error                { return nil }

func (m *machine) hear(stream []byte) error {
	return m.Sync(context.Background(), AuthorOf(make([]byte, 32)), script{bytes.NewReader(stream)})
}

// resign returns c with its raw bytes edited, and checksum and signature made right.
func resign(t *testing.T, signer string, b batch, edit func(raw []byte)) batch {
	raw := slices.Clone(b.changes[0].raw)
	edit(raw)
	sum := sha256.Sum256(raw[8:])
	copy(raw[4:8], sum[:])
	c, err := signChange(keyOf(signer), b.doc, b.epoch, raw)
	must(t, err)
	return batch{b.doc, b.epoch, []*change{c}}
}

func TestForgeriesNeverReachAutomerge(t *testing.T) {
	a, b, victim := newMachine(t, "a"), newMachine(t, "b"), newMachine(t, "victim")
	doc := Owned(a.self, "agents")
	must(t, a.Set(doc, "key", "value"))
	must(t, b.Set(Owned(b.self, "agents"), "key", "forged"))
	genuine := a.export(t, doc)
	// Noting a change for Automerge now fails with another error than ErrRefused.
	must(t, victim.quarantine.file.Close())

	byOther, err := signChange(b.key, doc, genuine.epoch, b.export(t, Owned(b.self, "agents")).changes[0].raw)
	must(t, err)
	later := genuine.epoch
	later.number++
	forgeries := map[string]batch{
		"another author":   {doc, genuine.epoch, []*change{byOther}},
		"another document": {Owned(a.self, "history"), genuine.epoch, genuine.changes},
		"another epoch":    {doc, later, genuine.changes},
		"a shared epoch":   {Shared("agents"), genuine.epoch, genuine.changes},
	}
	for name, forged := range forgeries {
		if err := victim.hear(appendBatch(nil, forged, 0)); !errors.Is(err, ErrRefused) {
			t.Errorf("%s: %v", name, err)
		}
	}
	for i := range genuine.changes[0].signed {
		signed := slices.Clone(genuine.changes[0].signed)
		signed[i] ^= 0x10
		if err := victim.hear(appendBatch(nil, batch{doc, genuine.epoch, []*change{{signed: signed}}}, 0)); !errors.Is(err, ErrRefused) {
			t.Errorf("byte %d damaged: %v", i, err)
		}
	}
	if err := victim.hear([]byte{0xff, 0xff, 0xff, 0xff}); !errors.Is(err, ErrTooLarge) {
		t.Errorf("huge frame: %v", err)
	}
	if err := victim.hear(appendBatch(nil, genuine, 0)); !errors.Is(err, os.ErrClosed) {
		t.Errorf("the genuine change should get as far as Automerge: %v", err)
	}
	victim.quarantine.file, err = os.Open(os.DevNull)
	must(t, err)
}

func TestChangeIsQuarantinedAfterTwoCrashes(t *testing.T) {
	a := newMachine(t, "a")
	doc := Owned(a.self, "agents")
	must(t, a.Set(doc, "k", 1))
	fatal := a.export(t, doc)
	for crashes, want := range []map[string]string{1: {"k": "1"}, 2: {}} {
		if want == nil {
			continue
		}
		b := newMachine(t, "b")
		for range crashes {
			// What the file holds while Automerge runs is what an abort leaves.
			var left []byte
			must(t, b.quarantine.watch(fatal.changes[0].hash, func() (err error) {
				left, err = os.ReadFile(b.path + "-applying")
				return err
			}))
			must(t, b.Close())
			must(t, os.WriteFile(b.path+"-applying", left, 0o600))
			b.open(t)
		}
		must(t, b.hear(appendBatch(nil, fatal, 0)))
		b.expect(t, doc, want)
		if crashes == maxStrikes {
			must(t, a.Compact(doc))
			connect(a, b)
			agree(t, doc, a, b)
		}
	}
}

func TestSignedNonsenseCostsOnlyItself(t *testing.T) {
	a, b, c := newMachine(t, "a"), newMachine(t, "b"), newMachine(t, "c")
	doc := Shared("projects")
	must(t, a.Set(doc, "key", 1))
	must(t, b.Set(doc, "good", 1))
	mixed := resign(t, "a", a.export(t, doc), func(raw []byte) { raw[bytes.Index(raw, []byte(`["key"]`))] = '{' })
	mixed.changes = append(b.export(t, doc).changes, mixed.changes...)
	answer := appendBatch(nil, mixed, flagAnswer)
	must(t, c.hear(append(answer, answer...)))
	c.expect(t, doc, map[string]string{"good": "1"})
}

func FuzzStream(f *testing.F) {
	a, victim := newMachine(f, "a"), newMachine(f, "victim")
	doc := Owned(a.self, "agents")
	must(f, a.Set(doc, "key", "value"))
	f.Add(appendBatch(nil, a.export(f, doc), flagAnswer))
	f.Add(appendLink(appendDigest(nil, new(digest)), a.self, true))
	f.Add(appendPlace(appendPlace(nil, frameHave, doc, a.position(doc)), frameWant, doc, a.position(doc)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		if err := victim.hear(stream); err != nil && !errors.Is(err, ErrRefused) && !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatal(err)
		}
		for _, got := range victim.Docs("") {
			if got != doc {
				t.Fatalf("made up %s", got)
			}
			victim.expect(t, doc, map[string]string{"key": `"value"`})
		}
	})
}

func FuzzChange(f *testing.F) {
	a := newMachine(f, "a")
	must(f, a.Set(Shared("s"), "key", 1))
	must(f, a.Set(Shared("s"), "key", 2))
	f.Add(a.export(f, Shared("s")).changes[1].signed)
	f.Fuzz(func(t *testing.T, signed []byte) {
		if len(signed) > signedHeader+8 { // get past the checksum
			signed = slices.Clone(signed)
			sum := sha256.Sum256(signed[signedHeader+8:])
			copy(signed[signedHeader+4:], sum[:4])
		}
		c, err := parseChange(signed)
		if err != nil {
			return
		}
		if _, _ = c.keys(); len(c.deps)*sha256.Size+len(c.message) > len(signed) {
			t.Fatal("parsed more than was sent")
		}
	})
}
