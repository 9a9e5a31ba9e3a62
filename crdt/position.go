package crdt

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
)

// epoch is one life of an Owned document. Other kinds stay in the zero epoch.
type epoch struct {
	number, id uint64
	// above is the id of the epoch that this one replaced. It is how a machine
	// learns that another live process writes with its key.
	above uint64
	// base counts the changes that carry the content over. A reader switches
	// only when it has all of them, so keys never vanish in between.
	base uint64
}

func (e epoch) compare(o epoch) int {
	return cmp.Or(cmp.Compare(e.number, o.number), cmp.Compare(e.id, o.id))
}

func appendEpoch(b []byte, e epoch) []byte {
	for _, v := range [...]uint64{e.number, e.id, e.above, e.base} {
		b = binary.AppendUvarint(b, v)
	}
	return b
}

func (d *decoder) epoch() epoch { return epoch{d.uint(), d.uint(), d.uint(), d.uint()} }

// position is how much of a document a store holds. Each of an actor's changes
// depends on the one before, so the last sequence number stands for them all.
type position struct {
	epoch epoch
	seqs  map[actor]uint64
}

func (p position) has(c *change) bool { return c.seq <= p.seqs[c.actor] }

// covers reports whether o holds nothing that p needs.
func (p position) covers(o position) bool {
	if order := p.epoch.compare(o.epoch); order != 0 {
		return order > 0
	}
	for a, seq := range o.seqs {
		if p.seqs[a] < seq {
			return false
		}
	}
	return true
}

// with returns the position after changes of epoch e. Positions are never
// modified, so they may be kept without a lock.
func (p position) with(e epoch, changes []*change) position {
	next := position{e, map[actor]uint64{}}
	if e == p.epoch {
		maps.Copy(next.seqs, p.seqs)
	}
	for _, c := range changes {
		next.seqs[c.actor] = c.seq
	}
	return next
}

func appendPosition(b []byte, p position) []byte {
	b = binary.AppendUvarint(appendEpoch(b, p.epoch), uint64(len(p.seqs)))
	for _, a := range slices.SortedFunc(maps.Keys(p.seqs), func(x, y actor) int { return bytes.Compare(x[:], y[:]) }) {
		b = binary.AppendUvarint(append(b, a[:]...), p.seqs[a])
	}
	return b
}

func (d *decoder) position() position {
	p := position{d.epoch(), map[actor]uint64{}}
	for range d.count(actorSize + 1) {
		a := actor(d.fixed(actorSize))
		p.seqs[a] = d.uint()
	}
	return p
}

func fingerprint(b []byte) uint64 {
	sum := sha256.Sum256(b)
	return binary.BigEndian.Uint64(sum[:])
}
