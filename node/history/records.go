package history

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"hesper/crdt"
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/history/index"
)

// records puts the other machines' documents into the index.
type records struct {
	*shared
	copier *copier
	bell   bell

	mu sync.Mutex
	// changed has the keys to read again in each document, to reach its version.
	changed  map[crdt.Doc]map[string]struct{}
	versions map[crdt.Doc]uint64
	// behind says that the index may have missed changes.
	behind bool
}

func newRecords(s *shared, c *copier) *records {
	return &records{shared: s, copier: c, bell: newBell(), behind: true}
}

// parseRecord checks what another machine wrote, as far as anything relies on it.
func parseRecord(id string, value json.RawMessage) (r index.Record, valid bool) {
	if len(value) > 16<<10 || json.Unmarshal(value, &r) != nil {
		return r, false
	}
	r.Title, r.Project, r.Branch = api.Line(r.Title, maxTitle), api.Line(r.Project, maxName), api.Line(r.Branch, maxName)
	r.Started, r.Updated = r.Started.UTC(), r.Updated.UTC()
	_, unwritable := json.Marshal(r) // a time can fall outside JSON's years
	return r, unwritable == nil && slices.Contains(api.Kinds, r.Kind) && driver.ValidConversation(r.Session) && id == idOf(r.Kind, r.Session)
}

func (r *records) run(ctx context.Context) error {
	defer r.Docs.Watch(shardPrefix, r.note)()
	defer r.index.Emptied.Subscribe(func(struct{}) { r.fallBehind(); r.bell.ring() })()
	return r.bell.serve(ctx, "read other machines' records", func(context.Context) (time.Duration, error) {
		err := r.step()
		if err != nil {
			r.fallBehind()
		}
		return 0, err
	})
}

func (r *records) fallBehind() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.behind = true
}

func (r *records) foreign(doc crdt.Doc) bool {
	return doc.Kind == crdt.KindOwned && api.MachineID(doc.Owner) != r.self
}

func (r *records) note(e crdt.Event) {
	if !r.foreign(e.Doc) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.changed == nil {
		r.changed, r.versions = map[crdt.Doc]map[string]struct{}{}, map[crdt.Doc]uint64{}
	}
	if r.changed[e.Doc] == nil {
		r.changed[e.Doc] = map[string]struct{}{}
	}
	for id := range e.Values {
		r.changed[e.Doc][id] = struct{}{}
	}
	r.versions[e.Doc] = e.Version
	r.bell.ring()
}

func shardKey(doc crdt.Doc) string { return shardNote + string(doc.Owner) + "/" + doc.Name }

func (r *records) step() error {
	r.mu.Lock()
	changed, versions, behind := r.changed, r.versions, r.behind
	r.changed, r.versions, r.behind = nil, nil, false
	r.mu.Unlock()
	if behind {
		if err := r.catchUp(); err != nil {
			return err
		}
	}
	for doc, ids := range changed {
		if err := r.project(doc, slices.Collect(maps.Keys(ids)), versions[doc]); err != nil {
			return err
		}
	}
	return nil
}

// catchUp reads the documents whose version is not the one in the index.
func (r *records) catchUp() error {
	indexed, err := index.Read(r.index, func(v *index.View) (map[crdt.Doc]uint64, error) {
		all := map[crdt.Doc]uint64{}
		return all, v.Notes(shardNote, shardNote+"\xff", func(key string, data []byte) error {
			var version uint64
			owner, name, _ := strings.Cut(strings.TrimPrefix(key, shardNote), "/")
			err := index.DecodeNote(data, &version)
			all[crdt.Owned(crdt.Author(owner), name)] = version
			return err
		})
	})
	if err != nil {
		return err
	}
	for _, doc := range slices.Backward(slices.AppendSeq(r.Docs.Docs(shardPrefix), maps.Keys(indexed))) {
		version := r.Docs.Version(doc)
		if !r.foreign(doc) || version == indexed[doc] {
			continue
		}
		indexed[doc] = version
		values, listErr := r.Docs.List(doc, "")
		ids, err := index.Read(r.index, func(v *index.View) ([]string, error) { return v.InShard(api.MachineID(doc.Owner), doc.Name) })
		if err = cmp.Or(listErr, err); err == nil {
			err = r.project(doc, slices.AppendSeq(ids, maps.Keys(values)), version)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// project brings some of a document's records up to date, and with them the index to a version of it.
func (r *records) project(doc crdt.Doc, ids []string, version uint64) error {
	machine := api.MachineID(doc.Owner)
	var dropped []*index.Copy
	for part := range slices.Chunk(ids, 500) {
		err := r.index.Write(func(t *index.Tx) error {
			for _, id := range part {
				gone, err := r.projectOne(t, doc, id)
				if err != nil {
					return err
				}
				if gone != nil {
					dropped = append(dropped, gone)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	r.copier.wake(machine)
	return cmp.Or(r.copier.mirrors.forget(dropped), r.index.Write(func(t *index.Tx) error { return t.SetNote(shardKey(doc), version) }))
}

func (r *records) projectOne(t *index.Tx, doc crdt.Doc, id string) (dropped *index.Copy, err error) {
	var value json.RawMessage
	c, err := t.Copy(id, api.MachineID(doc.Owner))
	if err == nil {
		_, err = r.Docs.Get(doc, id, &value)
	}
	if err != nil {
		return nil, err
	}
	record, valid := parseRecord(id, value)
	unchanged, elsewhere := c.Record == record, c.Shard != doc.Name
	c.Record = record
	switch {
	case !valid && elsewhere, valid && unchanged:
		return nil, nil
	case valid && !r.marks.isDeleted(c):
		c.Shard = doc.Name
		return nil, t.Save(c)
	case c.Stored():
		return c, t.Drop(c)
	}
	return nil, nil
}
