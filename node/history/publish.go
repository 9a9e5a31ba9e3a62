package history

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"hesper/crdt"
	"hesper/node/history/index"
)

// shardPrefix and a month name the document of the conversations that began in it.
const shardPrefix = "history/"

// publishBatch records fit in one change whatever they hold.
const publishBatch = 200

func (x *indexer) shard(name string) crdt.Doc { return crdt.Owned(crdt.Author(x.self), name) }

// publish writes the records that have changed into this machine's documents.
func (x *indexer) publish() error {
	for {
		copies, err := index.Read(x.index, func(v *index.View) ([]*index.Copy, error) { return v.Unpublished(publishBatch) })
		if err != nil || len(copies) == 0 {
			return err
		}
		writes := map[string]map[string]any{}
		var hidden []*index.Copy
		for _, c := range copies {
			if c.Private || !c.Worthwhile() {
				hidden = append(hidden, c)
				continue
			}
			if writes[c.Shard] == nil {
				writes[c.Shard] = map[string]any{}
			}
			writes[c.Shard][c.ID] = c.Record
		}
		for name, records := range writes {
			err = cmp.Or(err, x.Docs.Update(x.shard(name), records))
		}
		x.releaseAllBut(slices.Collect(maps.Keys(writes)))
		if err = cmp.Or(err, x.withdraw(hidden)); err != nil {
			return err
		}
		if err := x.index.Write(func(t *index.Tx) error { return t.Published(copies) }); err != nil {
			return err
		}
	}
}

// releaseAllBut keeps only the shards in use loaded, as a first indexing passes through every month.
func (x *indexer) releaseAllBut(inUse []string) {
	if len(x.queue) == 0 {
		return
	}
	for _, name := range x.written {
		if !slices.Contains(inUse, name) {
			x.Docs.Release(x.shard(name))
		}
	}
	x.written = inUse
}

// withdraw takes records out of their documents, and out of those documents' past.
func (x *indexer) withdraw(copies []*index.Copy) error {
	ids := map[string][]string{}
	for _, c := range copies {
		published, err := x.Docs.Get(x.shard(c.Shard), c.ID, new(json.RawMessage))
		if err != nil {
			return err
		}
		if published {
			ids[c.Shard] = append(ids[c.Shard], c.ID)
		}
	}
	for name, keys := range ids {
		if err := cmp.Or(x.Docs.Delete(x.shard(name), keys...), x.Docs.Compact(x.shard(name))); err != nil {
			return err
		}
	}
	return nil
}

// expel removes copies of this machine from the pool and from the index.
func (x *indexer) expel(t *index.Tx, copies []*index.Copy) error {
	err := x.withdraw(copies)
	for _, c := range copies {
		var src source
		if err = cmp.Or(err, t.Drop(c), t.Note(sourceNote+c.ID, &src)); err == nil && src.Store != "" {
			err = t.SetNote(sourceNote+c.ID, source{Store: src.Store, Session: src.Session, Stamp: src.Stamp, Gone: src.Gone, Skipped: true})
		}
	}
	return err
}

// enforce applies a new policy to what is already indexed.
func (x *indexer) enforce(now policy) error {
	x.policy = now
	var excluded []*index.Copy
	err := x.index.Write(func(t *index.Tx) error {
		var changed []*index.Copy
		var skipped []string
		err := t.EachOn(x.self, func(c *index.Copy) error {
			if covers(now.Exclude, c) {
				excluded = append(excluded, c)
			} else if covers(now.Private, c) != c.Private {
				changed = append(changed, c)
			}
			return nil
		})
		err = cmp.Or(err, eachSource(&t.View, func(id string, src source) {
			if src.Skipped {
				skipped = append(skipped, id)
			}
		}))
		for _, id := range skipped { // read again, to be judged again
			delete(x.stamps, id)
			err = cmp.Or(err, t.SetNote(sourceNote+id, nil))
		}
		for _, c := range changed {
			err = cmp.Or(err, x.save(t, c))
		}
		return cmp.Or(err, x.expel(t, excluded), t.SetNote(policyNote, now))
	})
	if err != nil || len(excluded) == 0 {
		return err
	}
	return x.index.Scrub()
}

// adoptedNote says that the index knows every record in this machine's documents.
const adoptedNote = "adopted"

// adoptRecords gives a new index the records that this machine has published.
// They know each conversation's agent, and those whose files are gone.
func (x *indexer) adoptRecords() error {
	return x.index.Write(func(t *index.Tx) error {
		var adopted bool
		if err := t.Note(adoptedNote, &adopted); err != nil || adopted {
			return err
		}
		for _, doc := range x.Docs.Docs(shardPrefix) {
			if doc != x.shard(doc.Name) {
				continue
			}
			values, err := x.Docs.List(doc, "")
			for id, value := range values {
				if record, valid := parseRecord(id, value); valid && err == nil {
					record.Text, record.Missing = index.Version{}, !index.TerminalOnly(record.Kind)
					err = x.adopt(t, &index.Copy{Record: record, ID: id, Machine: x.self, Shard: doc.Name})
				}
			}
			if err != nil {
				return err
			}
		}
		return t.SetNote(adoptedNote, true)
	})
}

func (x *indexer) adopt(t *index.Tx, c *index.Copy) error {
	if x.marks.isDeleted(c) {
		return x.withdraw([]*index.Copy{c})
	}
	if known, err := t.Copy(c.ID, x.self); err != nil || known.Stored() {
		return err
	}
	return x.save(t, c)
}
