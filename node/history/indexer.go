package history

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver/transcript"
	"hesper/node/event"
	"hesper/node/history/index"
)

const (
	// gather lets the records of one step of an agent be read together.
	gather = 150 * time.Millisecond
	// A transaction ends after this much text or time. Lowering a thread's
	// priority would stall the whole daemon, so the indexer rests in between.
	batchText = 4 << 20
	batchTime = 600 * time.Millisecond
	// rescanEvery is how often using History looks at folders that are not watched.
	rescanEvery = 30 * time.Second
	// A question waits this long for the indexer, and not at all behind a backlog.
	settleTime    = time.Second
	settleBacklog = 50
)

// indexer keeps the index of this machine's own conversations, and their records.
type indexer struct {
	*shared
	bell    bell
	watcher *watcher
	// pending counts the conversations still to read; at least 1 until they are listed.
	pending   atomic.Int64
	rescanned atomic.Int64
	// stale says that the index was emptied, and reconfigure that settings changed.
	stale, reconfigure atomic.Bool
	// busy lasts through a step, listed says that there has been one, and stepped follows each.
	busy, listed atomic.Bool
	stepped      event.Signal
	hurry        bell
	linking      sync.Map // api.AgentID → struct{}
	stores       atomic.Pointer[[]*store]

	// mu is held while own copies and their records change, and guards the rest.
	mu      sync.Mutex
	placer  placer
	policy  policy
	stamps  map[string]stamp
	queue   map[string]job
	ordered []string // the keys of queue, newest last; nil if stale
	written []string // the shards that a backlog was last published in
}

// stamp is how a source was when it was last read.
type stamp struct {
	Path     string `json:"path"`
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
}

func stampOf(src transcript.Source) stamp { return stamp{src.Path, src.Size, src.Modified.UnixNano()} }

type job struct {
	store *store
	transcript.Source
}

func newIndexer(s *shared) *indexer {
	x := &indexer{shared: s, bell: newBell(), hurry: newBell(), placer: placer{s, map[string]string{}}, queue: map[string]job{}}
	x.watcher = &watcher{home: s.Paths.Home, wake: x.bell.ring, changed: map[string]struct{}{}}
	x.pending.Store(1)
	x.stale.Store(true)
	x.stores.Store(new([]*store))
	return x
}

func (x *indexer) run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	var err error
	if x.watcher.notify, err = fsnotify.NewWatcher(); err != nil {
		slog.Warn("history: cannot watch transcripts; they are read when History is used", "err", err)
	} else {
		tasks.Go(func() {
			x.watcher.run(ctx)
			_ = x.watcher.notify.Close()
		})
	}
	defer x.index.Emptied.Subscribe(func(struct{}) { x.stale.Store(true); x.bell.ring() })()
	defer x.Host.Changed.Subscribe(x.agentChanged)()
	tasks.Go(func() {
		_ = x.Settings.Changed.Until(ctx, func() (bool, error) { x.reconfigure.Store(true); x.bell.ring(); return false, nil })
	})
	return x.bell.serve(ctx, "index transcripts", func(ctx context.Context) (time.Duration, error) {
		began := time.Now()
		x.busy.Store(true)
		more, err := x.step(ctx)
		x.busy.Store(false)
		x.listed.Store(true)
		x.stepped.Raise()
		if err != nil {
			x.stale.Store(true) // what is in memory is ahead of the index
			event.Pause(ctx, time.Second)
		} else if more {
			event.Pause(ctx, time.Since(began)/4)
			return atOnce, nil
		}
		select {
		case <-time.After(gather):
		case <-x.hurry:
		case <-ctx.Done():
		}
		return 0, err
	})
}

// agentChanged also covers for a folder that is not watched.
func (x *indexer) agentChanged(c agent.Change) {
	was, is := c.Old, c.New
	if c.Removed || was.Session == is.Session && was.Name == is.Name && was.Parent == is.Parent && was.Fork == is.Fork &&
		was.Suspended == is.Suspended && was.Run == is.Run && was.Live() == is.Live() && !c.TurnEnded() {
		return
	}
	x.linking.Store(is.ID, struct{}{})
	x.bell.ring()
	x.nudge()
	if is.Transcript != "" {
		x.watcher.touch(is.Transcript)
	}
}

// nudge looks at every source again if watching cannot be relied on.
func (x *indexer) nudge() {
	if x.watcher.isPartial() && time.Since(time.Unix(x.rescanned.Load(), 0)) > rescanEvery {
		x.rescanned.Store(time.Now().Unix())
		x.reconfigure.Store(true)
		x.bell.ring()
	}
}

// settle lets a question see what a CLI wrote just before it, unless that is
// more than a moment's work.
func (x *indexer) settle(ctx context.Context) {
	x.nudge()
	ctx, cancel := context.WithTimeout(ctx, settleTime)
	defer cancel()
	steps := -1                                     // the one under way, and one that begins after the question
	_ = x.stepped.Until(ctx, func() (bool, error) { // the answer says what is pending
		steps++
		idle := x.listed.Load() && len(x.bell) == 0 && !x.busy.Load()
		if !idle {
			x.hurry.ring()
		}
		return idle || steps >= 2 || x.pending.Load() > settleBacklog, nil
	})
}

// awaitListed waits until the stores are known.
func (x *indexer) awaitListed(ctx context.Context) error {
	return x.stepped.Until(ctx, func() (bool, error) { return x.listed.Load(), nil })
}

func (x *indexer) step(ctx context.Context) (more bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	stale := x.stale.Swap(false)
	if stale {
		if err := x.load(); err != nil {
			return false, err
		}
	}
	if x.reconfigure.Swap(false) || stale {
		if err := x.configure(ctx); err != nil {
			return false, err
		}
	}
	vanished := x.survey(ctx, x.watcher.take())
	x.pending.Store(int64(len(x.queue)))
	err = x.index.Write(func(t *index.Tx) error {
		for _, id := range vanished {
			if err := x.vanish(t, id); err != nil {
				return err
			}
		}
		if err := x.link(ctx, t); err != nil {
			return err
		}
		return x.readSome(ctx, t)
	})
	if err == nil {
		err = x.publish()
	}
	x.pending.Store(int64(len(x.queue)))
	return len(x.queue) > 0, err
}

// load takes up what the index says has been read.
func (x *indexer) load() error {
	x.stamps, x.ordered = map[string]stamp{}, nil
	clear(x.queue)
	err := x.index.Write(func(t *index.Tx) error {
		x.policy = policy{}
		if err := t.Note(policyNote, &x.policy); err != nil {
			return err
		}
		return eachSource(&t.View, func(id string, src source) {
			if !src.Gone {
				x.stamps[id] = src.Stamp
			}
		})
	})
	if err != nil {
		return err
	}
	return x.adoptRecords()
}

func (x *indexer) configure(ctx context.Context) error {
	if now := x.shared.policy(); !now.equal(x.policy) {
		if err := x.enforce(now); err != nil {
			return err
		}
	}
	stores := x.findStores(ctx)
	x.stores.Store(&stores)
	var roots []string
	for _, s := range stores {
		roots = append(roots, s.Roots()...)
	}
	x.watcher.follow(roots)
	clear(x.placer.roots)
	for _, r := range x.Host.List() {
		x.linking.Store(r.ID, struct{}{})
	}
	return nil
}

// survey queues the sources that have changed at or below paths, and returns
// the conversations that are no longer there.
func (x *indexer) survey(ctx context.Context, paths []string) (vanished []string) {
	listed, scopes := map[string]bool{}, map[string]bool{}
	for _, path := range paths {
		for _, s := range *x.stores.Load() {
			if !slices.ContainsFunc(s.Roots(), func(root string) bool { return within(path, root) }) {
				continue
			}
			sources, err := s.Sources(ctx, path)
			if err != nil {
				slog.Warn("history: cannot list conversations", "kind", s.kind, "err", err)
				continue
			}
			scopes[path] = true
			for _, src := range sources {
				id := idOf(s.kind, src.Conversation)
				listed[id], scopes[src.Path] = true, true
				x.consider(id, job{s, src})
			}
		}
	}
	if len(scopes) == 0 || ctx.Err() != nil {
		return nil
	}
	for id, old := range x.stamps {
		if !listed[id] && (scopes[old.Path] || slices.ContainsFunc(paths, func(path string) bool { return scopes[path] && within(old.Path, path) })) {
			vanished = append(vanished, id)
		}
	}
	return vanished
}

// consider queues a source unless it is as it was. Of two files of one
// conversation the newer counts.
func (x *indexer) consider(id string, j job) {
	old, known := x.stamps[id]
	if queued, ok := x.queue[id]; ok {
		old, known = stampOf(queued.Source), true
	}
	now := stampOf(j.Source)
	if known && (old == now || old.Path != now.Path && old.Modified >= now.Modified && isFile(old.Path)) {
		return
	}
	x.queue[id], x.ordered = j, nil
}

// readSome reads from the newest conversations for one transaction's worth.
func (x *indexer) readSome(ctx context.Context, t *index.Tx) error {
	if x.ordered == nil {
		x.ordered = slices.SortedFunc(maps.Keys(x.queue), func(a, b string) int { return x.queue[a].Modified.Compare(x.queue[b].Modified) })
	}
	for began := time.Now(); len(x.ordered) > 0 && t.TextSize() < batchText && time.Since(began) < batchTime; {
		id := x.ordered[len(x.ordered)-1]
		more, err := x.read(ctx, t, id, x.queue[id])
		if err != nil {
			return err
		}
		if !more {
			delete(x.queue, id)
			x.ordered = x.ordered[:len(x.ordered)-1]
		}
	}
	if len(x.queue) == 0 {
		x.queue, x.ordered = map[string]job{}, nil // release what the first indexing took
	}
	return nil
}

// locate returns where this machine keeps a conversation.
func (x *indexer) locate(id string) (job, error) {
	src, err := index.Read(x.index, func(v *index.View) (src source, err error) {
		err = v.Note(sourceNote+id, &src)
		return src, err
	})
	if err != nil {
		return job{}, err
	}
	for _, s := range *x.stores.Load() {
		if s.key() == src.Store && !src.Gone {
			return job{s, transcript.Source{Conversation: src.Session, Path: src.Stamp.Path}}, nil
		}
	}
	return job{}, api.Errorf(api.NotFound, "%s no longer has the CLI's file of conversation %s", x.Pool.Name(x.self), id).
		WithHint("`hesperctl history continue-as %s --kind KIND` goes on from a brief", id)
}
