package history

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/event"
	"hesper/node/history/index"
	"hesper/node/move"
)

const (
	// A mirror waits for the step that woke it to end, and a busy conversation
	// is mirrored at most every mirrorEvery: exporting one reads all of it.
	mirrorDelay = time.Second
	mirrorEvery = 10 * time.Second
	mirrorRetry = 10 * time.Minute
	pruneEvery  = 6 * time.Hour
)

// mirrors keeps the CLIs' own files of other machines' recent conversations, in
// a folder for each machine and conversation.
type mirrors struct {
	*shared
	own  *indexer
	bell bell
	// dropped rings when text was dropped whose words are still in the index's file.
	dropped bell
	// locks has a mutex for each machine's folder.
	locks sync.Map
}

func newMirrors(s *shared, own *indexer) *mirrors {
	return &mirrors{shared: s, own: own, bell: newBell(), dropped: newBell()}
}

func (m *mirrors) register(r *api.Router) { api.HistoryExport.Handle(r, m.serveExport) }

func (m *mirrors) dir(c *index.Copy) string { return m.folder("mirrors", string(c.Machine), c.ID) }

func (m *mirrors) lock(machine api.MachineID) (unlock func()) {
	stored, _ := m.locks.LoadOrStore(machine, &sync.Mutex{})
	mu, _ := stored.(*sync.Mutex)
	mu.Lock()
	return mu.Unlock
}

// oldest is the last activity of the oldest conversation that is still mirrored.
func (m *mirrors) oldest() (since time.Time, wanted bool) {
	days := m.Settings.Get().HistoryMirrorDays
	return time.Now().AddDate(0, 0, -min(days, 36500)), days > 0
}

func (s *shared) transferLimit() int64 { return s.Settings.Get().MaxTransferMB << 20 }

// export calls use with a folder that has the files of one of this machine's conversations.
func (m *mirrors) export(ctx context.Context, id string, use func(dir string) error) error {
	j, err := m.own.locate(id)
	if err != nil {
		return err
	}
	porter, can := m.Host.Drivers[j.store.kind].(driver.Porter)
	if !can {
		return api.Errorf(api.Usage, "a %s conversation cannot go to another machine", j.store.kind)
	}
	dir, err := os.MkdirTemp(m.folder("tmp"), "")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := porter.Export(ctx, j.store.place, j.Conversation, dir); err != nil {
		return err
	}
	return use(dir)
}

func (m *mirrors) serveExport(ctx context.Context, req api.WantExport) (out api.Export, err error) {
	if err := m.checkReader(ctx); err != nil {
		return out, err
	}
	// An export carries the conversations that this one continues.
	now := m.policy()
	for id, depth := req.ID, 0; id != "" && depth < maxDepth; depth++ {
		c, err := index.Read(m.index, func(v *index.View) (*index.Copy, error) { return v.Copy(id, m.self) })
		if err != nil {
			return out, err
		}
		if m.withheld(c, now) {
			return out, api.Errorf(api.NotFound, "%s does not share conversation %.20s", m.Pool.Name(m.self), id)
		}
		if depth == 0 {
			out.Generation, out.Revision = c.Text.Generation, c.Text.Revision
		}
		id = c.Continues
	}
	err = m.export(ctx, req.ID, func(dir string) (err error) {
		out.Blob, err = m.offer(ctx, func(file *os.File) error { return move.WriteDelta(file, dir, req.Outline) })
		return err
	})
	return out, err
}

// refresh brings the mirror of another machine's conversation up to date.
func (m *mirrors) refresh(ctx context.Context, c *index.Copy) error {
	defer m.lock(c.Machine)()
	outline, err := move.Outline(m.dir(c))
	if err != nil {
		return err
	}
	export, err := api.HistoryExport.Call(ctx, m.Router, api.WantExport{On: api.At(c.Machine), ID: c.ID, Outline: outline})
	if err != nil {
		return err
	}
	delta, err := m.Pool.Fetch(ctx, c.Machine, export.Blob, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(move.ApplyDelta(m.dir(c), delta, m.transferLimit()), os.Remove(delta)); err != nil {
		return err
	}
	return m.record(c, index.Version{Generation: export.Generation, Revision: export.Revision})
}

// record notes how far a mirror reaches, and removes one that has no use.
func (m *mirrors) record(c *index.Copy, reaches index.Version) error {
	return m.index.Write(func(t *index.Tx) error {
		now, err := t.Copy(c.ID, c.Machine)
		if err == nil && (!now.Stored() || reaches == index.Version{}) {
			err = os.RemoveAll(m.dir(c))
		}
		if err != nil || !now.Stored() {
			return err
		}
		now.Mirror = reaches
		return t.Save(now)
	})
}

// attempt is the last time that a conversation was mirrored.
type attempt struct {
	at time.Time
	// failed is the text at which it failed, if it did.
	failed index.Version
}

// wait is how long until the next attempt.
func (a attempt) wait(text index.Version) time.Duration {
	if a.failed == text {
		return time.Until(a.at.Add(mirrorRetry))
	}
	return time.Until(a.at.Add(mirrorEvery))
}

// catchUp mirrors a machine's recent conversations, newest first.
func (m *mirrors) catchUp(ctx context.Context, machine api.MachineID, tried map[string]attempt) (again time.Duration, err error) {
	since, wanted := m.oldest()
	if !wanted {
		return 0, nil
	}
	event.Pause(ctx, mirrorDelay)
	lagging, err := index.Read(m.index, func(v *index.View) ([]*index.Copy, error) { return v.Unmirrored(machine, since) })
	maps.DeleteFunc(tried, func(_ string, a attempt) bool { return time.Since(a.at) > mirrorRetry })
	began := time.Now()
	for _, c := range lagging {
		if wait := tried[c.ID].wait(c.Text); wait > 0 {
			again = min(cmp.Or(again, wait), wait)
			continue
		}
		if time.Since(began) > mirrorEvery {
			return atOnce, nil // a newer one may be waiting by now
		}
		started := time.Now()
		switch err := m.refresh(ctx, c); {
		case api.CodeOf(err) == api.Unavailable || ctx.Err() != nil:
			return 0, err
		case err != nil:
			slog.Info("history: cannot mirror a conversation", "conversation", c.ID, "err", err)
			tried[c.ID], again = attempt{time.Now(), c.Text}, cmp.Or(again, mirrorRetry)
		default:
			tried[c.ID] = attempt{at: time.Now()}
			event.Pause(ctx, time.Since(started))
		}
	}
	return again, err
}

// send gives a machine the files of a conversation, and says whether they lack its latest turns.
func (m *mirrors) send(ctx context.Context, c *index.Copy, to api.MachineID) (blob api.Blob, stale bool, err error) {
	ship := func(dir string) (err error) {
		blob, err = m.withTempFile(func(file *os.File) error { return move.WriteDelta(file, dir, nil) }, func(path string) (api.Blob, error) {
			return m.Pool.Send(ctx, to, path, func(done, total int64) {
				api.Progress(ctx, api.Step{Text: "copying the conversation", Done: done, Total: total})
			})
		})
		return err
	}
	if c.Machine == m.self {
		err = m.export(ctx, c.ID, ship)
		return blob, false, err
	}
	err = api.Errorf(api.Unavailable, "%s is unreachable, and this machine has no mirror of the conversation", m.Pool.Name(c.Machine)).
		WithHint("`hesperctl history continue-as %s --kind %s` goes on from a brief", c.ID, c.Kind)
	if m.Pool.Online(c.Machine) {
		err = m.refresh(api.AsDaemon(ctx), c)
	}
	defer m.lock(c.Machine)()
	if err != nil && !isFile(m.dir(c)) {
		return blob, false, err
	}
	stale = err != nil && !c.Mirror.Reaches(c.Text)
	err = ship(m.dir(c))
	return blob, stale, err
}

// forget removes what is left of copies whose text was dropped.
func (m *mirrors) forget(copies []*index.Copy) (err error) {
	for _, c := range copies {
		err = errors.Join(err, os.RemoveAll(m.dir(c)))
	}
	if len(copies) > 0 {
		m.dropped.ring()
	}
	return err
}

// run removes the mirrors that have grown old.
func (m *mirrors) run(ctx context.Context) error {
	var settings sync.WaitGroup
	settings.Go(func() { _ = m.Settings.Changed.Until(ctx, func() (bool, error) { m.bell.ring(); return false, nil }) })
	defer settings.Wait()
	return m.bell.serve(ctx, "remove old copies", func(context.Context) (time.Duration, error) {
		machines, _ := os.ReadDir(m.folder("mirrors")) // missing until the first mirror
		var err error
		for _, machine := range machines {
			err = errors.Join(err, m.prune(api.MachineID(machine.Name())))
		}
		return pruneEvery, err
	})
}

func (m *mirrors) prune(machine api.MachineID) error {
	defer m.lock(machine)()
	since, wanted := m.oldest()
	folders, err := os.ReadDir(m.folder("mirrors", string(machine)))
	for _, folder := range folders {
		c, readErr := index.Read(m.index, func(v *index.View) (*index.Copy, error) { return v.Copy(filepath.Base(folder.Name()), machine) })
		if readErr == nil && (!wanted || c.Updated.Before(since) || m.withdrawn(machine)) {
			readErr = m.record(c, index.Version{})
		}
		err = errors.Join(err, readErr)
	}
	return err
}
