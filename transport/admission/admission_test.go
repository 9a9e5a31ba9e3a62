package admission

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode"

	"github.com/libp2p/go-libp2p/core/test"
)

func sampleInvite(t testing.TB) Invite {
	return Invite{Relay{test.RandPeerIDFatal(t), []string{"/ip4/203.0.113.7/tcp/4767", "/dns/relay.example.com/tcp/443/wss"}}, NewToken()}
}

func TestInviteSurvivesBeingPasted(t *testing.T) {
	want := sampleInvite(t)
	line := want.String()
	for _, pasted := range []string{line, "\ufeff" + line + "\r\n", " '" + line + "' ", line[:70] + "\n  " + line[70:]} {
		if got, err := ParseInvite(pasted); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("ParseInvite(%q) = %v, %v", pasted, got, err)
		}
	}
}

func TestBadInvitesSayWhatIsWrong(t *testing.T) {
	hostile := sampleInvite(t)
	hostile.Addrs = []string{"/dns/\x1b[2J/tcp/1"}
	for text, want := range map[string]string{
		"":                            "not a relay invite",
		sampleInvite(t).String()[:90]: "copy the whole line",
		"hesper-relay-2:e30":          "newer",
		hostile.String():              `"/dns/\x1b[2J/tcp/1" is not a TCP or WebSocket address`,
	} {
		if _, err := ParseInvite(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseInvite(%q): %v, want %q", text, err, want)
		}
	}
}

func TestOversizedMessageIsRefused(t *testing.T) {
	if _, err := Read[Request](strings.NewReader(strings.Repeat(" ", maxMessage) + "{}")); err == nil {
		t.Fatal("accepted")
	}
}

func FuzzInvite(f *testing.F) {
	f.Add(sampleInvite(f).String())
	f.Fuzz(func(t *testing.T, text string) {
		invite, err := ParseInvite(text)
		if err != nil {
			return
		}
		again, err := ParseInvite(invite.String())
		if err != nil || !reflect.DeepEqual(again, invite) || len(invite.Circuit()) != len(invite.Addrs) {
			t.Fatalf("%+v became %+v: %v", invite, again, err)
		}
	})
}

func FuzzMessages(f *testing.F) {
	f.Add([]byte(`{"op":"vouch","members":["` + test.RandPeerIDFatal(f).String() + `"]}`))
	f.Add([]byte(`{"refusal":{"code":"\u001b[2J"}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if request, err := Read[Request](bytes.NewReader(data)); err == nil {
			if _, err := json.Marshal(request); err != nil {
				t.Fatal(err)
			}
		}
		reply, err := Read[Reply](bytes.NewReader(data))
		if err == nil && reply.Refusal != nil && strings.ContainsFunc(reply.Refusal.Error(), unicode.IsControl) {
			t.Fatalf("a relay's text reaches the terminal: %q", reply.Refusal)
		}
	})
}
