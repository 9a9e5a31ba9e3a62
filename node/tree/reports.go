package tree

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"hesper/crdt/sqlite"
	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/outbox"
)

const schema = `CREATE TABLE reports (
	seq INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, child TEXT NOT NULL, parent TEXT NOT NULL,
	text TEXT NOT NULL, automatic INTEGER NOT NULL)`

// reports keeps what this machine's agents have reported until it is in their
// parents' queues, which take each key once.
type reports struct {
	Config
	host   *agent.Host
	roster *agent.Roster
	log    *Log
	db     *sql.DB
	// wake has the courier look again; changed tells of what it did.
	wake, changed event.Signal
	// awaited is set while any report waits for its parent.
	awaited atomic.Bool

	mu      sync.Mutex // guards waiting, and keeps reportLabel in step with it
	waiting []*report
}

type report struct {
	key, text     string
	child, parent api.AgentID
	// automatic reports are made for a child, and matter only to a live parent.
	automatic bool
	// trying is set while it is on its way, and stuck once it has been refused.
	trying, tried bool
	stuck         error
}

func openReports(path string, cfg Config, log *Log) (*reports, error) {
	db, err := sqlite.Open(path, schema)
	if err != nil {
		return nil, err
	}
	r := &reports{Config: cfg, host: cfg.Starter.Host, roster: cfg.Starter.Roster, log: log, db: db}
	if err := r.load(); err != nil {
		_ = db.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func (r *reports) load() error {
	var w report
	dest := []any{&w.key, &w.child, &w.parent, &w.text, &w.automatic}
	return sqlite.Each(r.db, `SELECT key, child, parent, text, automatic FROM reports ORDER BY seq`, nil, dest, func() error {
		r.waiting = append(r.waiting, new(w))
		return nil
	})
}

func (r *reports) owe(child api.AgentID, state string) {
	_ = r.host.Update(child, func(rec *agent.Record) { rec.SetLabel(reportLabel, state) })
}

// store keeps a report for the courier. r.mu is held.
func (r *reports) store(child api.Agent, w *report) (*report, error) {
	if at := slices.IndexFunc(r.waiting, func(other *report) bool { return other.key == w.key }); at >= 0 {
		return r.waiting[at], nil
	}
	w.child, w.parent = child.ID, child.Parent
	if _, err := r.db.Exec(`INSERT INTO reports VALUES (NULL, ?, ?, ?, ?, ?)`, w.key, w.child, w.parent, w.text, w.automatic); err != nil {
		return nil, fmt.Errorf("store the report: %w", err)
	}
	r.waiting = append(r.waiting, w)
	r.owe(child.ID, sending)
	event := api.TreeEvent{Type: "report", From: child.ID, To: child.Parent}
	if w.automatic {
		event.Note = "made for it"
	}
	r.log.add(rootOf(child), event)
	r.wake.Raise()
	return w, nil
}

// drop forgets a report. r.mu is held.
func (r *reports) drop(w *report) {
	_, _ = r.db.Exec(`DELETE FROM reports WHERE key = ?`, w.key) // one that stays is offered again, and recognised
	r.waiting = slices.DeleteFunc(r.waiting, func(other *report) bool { return other == w })
	r.wake.Raise()
}

func (r *reports) report(ctx context.Context, p api.ReportText) (api.Reported, error) {
	child, _ := r.roster.Get(api.CallerOf(ctx).Agent)
	text := fmt.Sprintf("Report from your child %s (%s):\n%s", child.Name, child.ID, p.Text)
	switch {
	case child.Parent == "":
		return api.Reported{}, api.Errorf(api.Usage, "only an agent that another agent started has someone to report to")
	case strings.TrimSpace(p.Text) == "":
		return api.Reported{}, api.Errorf(api.Usage, "the report is empty")
	}
	if err := cmp.Or(api.CheckText(text), r.listening(child.Parent)); err != nil {
		return api.Reported{}, err
	}
	r.mu.Lock()
	w, err := r.store(child, &report{key: "report-" + string(child.ID) + "-" + cmp.Or(api.KeyOf(ctx), rand.Text()), text: text})
	r.mu.Unlock()
	if err != nil {
		return api.Reported{}, err
	}
	return r.firstTry(ctx, w)
}

// firstTry waits for the courier's first attempt, so that the child hears of a refusal.
func (r *reports) firstTry(ctx context.Context, w *report) (api.Reported, error) {
	result := api.Reported{Parent: w.parent, State: "stored"}
	err := r.changed.Until(ctx, func() (bool, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if !slices.Contains(r.waiting, w) {
			result.State = "queued"
		}
		return w.tried, w.stuck
	})
	if err == nil && result.State == "stored" {
		err = sqlite.Durably(r.db)
	}
	return result, err
}

// listening fails if a parent is known to have ended.
func (r *reports) listening(id api.AgentID) error {
	switch parent, known := r.roster.Get(id); {
	case !known:
		return api.Errorf(api.NotFound, "the parent %s no longer exists", id)
	case parent.State == api.Exited && parent.Reachable:
		return api.Errorf(api.Failed, "the parent %s has ended, so nobody would read the report", id)
	}
	return nil
}

// receive runs on the parent's machine.
func (r *reports) receive(ctx context.Context, d api.DeliverReport) (api.None, error) {
	parent, here := r.host.Get(d.ID())
	if !here {
		return api.None{}, api.Errorf(api.Unavailable, "%s is not on this machine", d.ID())
	}
	if from := api.CallerOf(ctx).Machine; from != "" && !r.ControlsUs(from) {
		child, _ := r.roster.Get(d.From)
		if !slices.ContainsFunc(childrenOf(parent), func(c spawned) bool { return c.ID == d.From && (c.Machine == from || child.MachineID == from) }) {
			return api.None{}, api.Errorf(api.Forbidden, "%s did not start %s on that machine", parent.ID, d.From)
		}
	}
	if parent.Kind == api.Shell {
		d.Text = asNoOp(d.Text)
	}
	_, err := r.Outbox.Send(parent.ID, outbox.Message{Key: d.Key, Text: d.Text, From: d.From, Batch: "reports"})
	return api.None{}, err
}

// asNoOp makes text a command that does nothing in any shell.
func asNoOp(text string) string {
	return ": '" + strings.NewReplacer("'", "’", `\`, "⧵", "!", "ǃ").Replace(api.Line(text, 900)) + "'"
}
