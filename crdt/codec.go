package crdt

import (
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("malformed data")

// decoder reads fields from a buffer. After the first failure every read
// returns zero, so callers check once, at the end.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.rest = nil
}

func (d *decoder) more() bool { return len(d.rest) > 0 }

func (d *decoder) uint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if n <= 0 {
		d.fail(errMalformed)
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

// fixed always returns n bytes, so n must not come from the peer.
func (d *decoder) fixed(n int) []byte {
	if n > len(d.rest) {
		d.fail(errMalformed)
		return make([]byte, n)
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

// count reads how many items of at least size bytes follow.
func (d *decoder) count(size int) int {
	n := d.uint()
	if n > uint64(len(d.rest)/size) {
		d.fail(errMalformed)
		return 0
	}
	return int(n)
}

func (d *decoder) bytes() []byte { return d.fixed(d.count(1)) }

func (d *decoder) finish() error {
	if d.more() {
		d.fail(errMalformed)
	}
	return d.err
}

func appendBytes[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(binary.AppendUvarint(b, uint64(len(v))), v...)
}

func appendDoc(b []byte, d Doc) []byte {
	return appendBytes(appendBytes(append(b, byte(d.Kind)), d.Name), d.Owner)
}

func (d *decoder) doc() Doc {
	doc := Doc{Kind: Kind(d.fixed(1)[0]), Name: string(d.bytes()), Owner: Author(d.bytes())}
	if err := doc.check(); err != nil {
		d.fail(err)
	}
	return doc
}
