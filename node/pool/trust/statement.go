// Package trust works out who is in a pool and who controls whom, from the
// statements that machines have made. It does no I/O.
//
// Each machine sees the pool from where it stands: the members are those it
// reaches by following admissions from itself, never through a machine that it
// has revoked. A machine's own statements are the only authority over it.
// Others' revocations and introductions take effect when it checks them and
// repeats them as its own, which [Roll.Duties] lists.
package trust

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"

	"hesper/node/api"
	"hesper/transport"
)

// ID is a machine's id.
type ID = api.MachineID

// Statement is one thing that a machine has said. Exactly one pointer is set.
// Among an author's statements on one subject, the highest Seq holds.
type Statement struct {
	Author ID     `json:"-"`
	Key    string `json:"-"`
	Seq    uint64 `json:"seq"`

	Name         *Name         `json:"name,omitempty"`
	Admission    *Admission    `json:"admit,omitempty"`
	Grant        *Grant        `json:"grant,omitempty"`
	Introduction *Introduction `json:"introduce,omitempty"`
	Revocation   *Revocation   `json:"revoke,omitempty"`
	Relay        *Relay        `json:"relay,omitempty"`
	// Heard names an introduction that the author has acted on or turned down.
	Heard *string `json:"heard,omitempty"`
}

// Name is what the author calls itself.
type Name struct {
	Name string `json:"name"`
	// Configured is HESPER_MACHINE at the time, so that a change in it shows.
	Configured string `json:"configured,omitempty"`
}

// Admission brings a machine into the pool.
type Admission struct {
	Machine ID `json:"machine"`
	// Name stands in until the machine's own statements arrive.
	Name      string `json:"name"`
	NoHistory bool   `json:"noHistory,omitempty"`
	// Consent is the machine's [Consent] to the author, if the two paired.
	Consent []byte `json:"consent,omitempty"`
}

// Grant gives a machine control of the author, or takes it away.
type Grant struct {
	Machine ID   `json:"machine"`
	Allow   bool `json:"allow"`
	// By asked for it. The grant falls if By is revoked.
	By ID `json:"by"`
	// Consent is the author's [Consent] to Machine.
	Consent []byte `json:"consent,omitempty"`
}

// Introduction asks machines that the author controls to grant control.
type Introduction struct {
	On []ID `json:"on"`
	To []ID `json:"to"`
}

// Revocation removes a machine for good. It carries its own proof, so any
// member can pass it on, whatever becomes of the two machines' documents.
type Revocation struct {
	Machine ID `json:"machine"`
	By      ID `json:"by"`
	// Keep lists machines whose admission and grants by Machine still hold.
	Keep      []ID   `json:"keep,omitempty"`
	Consent   []byte `json:"consent"`
	Signature []byte `json:"signature"`
}

// Relay adds a relay to the pool or removes it. Any member may do either.
type Relay struct {
	transport.Relay
	Removed bool `json:"removed,omitempty"`
}

// Sign signs a message for one purpose, so that it is good for no other.
func Sign(key ed25519.PrivateKey, purpose string, message []byte) []byte {
	return ed25519.Sign(key, signed(purpose, message))
}

// Verify checks what Sign made.
func Verify(signer ID, purpose string, message, signature []byte) bool {
	key, err := transport.ID(signer).Key()
	return err == nil && ed25519.Verify(key, signed(purpose, message), signature)
}

func signed(purpose string, message []byte) []byte {
	return fmt.Appendf(nil, "hesper statement %q\x00%s", purpose, message)
}

// Consent is a machine's signed word that another may revoke it.
func Consent(key ed25519.PrivateKey, revoker ID) []byte {
	return Sign(key, "may revoke me", []byte(revoker))
}

// ValidConsent checks what Consent made.
func ValidConsent(machine, revoker ID, consent []byte) bool {
	return Verify(machine, "may revoke me", []byte(revoker), consent)
}

func (r Revocation) message() []byte {
	message, _ := json.Marshal(append([]ID{r.Machine}, r.Keep...))
	return message
}

func (r Revocation) valid() bool {
	return ValidConsent(r.Machine, r.By, r.Consent) && Verify(r.By, "revoke", r.message(), r.Signature)
}

// IDOf returns the machine that a key belongs to.
func IDOf(key ed25519.PrivateKey) ID {
	return ID(transport.IDOf(key.Public().(ed25519.PublicKey)))
}

// ValidID reports whether id is spelled as a machine's must be.
func ValidID(id ID) bool {
	_, err := transport.ID(id).Key()
	return err == nil
}
