package move

import (
	"context"
	"database/sql"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"hesper/crdt/sqlite"
	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/pool"
	"hesper/node/project"
)

// Outbox is the queue of messages that wait for each agent.
type Outbox interface {
	Export(api.AgentID) (json.RawMessage, error)
	Import(id api.AgentID, exported json.RawMessage, attachments string) error
}

// Attachments keeps the files that each agent was given.
type Attachments interface {
	Folder(api.AgentID) string
	Forget(api.AgentID) error
}

// Parts are what moving is built on.
type Parts struct {
	Paths       api.Paths
	Router      *api.Router
	Pool        *pool.Pool
	Host        *agent.Host
	Roster      *agent.Roster
	Starter     *agent.Starter
	Notices     *agent.Notices
	Projects    *project.Registry
	Outbox      Outbox
	Attachments Attachments
}

// base is what the source, the target and the standby roles share.
type base struct {
	Parts
	Checkpoints *Checkpoints

	db     *sql.DB
	claims *claims
	// folders are where each agent left off on this machine.
	folders table[leftFolder]

	life  context.Context // ends at Close
	tasks sync.WaitGroup
	// owning orders, for each agent, the steps that change who owns it.
	owning keyedMutex
}

// Mover is this machine's side of every move, takeover and checkpoint.
type Mover struct {
	*base
	source  *source
	target  *target
	standby *standby
	end     context.CancelFunc
}

// Open loads what is stored, and registers the operations and hooks.
func Open(parts Parts) (*Mover, error) {
	db, err := sqlite.Open(filepath.Join(parts.Paths.State, "move.db"), schema)
	if err != nil {
		return nil, err
	}
	b := &base{Parts: parts, db: db, claims: openClaims(parts.Pool), folders: table[leftFolder]{db, "folder"}}
	m := &Mover{base: b}
	b.life, m.end = context.WithCancel(context.Background())
	b.Checkpoints = openCheckpoints(b)
	m.source = newSource(b)
	if m.target, err = openTarget(b); err != nil {
		m.end()
		_ = db.Close()
		return nil, err
	}
	m.standby = newStandby(b, m.source, m.target)
	m.servePlacement()
	m.serveOwnership()
	return m, nil
}

// Run finishes what a crash cut short, then does the periodic work.
func (m *Mover) Run(ctx context.Context) error {
	m.target.recover()
	for _, r := range m.Host.List() {
		m.review(r.ID)
	}
	m.standby.refreshAll("")
	m.tasks.Go(func() { m.watchBattery(ctx) })
	m.tasks.Go(func() { m.Checkpoints.dropIdle(ctx) })
	m.housekeep(ctx)
	return nil
}

// Close waits for the work in progress to stop at a step that can be resumed.
func (m *Mover) Close() error {
	m.end()
	m.tasks.Wait()
	return m.db.Close()
}

func (b *base) self() api.MachineID { return b.Pool.Self() }

// caller is the machine that a call came from.
func (b *base) caller(ctx context.Context) api.MachineID {
	if from := api.CallerOf(ctx); from.Remote() {
		return from.Machine
	}
	return b.self()
}

func (b *base) path(names ...string) string {
	return filepath.Join(append([]string{b.Paths.State, "move"}, names...)...)
}

func (b *base) transferLimit() int64 { return b.Host.Settings().Get().MaxTransferMB << 20 }

// warn logs the failure of a step that nobody waits for.
func warn(what string, id api.AgentID, err error) {
	if err != nil && api.CodeOf(err) != api.Cancelled {
		slog.Warn("cannot "+what, "agent", id, "err", err)
	}
}

// reached marks a step of a move. A test holds the daemon there, to kill it or
// cut its link, with a named pipe in the folder HESPER_TEST_MOVE_STEPS.
func reached(step string) {
	if dir := os.Getenv("HESPER_TEST_MOVE_STEPS"); dir != "" {
		_, _ = os.ReadFile(filepath.Join(dir, step))
	}
}

// keyedMutex is a lock for each key. Its zero value is ready to use.
type keyedMutex struct {
	mu   sync.Mutex
	held map[string]chan struct{}
}

func (k *keyedMutex) lock(key string) (unlock func()) {
	k.mu.Lock()
	for k.held[key] != nil {
		released := k.held[key]
		k.mu.Unlock()
		<-released
		k.mu.Lock()
	}
	defer k.mu.Unlock()
	if k.held == nil {
		k.held = map[string]chan struct{}{}
	}
	released := make(chan struct{})
	k.held[key] = released
	return func() {
		k.mu.Lock()
		defer k.mu.Unlock()
		delete(k.held, key)
		close(released)
	}
}
