// Package project knows the pool's projects: one for each repository or
// folder, with a path on each machine that has it.
//
// Any member can write the shared document, so what this machine acts on (its
// own paths, set-up commands, defaults that raise permissions) is read from a
// local database, which only authorised calls change.
package project

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"hesper/crdt"
	"hesper/crdt/sqlite"
	"hesper/node/api"
	"hesper/node/event"
)

// document has the keys ID/name, ID/remote, ID/root, ID/machine, ID/profile
// and ID/path/MACHINE. Every value is a string.
var document = crdt.Shared("projects")

const schema = `CREATE TABLE own (project TEXT, field TEXT, value TEXT NOT NULL, PRIMARY KEY (project, field)) WITHOUT ROWID`

// fields are a project's values by name.
type fields map[string]string

// Registry is this machine's view of the projects.
type Registry struct {
	// Changed is raised when any project has changed.
	Changed event.Signal

	paths api.Paths
	self  api.MachineID
	docs  *crdt.Store
	db    *sql.DB
	stop  func()

	adding    sync.Mutex // one folder becomes one project
	branching sync.Mutex // two new worktrees get two names
	mu        sync.Mutex // guards shared and own
	shared    map[string]fields
	own       map[string]fields
}

// Open loads the projects.
func Open(paths api.Paths, docs *crdt.Store) (*Registry, error) {
	db, err := sqlite.Open(filepath.Join(paths.State, "projects.db"), schema)
	if err != nil {
		return nil, err
	}
	r := &Registry{paths: paths, self: api.MachineID(docs.Self()), docs: docs, db: db, own: map[string]fields{}}
	r.stop = docs.Watch(document.Name, func(crdt.Event) { _ = r.reload() })
	if err := cmp.Or(r.loadOwn(), r.reload()); err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

// Close releases the database.
func (r *Registry) Close() error {
	r.stop()
	return r.db.Close()
}

func put(all map[string]fields, id, field, value string) {
	if all[id] == nil {
		all[id] = fields{}
	}
	all[id][field] = value
}

func (r *Registry) loadOwn() error {
	var id, field, value string
	return sqlite.Each(r.db, `SELECT project, field, value FROM own`, nil, []any{&id, &field, &value}, func() error {
		put(r.own, id, field, value)
		return nil
	})
}

func (r *Registry) reload() error {
	defer r.Changed.Raise()
	r.mu.Lock()
	defer r.mu.Unlock()
	values, err := r.docs.List(document, "")
	if err != nil {
		return err
	}
	r.shared = map[string]fields{}
	for key, raw := range values {
		var value string
		if id, field, ok := strings.Cut(key, "/"); ok && json.Unmarshal(raw, &value) == nil {
			put(r.shared, id, field, value)
		}
	}
	return nil
}

// share writes fields to the document; an empty one is removed.
func (r *Registry) share(id string, change fields) error {
	values := map[string]any{}
	for field, value := range change {
		if values[id+"/"+field] = value; value == "" {
			values[id+"/"+field] = nil
		}
	}
	return cmp.Or(r.docs.Update(document, values), r.reload())
}

// keep stores a field that only this machine may decide.
func (r *Registry) keep(id, field, value string) error {
	defer r.Changed.Raise()
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, err := r.db.Exec(`REPLACE INTO own VALUES (?, ?, ?)`, id, field, value); err != nil {
		return err
	}
	put(r.own, id, field, value)
	return nil
}

// List returns every project by name.
func (r *Registry) List() []api.Project {
	r.mu.Lock()
	ids := slices.Collect(maps.Keys(r.shared))
	r.mu.Unlock()
	all := []api.Project{}
	for _, id := range ids {
		if p, ok := r.Get(id); ok {
			all = append(all, p)
		}
	}
	slices.SortFunc(all, func(a, b api.Project) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return all
}

// Get returns a project by id.
func (r *Registry) Get(id string) (api.Project, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	shared, own := r.shared[id], r.own[id]
	p := api.Project{
		ID: id, Name: api.Line(shared["name"], maxName), Remote: shared["remote"], Machine: shared["machine"], Profile: shared["profile"],
		Paths: map[api.MachineID]string{}, Path: own["path"], Setup: own["setup"],
	}
	for field, path := range shared {
		if machine, ok := strings.CutPrefix(field, "path/"); ok && api.MachineID(machine) != r.self {
			p.Paths[api.MachineID(machine)] = path
		}
	}
	if p.Path != "" {
		p.Paths[r.self] = p.Path
	}
	return p, p.Name != ""
}

// Name returns a project's name, or "".
func (r *Registry) Name(id string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return api.Line(r.shared[id]["name"], maxName)
}

// Vouched reports whether an authorised call set a project's default "profile"
// or "machine" to value here.
func (r *Registry) Vouched(id, field, value string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.own[id][field] == value
}
