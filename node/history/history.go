// Package history makes every conversation of the pool one search away, also
// while its machine is off.
//
// Each machine indexes its own CLIs' transcripts and publishes a small record of
// each in a document for its month. A record names the version of its text, so
// the machines that control the source see what they lack, and pull it: the text
// for their search index, and for recent conversations the CLI's own files.
// Nothing polls. Operations are served from the local index.
package history

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"hesper/crdt"
	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/history/index"
	"hesper/node/pool"
	"hesper/node/project"
	"hesper/node/settings"
)

// Config is what History needs of the node.
type Config struct {
	Paths    api.Paths
	Router   *api.Router
	Settings *settings.Store
	Docs     *crdt.Store
	Pool     *pool.Pool
	Projects *project.Registry
	Host     *agent.Host
	Roster   *agent.Roster
	Starter  *agent.Starter
}

// shared is what all the parts of History use.
type shared struct {
	Config
	self  api.MachineID
	index *index.Index
	marks *marks
}

// History is a node's History.
type History struct {
	*shared
	services []func(context.Context) error
}

// Open opens the index and registers the operations.
func Open(cfg Config) (*History, error) {
	s := &shared{Config: cfg, self: cfg.Pool.Self()}
	if err := errors.Join(os.RemoveAll(s.folder("tmp")), os.MkdirAll(s.folder("tmp"), 0o700)); err != nil {
		return nil, err
	}
	var err error
	if s.index, err = index.Open(s.folder("index.db")); err != nil {
		return nil, err
	}
	if s.marks, err = openMarks(cfg.Docs, cfg.Pool); err != nil {
		return nil, errors.Join(err, s.index.Close())
	}
	own := newIndexer(s)
	mirrors := newMirrors(s, own)
	copier := newCopier(s, mirrors)
	records := newRecords(s, copier)
	queries := &queries{s, own}
	continuer := &continuer{queries, mirrors}
	eraser := &eraser{queries: queries, mirrors: mirrors}
	for _, part := range []interface{ register(*api.Router) }{
		queries, continuer, eraser, copier, mirrors, &starter{shared: s, own: own},
	} {
		part.register(cfg.Router)
	}
	return &History{s, []func(context.Context) error{own.run, records.run, copier.run, mirrors.run, mirrors.scrub, eraser.run}}, nil
}

// Run indexes and replicates until ctx ends.
func (h *History) Run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	for _, service := range h.services {
		g.Go(func() error { return service(ctx) })
	}
	return g.Wait()
}

// Close closes the index.
func (h *History) Close() error {
	h.marks.stop()
	return h.index.Close()
}

func (s *shared) folder(names ...string) string {
	return filepath.Join(append([]string{s.Paths.State, "history"}, names...)...)
}

// idOf names a conversation, the same on every machine.
func idOf(kind api.Kind, session string) string {
	if session == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(string(kind) + "/" + session))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:10])
}

// retryAfter is the pause after background work has failed, as on a full disk.
const retryAfter = 10 * time.Second

// bell wakes one goroutine. Rings that come before it looks count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// serve runs step now, at each ring, and after the pause that it asks for, if
// that is not zero. History is never worth ending the daemon for, so a failure
// is logged and tried again.
func (b bell) serve(ctx context.Context, what string, step func(context.Context) (again time.Duration, err error)) error {
	for {
		again, err := step(ctx)
		if err != nil && ctx.Err() == nil {
			slog.Warn("history: cannot "+what, "err", err)
			again = retryAfter
		}
		var due <-chan time.Time
		if again > 0 {
			due = time.After(again)
		}
		select {
		case <-b:
		case <-due:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// atOnce is the pause of a step that has more to do.
const atOnce = time.Nanosecond

// within reports whether path is dir or below it.
func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, strings.TrimSuffix(dir, "/"))
	return ok && dir != "" && (rest == "" || rest[0] == '/')
}
