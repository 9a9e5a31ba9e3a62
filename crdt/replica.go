package crdt

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/automerge/automerge-go"
)

// values maps keys to JSON; nil stands for a deleted key.
type values = map[string]json.RawMessage

// replica is a document loaded into Automerge.
type replica struct {
	doc    *automerge.Doc
	hashes map[hash]struct{}
	// size and baseSize are the bytes of all changes and of the epoch's base.
	size, baseSize int
	used           time.Time
}

func newReplica() *replica {
	return &replica{doc: automerge.New(), hashes: map[hash]struct{}{}}
}

// replay loads changes that Automerge has taken before, in the same order.
func replay(e epoch, changes []*change) (*replica, error) {
	r := newReplica()
	if len(changes) == 0 {
		return r, nil
	}
	raws := make([][]byte, len(changes))
	for i, c := range changes {
		raws[i] = c.raw
		r.record(e, c)
	}
	var err error
	r.doc, err = automerge.Load(bytes.Join(raws, nil))
	return r, err
}

func (r *replica) record(e epoch, c *change) {
	r.hashes[c.hash] = struct{}{}
	r.size += len(c.raw)
	if uint64(len(r.hashes)) <= e.base {
		r.baseSize = r.size
	}
}

func (r *replica) hasAll(hashes []hash) bool {
	for _, h := range hashes {
		if _, ok := r.hashes[h]; !ok {
			return false
		}
	}
	return true
}

// weight estimates the C memory, which Go's collector does not see.
func (r *replica) weight() int { return 2048*len(r.hashes) + 4*r.size }

// worn reports whether a fresh epoch is due. A small document starts one early,
// since copying it is cheap and every member pays memory for its past.
func (r *replica) worn() bool {
	changes := len(r.hashes)
	return changes >= 2000 || changes >= 256 && r.size >= 8*r.baseSize || r.size >= 16<<20+2*r.baseSize
}

// get returns nil for a key that is missing or holds no JSON.
func (r *replica) get(key string) (json.RawMessage, error) {
	v, err := r.doc.RootMap().Get(key)
	if err != nil || v.Kind() != automerge.KindStr {
		return nil, err
	}
	if text := []byte(v.Str()); json.Valid(text) {
		return text, nil
	}
	return nil, nil
}

// commit makes one change and returns its bytes.
func (r *replica) commit(as actor, keys []string, vals values) ([]byte, error) {
	if err := r.doc.SetActorID(hex.EncodeToString(as[:])); err != nil {
		return nil, err
	}
	root := r.doc.RootMap()
	for _, key := range keys {
		var err error
		if vals[key] == nil {
			err = root.Delete(key)
		} else {
			err = root.Set(key, string(vals[key]))
		}
		if err != nil {
			return nil, fmt.Errorf("key %q: %w", key, err)
		}
	}
	message, err := json.Marshal(keys)
	if err != nil {
		return nil, err
	}
	h, err := r.doc.Commit(string(message), automerge.CommitOptions{Time: &time.Time{}, AllowEmpty: true})
	if err != nil {
		return nil, err
	}
	c, err := r.doc.Change(h)
	if err != nil {
		return nil, err
	}
	return c.Save(), nil
}

// apply merges a verified change whose dependencies are present, and puts the
// resulting values of its keys into changed.
func (r *replica) apply(e epoch, c *change, changed values) error {
	keys, err := c.keys()
	if err != nil {
		return err
	}
	if err := r.doc.LoadIncremental(c.raw); err != nil {
		return err
	}
	// LoadIncremental also reports success for what it ignores.
	if _, err := r.doc.Change(c.hash); err != nil {
		return errors.New("not a valid Automerge change")
	}
	r.record(e, c)
	for _, key := range keys {
		if changed[key], err = r.get(key); err != nil {
			return err
		}
	}
	return nil
}
