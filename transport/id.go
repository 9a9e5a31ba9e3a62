package transport

import (
	"crypto/ed25519"
	"encoding/base32"
	"fmt"
	"strings"

	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
)

// ID names a machine: the unpadded lower-case base32 of its Ed25519 public key.
type ID string

var idEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// IDOf returns the id that belongs to a public key.
func IDOf(key ed25519.PublicKey) ID { return ID(idEncoding.EncodeToString(key)) }

// Key returns the public key in id. Only the canonical spelling is accepted,
// or a revoked key could come back under another.
func (id ID) Key() (ed25519.PublicKey, error) {
	key, err := idEncoding.DecodeString(string(id))
	if err != nil || len(key) != ed25519.PublicKeySize || IDOf(key) != id {
		return nil, fmt.Errorf("%.60q is not a machine id", string(id))
	}
	return key, nil
}

// Peer returns id as libp2p spells it.
func (id ID) Peer() (peer.ID, error) {
	raw, err := id.Key()
	if err != nil {
		return "", err
	}
	key, err := crypto.UnmarshalEd25519PublicKey(raw)
	if err != nil {
		return "", err
	}
	return peer.IDFromPublicKey(key)
}

// idOfPeer returns "" for a peer whose key is not Ed25519.
func idOfPeer(p peer.ID) ID {
	key, err := p.ExtractPublicKey()
	if err != nil || key.Type() != crypto.Ed25519 {
		return ""
	}
	raw, err := key.Raw()
	if err != nil {
		return ""
	}
	return IDOf(raw)
}

// printable makes a peer's text safe to show on one line of a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return -1
		}
		return r
	}, text[:min(len(text), 200)])
}
