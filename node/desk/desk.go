// Package desk keeps what a person arranges, on every machine: drafts, the
// wall's layouts, and the names of agents. Edits work offline and merge.
package desk

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"hesper/crdt"
	"hesper/node/api"
	"hesper/node/event"
)

// Document holds draft/ID, wall/KEY and, for the roster, agent/ID/FIELD.
var Document = crdt.Shared("desk")

const (
	draftKey = "draft/"
	wallKey  = "wall/"
	// maxDrafts, in bytes, keeps the list of drafts within one answer.
	maxDrafts = 8 << 20
)

type desk struct {
	docs           *crdt.Store
	drafts, layout event.Signal
}

// Serve registers the operations on drafts and layouts, until stop is called.
func Serve(r *api.Router, docs *crdt.Store) (stop func()) {
	d := &desk{docs: docs}
	api.DraftsList.Handle(r, func(context.Context, api.None) ([]api.Draft, error) { return d.list() })
	api.DraftsWatch.Handle(r, follow(&d.drafts, d.list))
	api.DraftsSave.Handle(r, d.save)
	api.DraftsRemove.Handle(r, d.remove)
	api.DeskWatch.Handle(r, follow(&d.layout, d.values))
	api.DeskSet.Handle(r, d.set)
	return docs.Watch(Document.Name, func(e crdt.Event) {
		for key := range e.Values {
			if strings.HasPrefix(key, draftKey) {
				d.drafts.Raise()
			} else if strings.HasPrefix(key, wallKey) {
				d.layout.Raise()
			}
		}
	})
}

func follow[T any](changed *event.Signal, read func() (T, error)) func(context.Context, api.None, func(T) error) error {
	return func(ctx context.Context, _ api.None, emit func(T) error) error {
		return changed.Until(ctx, func() (bool, error) {
			now, err := read()
			if err != nil {
				return false, err
			}
			return false, emit(now)
		})
	}
}

func (d *desk) list() ([]api.Draft, error) {
	values, err := d.docs.List(Document, draftKey)
	drafts := []api.Draft{}
	for key, raw := range values {
		var draft api.Draft
		if json.Unmarshal(raw, &draft) == nil {
			draft.ID = strings.TrimPrefix(key, draftKey)
			drafts = append(drafts, draft)
		}
	}
	slices.SortFunc(drafts, func(a, b api.Draft) int { return cmp.Or(a.Saved.Compare(b.Saved), cmp.Compare(a.ID, b.ID)) })
	return drafts, err
}

func (d *desk) save(_ context.Context, draft api.Draft) (api.Draft, error) {
	if err := api.CheckText(draft.New.Task); err != nil {
		return draft, err
	}
	draft.ID, draft.Saved = cmp.Or(api.Line(draft.ID, 64), "d"+strings.ToLower(rand.Text()[:6])), time.Now()
	stored, err := d.docs.List(Document, draftKey)
	if err != nil {
		return draft, err
	}
	size := len(draft.New.Task)
	for key, raw := range stored {
		if key != draftKey+draft.ID {
			size += len(raw)
		}
	}
	if size > maxDrafts {
		return draft, api.Errorf(api.TooLarge, "the drafts would be over their limit of %d MiB", maxDrafts>>20).WithHint("start or discard some")
	}
	return draft, d.docs.Set(Document, draftKey+draft.ID, draft)
}

func (d *desk) remove(_ context.Context, ref api.DraftRef) (api.None, error) {
	found, err := d.docs.Get(Document, draftKey+ref.ID, new(json.RawMessage))
	if err != nil || !found {
		return api.None{}, cmp.Or[error](err, api.Errorf(api.NotFound, "no draft %q", ref.ID))
	}
	return api.None{}, d.docs.Delete(Document, draftKey+ref.ID)
}

func (d *desk) values() (api.DeskValues, error) {
	stored, err := d.docs.List(Document, wallKey)
	values := map[string]json.RawMessage{}
	for key, raw := range stored {
		values[strings.TrimPrefix(key, wallKey)] = raw
	}
	return api.DeskValues{Values: values}, err
}

func (d *desk) set(_ context.Context, v api.DeskValues) (api.None, error) {
	change := map[string]any{}
	for key, raw := range v.Values {
		if change[wallKey+key] = raw; string(raw) == "null" {
			change[wallKey+key] = nil
		}
	}
	return api.None{}, d.docs.Update(Document, change)
}
