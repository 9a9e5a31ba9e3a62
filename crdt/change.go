package crdt

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
)

const actorSize = 16

// actor is an Automerge actor id. Its first half comes from the author's key,
// so nobody can use up another's sequence numbers. Its second half is new at
// each start, so a restored backup cannot use up its own.
type actor [actorSize]byte

func newActor(author Author) actor {
	var a actor
	copy(a[:], actorPrefix(author))
	_, _ = rand.Read(a[actorSize/2:]) // never fails
	return a
}

func actorPrefix(author Author) []byte {
	sum := sha256.Sum256([]byte(author))
	return sum[:actorSize/2]
}

type hash = [sha256.Size]byte

// change is one Automerge change with its signature.
type change struct {
	// signed is the stored and sent form: public key, signature, raw.
	signed []byte
	raw    []byte
	author Author

	hash  hash
	deps  []hash
	actor actor
	seq   uint64
	// message lists the changed keys as JSON; Automerge cannot report them.
	message []byte
}

const signedHeader = ed25519.PublicKeySize + ed25519.SignatureSize

var chunkMagic = []byte{0x85, 0x6f, 0x4a, 0x83}

const uncompressedChange = 1

// parseChange reads the header of an Automerge change chunk without calling
// Automerge, which aborts the process on some damaged input.
func parseChange(signed []byte) (*change, error) {
	d := decoder{rest: signed}
	c := &change{signed: signed, author: AuthorOf(d.fixed(signedHeader)[:ed25519.PublicKeySize])}
	c.raw = d.rest
	magic, checksum := d.fixed(4), d.fixed(4)
	c.hash = sha256.Sum256(d.rest)
	if !bytes.Equal(magic, chunkMagic) || !bytes.Equal(checksum, c.hash[:4]) || d.fixed(1)[0] != uncompressedChange {
		return nil, errors.New("damaged change")
	}
	if size := d.uint(); size != uint64(len(d.rest)) {
		return nil, errors.New("change of the wrong length")
	}
	for range d.count(sha256.Size) {
		c.deps = append(c.deps, hash(d.fixed(sha256.Size)))
	}
	id := d.bytes()
	if len(id) != actorSize || !bytes.HasPrefix(id, actorPrefix(c.author)) {
		return nil, errors.New("change under another's actor id")
	}
	c.actor, c.seq = actor(id), d.uint()
	d.uint() // first operation
	d.uint() // time
	c.message = d.bytes()
	return c, d.err
}

// statement is what an author signs. It names the document and the epoch, so
// that a change cannot be replayed into another.
func statement(doc Doc, e epoch, h hash) []byte {
	return append(appendEpoch(appendDoc([]byte("hesper change 1\x00"), doc), e), h[:]...)
}

func signChange(key ed25519.PrivateKey, doc Doc, e epoch, raw []byte) (*change, error) {
	signed := make([]byte, signedHeader, signedHeader+len(raw))
	copy(signed, key[ed25519.SeedSize:])
	c, err := parseChange(append(signed, raw...))
	if err != nil {
		return nil, err
	}
	copy(c.signed[ed25519.PublicKeySize:], ed25519.Sign(key, statement(doc, e, c.hash)))
	return c, nil
}

func (c *change) verify(doc Doc, e epoch) error {
	if !doc.writableBy(c.author) {
		return ErrNotOwner
	}
	if !ed25519.Verify(c.signed[:ed25519.PublicKeySize], statement(doc, e, c.hash), c.signed[ed25519.PublicKeySize:signedHeader]) {
		return errors.New("forged change")
	}
	return nil
}

func (c *change) keys() ([]string, error) {
	var keys []string
	if err := json.Unmarshal(c.message, &keys); err != nil {
		return nil, fmt.Errorf("list of changed keys: %w", err)
	}
	for _, key := range keys {
		if err := checkKey(key); err != nil {
			return nil, err
		}
	}
	return keys, nil
}
