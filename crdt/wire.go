package crdt

import (
	"encoding/binary"
	"fmt"
	"io"
)

// A frame is a 4-byte length, a type and a body. Unknown types are skipped, so
// that a later version can add some.
const (
	// frameDigest sums up the sender's documents. The answer is a frameHave for
	// each document in a bucket that differs.
	frameDigest byte = iota + 1
	// frameHave gives the sender's position in a document.
	frameHave
	// frameWant gives the same, and asks for what lies beyond.
	frameWant
	// frameChanges carries changes, pushed or as the answer to a frameWant.
	frameChanges
	// frameLink says that the sender has gained or lost a stream to a machine.
	frameLink
)

// Flags of frameChanges.
const (
	flagMore   byte = 1 << iota // the batch goes on in the next frame
	flagAnswer                  // the batch answers a frameWant
)

const (
	maxFrame = 4 << 20
	// frameTarget is where a batch is split; a single change may be larger.
	frameTarget = 256 << 10
	maxBatch    = 256 << 20
	buckets     = 64
)

type digest [buckets]uint64

func bucketOf(doc Doc) uint64 { return fingerprint(appendDoc(nil, doc)) % buckets }

// message is a decoded frame; its type says which fields count.
type message struct {
	kind   byte
	digest *digest
	batch  batch // its doc also serves frameHave and frameWant
	flags  byte
	at     position
	peer   Author
	linked bool
}

func appendFrame(b []byte, kind byte, body []byte) []byte {
	return append(append(binary.BigEndian.AppendUint32(b, uint32(len(body)+1)), kind), body...)
}

func appendDigest(b []byte, sum *digest) []byte {
	var body []byte
	for _, v := range sum {
		body = binary.BigEndian.AppendUint64(body, v)
	}
	return appendFrame(b, frameDigest, body)
}

func appendPlace(b []byte, kind byte, doc Doc, at position) []byte {
	return appendFrame(b, kind, appendPosition(appendDoc(nil, doc), at))
}

func appendLink(b []byte, peer Author, linked bool) []byte {
	body := []byte{0}
	if linked {
		body[0] = 1
	}
	return appendFrame(b, frameLink, appendBytes(body, peer))
}

func appendBatch(b []byte, of batch, flags byte) []byte {
	body := appendEpoch(appendDoc([]byte{flags | flagMore}, of.doc), of.epoch)
	head := len(body)
	for _, c := range of.changes {
		if len(body) > head && len(body)+len(c.signed) > frameTarget {
			b, body = appendFrame(b, frameChanges, body), body[:head]
		}
		body = appendBytes(body, c.signed)
	}
	body[0] = flags
	return appendFrame(b, frameChanges, body)
}

func readFrame(r io.Reader) ([]byte, error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(head[:])
	if size > maxFrame {
		return nil, fmt.Errorf("%w: a message of %d bytes is %w", ErrRefused, size, ErrTooLarge)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r, frame)
	return frame, err
}

func parseMessage(frame []byte) (message, error) {
	d := decoder{rest: frame}
	m := message{kind: d.fixed(1)[0]}
	switch m.kind {
	case frameDigest:
		m.digest = new(digest)
		for i := range m.digest {
			m.digest[i] = binary.BigEndian.Uint64(d.fixed(8))
		}
	case frameHave, frameWant:
		m.batch.doc, m.at = d.doc(), d.position()
	case frameChanges:
		m.flags, m.batch.doc, m.batch.epoch = d.fixed(1)[0], d.doc(), d.epoch()
		for d.more() {
			c, err := parseChange(d.bytes())
			if err != nil {
				return m, err
			}
			m.batch.changes = append(m.batch.changes, c)
		}
	case frameLink:
		m.linked, m.peer = d.fixed(1)[0] == 1, Author(d.bytes())
		if m.peer.publicKey() == nil {
			d.fail(errMalformed)
		}
	default:
		d.rest = nil
	}
	return m, d.finish()
}
