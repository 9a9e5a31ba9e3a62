// Package admission is the protocol by which a relay learns whom to serve, and
// its client.
//
// One machine redeems an invite from the relay's operator ([Join]). From then
// on every member tells the relay who else is in its pool ([Vouch]), so later
// machines need no invite and no shared secret exists that could leak. A
// machine that is about to pair gets in on a member's one-use pass ([NewPass],
// [UsePass]), which lets it reach that member and nobody else.
//
// A stream carries one JSON request and one JSON reply, each ended by closing
// the stream for writing. Noise has already proved both peers' identities.
package admission

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"

	"github.com/libp2p/go-libp2p/core/peer"
)

// Protocol is the libp2p protocol id.
const Protocol = "/hesper/admission/1"

// maxMessage leaves room for a pool that has revoked thousands of machines.
const maxMessage = 256 << 10

// Token is the secret of an invite or a pass.
type Token string

// NewToken returns 128 random bits as text.
func NewToken() Token { return Token(rand.Text()) }

// Op says what a request asks for.
type Op string

// The requests, named after the functions that send them.
const (
	OpJoin    Op = "join"
	OpVouch   Op = "vouch"
	OpNewPass Op = "new-pass"
	OpUsePass Op = "use-pass"
)

// Request is what a machine sends.
type Request struct {
	Op      Op        `json:"op"`
	Token   Token     `json:"token,omitempty"`
	Members []peer.ID `json:"members,omitempty"`
	Revoked []peer.ID `json:"revoked,omitempty"`
}

// Reply is what the relay answers.
type Reply struct {
	Refusal *Refusal `json:"refusal,omitempty"`
	Token   Token    `json:"token,omitempty"`
}

// Read decodes the one message that r holds.
func Read[M Request | Reply](r io.Reader) (message M, err error) {
	data, err := io.ReadAll(io.LimitReader(r, maxMessage+1))
	if err != nil {
		return message, err
	}
	if len(data) > maxMessage {
		return message, fmt.Errorf("admission message over %d bytes", maxMessage)
	}
	err = json.Unmarshal(data, &message)
	return message, err
}

// Refusal is a relay's "no". Only its code travels, so a relay cannot put text
// on anyone's terminal.
type Refusal struct {
	Code string `json:"code"`
}

// The refusals. Compare with errors.Is.
var (
	ErrNotAdmitted = &Refusal{"not-admitted"}
	ErrRevoked     = &Refusal{"revoked"}
	ErrBadInvite   = &Refusal{"bad-invite"}
	ErrBadPass     = &Refusal{"bad-pass"}
	ErrFull        = &Refusal{"full"}
	ErrUnsupported = &Refusal{"unsupported"}
	ErrStorage     = &Refusal{"storage"}
)

var explanations = map[Refusal]string{
	*ErrNotAdmitted: "the relay has not admitted this machine yet; it will when another machine of the pool connects to it",
	*ErrRevoked:     "this machine was revoked at the relay; it needs a new invite from `hesper-relay invite`",
	*ErrBadInvite:   "the relay invite has expired or was already used; make a new one with `hesper-relay invite`",
	*ErrBadPass:     "the pairing invite has expired or was already used; run `hesperctl pair` again on the other machine",
	*ErrFull:        "the relay has no room for more machines: it takes 64 a pool and 1,024 in all",
	*ErrUnsupported: "the relay does not know this request; update hesper-relay",
	*ErrStorage:     "the relay cannot store its members; its log says why",
}

func (r *Refusal) Error() string {
	if text, ok := explanations[*r]; ok {
		return text
	}
	return fmt.Sprintf("the relay refused with %+.40q; update Hesper to learn why", r.Code)
}

// Is matches refusals by code. A revoked machine is also not admitted.
func (r *Refusal) Is(target error) bool {
	other, ok := target.(*Refusal)
	return ok && (*other == *r || *other == *ErrNotAdmitted && *r == *ErrRevoked)
}
