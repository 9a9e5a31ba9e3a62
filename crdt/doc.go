// Package crdt keeps signed Automerge documents in SQLite and replicates them
// over any byte stream.
//
// A document is a flat map from keys to JSON values. Every change is signed by
// its author and verified before Automerge sees it, so any member may forward
// it. SQLite holds the changes and, in the same transaction, the values they
// produce: reads and start-up never load Automerge, and a document is in memory
// only while it is being written.
//
// A write to an Owned document survives a crash of the process, and one to a
// Ledger or Shared document also survives a power cut.
package crdt

import (
	"crypto/ed25519"
	"encoding/base32"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// Errors that callers branch on.
var (
	ErrTooLarge = errors.New("too large")
	ErrNotOwner = errors.New("only its owner may write this document")
	ErrClosed   = errors.New("the document store is closed")
	// ErrRefused ends a sync whose peer sent something forged or malformed.
	ErrRefused = errors.New("refused")
)

// MaxChange bounds the keys and values of one Update, in bytes.
const MaxChange = 3 << 20

const (
	maxName = 200
	maxKey  = 1024
)

// Author is the unpadded lower-case base32 of a machine's Ed25519 public key.
type Author string

var authorEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

// AuthorOf names the holder of a key.
func AuthorOf(key ed25519.PublicKey) Author { return Author(authorEncoding.EncodeToString(key)) }

// publicKey returns nil unless a is the one spelling of a key.
func (a Author) publicKey() ed25519.PublicKey {
	key, err := authorEncoding.DecodeString(string(a))
	if err != nil || len(key) != ed25519.PublicKeySize || AuthorOf(key) != a {
		return nil
	}
	return key
}

// Kind says who writes a document and whether its past is dropped.
type Kind uint8

// The kinds of document; see Owned, Ledger and Shared.
const (
	KindOwned Kind = iota
	KindLedger
	KindShared
)

// Doc identifies a document. It exists from its first write.
type Doc struct {
	Name  string
	Owner Author // empty in a Shared document
	Kind  Kind
}

// Owned names a document that mirrors what its owner holds now. It stays small
// by starting a fresh epoch, a copy without a past, every 2,000 changes at the
// latest. An owner restored from a backup replaces it with its own copy.
func Owned(owner Author, name string) Doc { return Doc{name, owner, KindOwned} }

// Ledger names a document that only its owner writes and that must never go
// back. It has no epochs, and an owner restored from a backup gets its own later
// changes back from the pool.
func Ledger(owner Author, name string) Doc { return Doc{name, owner, KindLedger} }

// Shared names a document that any member writes. Of concurrent writes to one
// key, the same one wins everywhere.
func Shared(name string) Doc { return Doc{Name: name, Kind: KindShared} }

func (d Doc) String() string {
	if d.Kind == KindShared {
		return d.Name
	}
	return fmt.Sprintf("%s of %.8s", d.Name, string(d.Owner))
}

func (d Doc) check() error {
	switch {
	case d.Name == "" || len(d.Name) > maxName || !utf8.ValidString(d.Name):
		return fmt.Errorf("a document's name is 1 to %d bytes of UTF-8", maxName)
	case d.Kind > KindShared:
		return fmt.Errorf("unknown kind of document %d", d.Kind)
	case d.Kind == KindShared && d.Owner != "", d.Kind != KindShared && d.Owner.publicKey() == nil:
		return fmt.Errorf("document %q has an invalid owner", d.Name)
	}
	return nil
}

func (d Doc) writableBy(a Author) bool { return d.Kind == KindShared || d.Owner == a }

func checkKey(key string) error {
	if key == "" || len(key) > maxKey || !utf8.ValidString(key) || strings.ContainsRune(key, 0) {
		return fmt.Errorf("key %.40q: a key is 1 to %d bytes of UTF-8 without NUL", key, maxKey)
	}
	return nil
}
