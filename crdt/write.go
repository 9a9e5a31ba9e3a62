package crdt

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"unicode/utf8"
)

// Set writes one key.
func (s *Store) Set(doc Doc, key string, value any) error {
	return s.Update(doc, map[string]any{key: value})
}

// Delete removes keys in one change.
func (s *Store) Delete(doc Doc, keys ...string) error {
	writes := make(map[string]any, len(keys))
	for _, key := range keys {
		writes[key] = nil
	}
	return s.Update(doc, writes)
}

// Update writes several keys in one change, which every reader sees whole.
// Values are encoded as JSON, and nil deletes. Keys that already have their
// value are left out; if none remains, nothing is written.
func (s *Store) Update(doc Doc, writes map[string]any) error {
	vals, err := encodeValues(writes)
	if err != nil {
		return fmt.Errorf("write %s: %w", doc, err)
	}
	return s.edit(doc, func(d *document) error { return s.write(d, vals) })
}

// Compact starts a fresh epoch of one of this machine's Owned documents, so
// that what was deleted or overwritten leaves every member's store.
func (s *Store) Compact(doc Doc) error {
	if doc.Kind != KindOwned {
		return fmt.Errorf("compact %s: it has no epochs", doc)
	}
	return s.edit(doc, func(d *document) error { return s.roll(d, d.at.epoch, nil) })
}

func (s *Store) edit(doc Doc, change func(*document) error) error {
	if err := doc.check(); err != nil {
		return err
	}
	if !doc.writableBy(s.self) {
		return fmt.Errorf("write %s: %w", doc, ErrNotOwner)
	}
	if err := s.lock(); err != nil {
		return err
	}
	defer s.mu.Unlock()
	d := s.document(doc)
	err := change(d)
	if errors.Is(err, errDamaged) { // and repaired
		err = change(d)
	}
	if err != nil {
		s.discard(d)
		return fmt.Errorf("write %s: %w", doc, err)
	}
	return nil
}

// entrySize bounds what an entry adds to a change: the key is in the operation
// and, quoted, in the message.
func entrySize(key string, value []byte) int {
	quoted, _ := json.Marshal(key) // a string always encodes
	return len(key) + len(quoted) + len(value) + 32
}

func encodeValues(writes map[string]any) (values, error) {
	vals, size := make(values, len(writes)), 0
	for key, v := range writes {
		if err := checkKey(key); err != nil {
			return nil, err
		}
		var value bytes.Buffer
		enc := json.NewEncoder(&value)
		enc.SetEscapeHTML(false)
		if err := enc.Encode(v); err != nil {
			return nil, fmt.Errorf("key %q: %w", key, err)
		}
		text := bytes.TrimSuffix(value.Bytes(), []byte("\n"))
		if !utf8.Valid(text) {
			return nil, fmt.Errorf("key %q: the value is not UTF-8", key)
		}
		if string(text) == "null" {
			text = nil
		}
		vals[key] = text
		size += entrySize(key, text)
	}
	if size > MaxChange {
		return nil, fmt.Errorf("a change of %d bytes, past the limit of %d MiB: %w", size, MaxChange>>20, ErrTooLarge)
	}
	return vals, nil
}

func (s *Store) write(d *document, vals values) error {
	r, err := s.load(d)
	if err != nil {
		return err
	}
	for key, value := range vals {
		old, err := r.get(key)
		if err != nil {
			return err
		}
		if bytes.Equal(old, value) {
			delete(vals, key)
		}
	}
	switch {
	case len(vals) == 0:
		if d.row == 0 {
			s.unload(d)
		}
		return nil
	case d.Kind == KindOwned && (d.at.epoch.number == 0 || r.worn()):
		return s.roll(d, d.at.epoch, vals)
	}
	return s.extend(d, r, vals)
}

// extend adds one change to the present epoch.
func (s *Store) extend(d *document, r *replica, vals values) error {
	c, err := s.author(d, r, d.at.epoch, slices.Sorted(maps.Keys(vals)), vals)
	if err != nil {
		return err
	}
	return s.commit(d, r, d.at.epoch, []*change{c}, vals, nil)
}

func (s *Store) author(d *document, r *replica, e epoch, keys []string, vals values) (*change, error) {
	if d.actor == (actor{}) {
		d.actor = newActor(s.self)
	}
	raw, err := r.commit(d.actor, keys, vals)
	if err != nil {
		return nil, err
	}
	c, err := signChange(s.key, d.Doc, e, raw)
	if err != nil {
		return nil, err
	}
	r.record(e, c)
	return c, nil
}

// roll copies the content of d, with writes applied, into an epoch above the given one.
func (s *Store) roll(d *document, above epoch, writes values) error {
	content, err := s.disk.list(d, "")
	if err != nil {
		return err
	}
	maps.Copy(content, writes)
	maps.DeleteFunc(content, func(_ string, v json.RawMessage) bool { return v == nil })

	parts, size := [][]string{nil}, 0
	for _, key := range slices.Sorted(maps.Keys(content)) {
		n := entrySize(key, content[key])
		if size += n; size > MaxChange {
			parts, size = append(parts, nil), n
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], key)
	}

	e := epoch{number: above.number + 1, id: rand.Uint64(), above: above.id, base: uint64(len(parts))}
	r := newReplica()
	d.actor = newActor(s.self) // no change recurs, so a quarantine ends with its epoch
	changes := make([]*change, len(parts))
	for i, keys := range parts {
		if changes[i], err = s.author(d, r, e, keys, content); err != nil {
			return err
		}
	}
	return s.commit(d, r, e, changes, content, nil)
}
