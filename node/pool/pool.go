// Package pool is this machine's place among the others: who the members are,
// which are reachable, what each may do here, and the calls, streams and files
// that pass between them.
//
// Every check is made by the machine that serves a request, against its own
// statements. What this machine knows of its rights elsewhere is only for show.
package pool

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"database/sql"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"hesper/crdt"
	"hesper/crdt/sqlite"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/pool/trust"
	"hesper/transport"
	"hesper/transport/bulk"
)

// Config sets up a Pool.
type Config struct {
	// Dir is the state folder.
	Dir    string
	Key    ed25519.PrivateKey
	Docs   *crdt.Store
	Router *api.Router
	// Name is HESPER_MACHINE; without it the host's name is used once.
	Name   string
	Listen []string
	NoMDNS bool
	// Settings returns the settings in force. Call Refresh when they change.
	Settings func() Settings
}

// Settings is what the pool takes from settings.json.
type Settings struct {
	MaxTransferMB   int64
	StaticAddresses map[string][]string
}

// Pool implements [api.Machines]. All its methods are safe for concurrent use.
type Pool struct {
	cfg    Config
	self   api.MachineID
	former []api.MachineID
	db     *sql.DB

	ledger *ledger
	// deciding serialises changes to roll.
	deciding sync.Mutex
	roll     atomic.Pointer[trust.Roll]
	// rights is raised when roll has changed.
	rights event.Signal

	network  network
	view     view
	services services
	pairing  pairingDesk
	blobs    blobs
	audit    *auditLog
	twin     atomic.Bool

	stops []func()
}

var migrations = []string{`
CREATE TABLE statements (author TEXT, key TEXT, value BLOB NOT NULL, PRIMARY KEY (author, key)) WITHOUT ROWID;
CREATE TABLE notes (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;`,
}

// Open reads the pool's state and registers its operations. It touches no
// network until Run.
func Open(cfg Config) (*Pool, error) {
	db, err := sqlite.Open(filepath.Join(cfg.Dir, "pool.db"), migrations...)
	if err != nil {
		return nil, err
	}
	p := &Pool{cfg: cfg, self: trust.IDOf(cfg.Key), db: db, audit: newAuditLog(filepath.Join(cfg.Dir, "audit.log"))}
	p.blobs.spool = &bulk.Spool{Dir: filepath.Join(cfg.Dir, "transfers"), Limit: func() int64 { return cfg.Settings().MaxTransferMB << 20 }}
	p.blobs.spool.Sweep()
	if err := p.load(); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	p.Handle(syncProtocol, api.RightMember, p.serveSync)
	p.Handle(callProtocol, api.RightMember, p.serveCalls)
	p.Handle(bulkProtocol, api.RightControl, p.serveBulk)
	p.register(cfg.Router)
	return p, nil
}

func (p *Pool) load() (err error) {
	if p.ledger, err = openLedger(p.db, p.cfg.Docs); err != nil {
		return err
	}
	p.stops = append(p.stops, p.ledger.stop)
	p.recall(formerKeys, &p.former)
	p.roll.Store(trust.NewRoll(p.self, nil))
	docs := p.cfg.Docs
	docs.SetMembers(func(a crdt.Author) bool { return p.Roll().IsMember(api.MachineID(a)) })
	docs.SetReaders(func(peer crdt.Author, doc crdt.Doc) bool {
		return !strings.HasPrefix(doc.Name, historyDocs) || p.SharesHistory(api.MachineID(doc.Owner), api.MachineID(peer))
	})
	p.stops = append(p.stops,
		StatementsOf[trust.Statement](p, trustKind).Watch(func(Statement[trust.Statement]) { p.network.reconsider.Raise() }),
		docs.Watch(addressDoc, func(crdt.Event) { p.network.reconsider.Raise() }),
		docs.OnIdentity(func(found crdt.Identity) { p.twin.Store(p.twin.Load() || found == crdt.Twin) }))
	if err := p.decide(nil); err != nil {
		return err
	}
	return p.decide(p.nameSelf)
}

// historyDocs starts the names of the documents that --no-history holds back.
const historyDocs = "history"

// nameSelf names a new machine, and follows a change of HESPER_MACHINE. A
// rename in between stands. The host's name is not followed: a Mac's changes
// with the network.
func (p *Pool) nameSelf(roll *trust.Roll) ([]trust.Statement, error) {
	own, named := roll.OwnName(p.self)
	if named && (p.cfg.Name == "" || p.cfg.Name == own.Configured) {
		return nil, nil
	}
	host, _ := os.Hostname()
	host, _, _ = strings.Cut(strings.ToLower(host), ".")
	return []trust.Statement{{Name: &trust.Name{Name: trust.CleanName(cmp.Or(p.cfg.Name, host)), Configured: p.cfg.Name}}}, nil
}

// Run keeps this machine connected to the others until ctx ends.
func (p *Pool) Run(ctx context.Context) error {
	p.network.start(ctx)
	defer p.stopNetwork()
	return p.network.reconsider.Until(ctx, func() (bool, error) {
		if err := p.decide(nil); err != nil {
			slog.Error("cannot store the pool's statements", "err", err)
		}
		p.reconcile()
		return false, nil
	})
}

// Refresh applies changed settings.
func (p *Pool) Refresh() { p.network.reconsider.Raise() }

// Close follows the end of Run.
func (p *Pool) Close() error {
	for _, stop := range p.stops {
		stop()
	}
	return errors.Join(p.audit.close(), p.db.Close())
}

// Self is this machine's id.
func (p *Pool) Self() api.MachineID { return p.self }

// Key is this machine's device key.
func (p *Pool) Key() ed25519.PrivateKey { return p.cfg.Key }

// Roll is the pool's membership and rights at this moment.
func (p *Pool) Roll() *trust.Roll { return p.roll.Load() }

// Problems lists what `hesperctl status` should show.
func (p *Pool) Problems() (problems []string) {
	if p.Roll().Revoked(p.self) {
		problems = append(problems, "this machine was revoked from its pool: `hesperctl pair --new-key` joins again")
	}
	if p.isTwin() {
		problems = append(problems, transport.TwinProblem)
	}
	return append(problems, p.networkProblems()...)
}
