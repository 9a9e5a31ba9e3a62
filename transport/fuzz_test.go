package transport

import (
	"bytes"
	"crypto/ed25519"
	"io"
	"strings"
	"testing"

	"hesper/transport/frame"
)

var someID = IDOf(make(ed25519.PublicKey, ed25519.PublicKeySize))

func frames(messages ...any) []byte {
	var b bytes.Buffer
	for _, m := range messages {
		_ = frame.Write(&b, m)
	}
	return b.Bytes()
}

func scripted(input []byte) io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(input), io.Discard}
}

func checkPrintable(t *testing.T, text string) {
	t.Helper()
	if strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		t.Fatalf("%q is not safe to print", text)
	}
}

func FuzzPairingRounds(f *testing.F) {
	ours, nonce := wire{Current: 1, Oldest: 1}, make([]byte, nonceSize)
	f.Add(frames(pairMessage{wire: ours, Nonce: nonce, Commitment: commitTo(nonce)}, verdict{Yes: true}))
	f.Fuzz(func(t *testing.T, input []byte) {
		caller, opener := &Pairing{Peer: someID}, &Pairing{Peer: someID}
		var first pairMessage
		_ = frame.Read(bytes.NewReader(input), &first)
		for p, err := range map[*Pairing]error{
			caller: caller.callerRounds(scripted(input), "self", ours, nil),
			opener: opener.openerRounds(scripted(input), "self", ours, first, nil),
		} {
			if (err == nil) != (len(p.Code) == 6) {
				t.Fatalf("code %q with %v", p.Code, err)
			} else if err != nil {
				checkPrintable(t, err.Error())
			}
		}
		if opener.Code != "" && !bytes.Equal(commitTo(first.Nonce), first.Commitment) {
			t.Fatal("a code without a kept commitment")
		}
	})
}

func FuzzHello(f *testing.F) {
	f.Add(frames(hello{wire: wire{Current: 9, Oldest: 9, Version: "9"}, Refusal: refusedTwin}))
	f.Fuzz(func(t *testing.T, input []byte) {
		var theirs hello
		if frame.Read(bytes.NewReader(input), &theirs) != nil {
			return
		}
		checkPrintable(t, theirs.Refusal.problem())
		if err := (wire{Current: 1, Oldest: 1}).check(theirs.wire); err != nil {
			checkPrintable(t, err.Error())
		}
	})
}

func FuzzInvite(f *testing.F) {
	f.Add(Invite{ID: someID, Addrs: []string{"/ip4/10.0.0.1/tcp/7420"}}.String())
	f.Fuzz(func(t *testing.T, text string) {
		invite, err := ParseInvite(text)
		if err != nil {
			return
		}
		if idOfPeer(must(invite.ID.Peer())) != invite.ID {
			t.Fatalf("%q is not canonical", invite.ID)
		}
		checkPrintable(t, describeAddrs(parseAddrs(append(invite.Addrs, invite.At("host")...))))
	})
}

func FuzzAnnouncement(f *testing.F) {
	f.Add("id=" + string(someID) + "\nopen=mini\naddr=/ip4/10.0.0.1/tcp/7420\naddr=/dns/a/tcp/1/ws")
	f.Fuzz(func(t *testing.T, text string) {
		n := parseAnnouncement(strings.Split(text, "\n"))
		checkPrintable(t, n.Name+describeAddrs(parseAddrs(n.Invite.Addrs)))
		if len(n.Invite.Addrs) > maxAddrs {
			t.Fatalf("%d addresses", len(n.Invite.Addrs))
		}
	})
}
