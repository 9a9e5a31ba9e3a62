// Package forward makes a port of another machine's loopback reachable at a
// port of this one's. Forwards are stored, and come back with the daemon.
package forward

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"

	"hesper/crdt/sqlite"
	"hesper/node/api"
	"hesper/node/event"
)

// Peers is what forwards need of the pool.
type Peers interface {
	Self() api.MachineID
	Resolve(nameOrID string) (api.MachineID, error)
	Name(api.MachineID) string
	// Open opens a stream of Protocol.
	Open(context.Context, api.MachineID) (Stream, error)
}

// Forwards holds this machine's forwards, and serves other machines'.
type Forwards struct {
	db              *sql.DB
	peers           Peers
	allowed         func() bool
	settingsChanged *event.Signal

	mu      sync.Mutex
	tunnels []*tunnel
}

// Open starts the forwards stored at path. allowed says whether other machines
// may reach this one's ports, and is asked again when settingsChanged is raised.
func Open(path string, peers Peers, allowed func() bool, settingsChanged *event.Signal) (*Forwards, error) {
	db, err := sqlite.Open(path, "CREATE TABLE forwards (local_port INTEGER PRIMARY KEY, machine TEXT NOT NULL, port INTEGER NOT NULL)")
	if err != nil {
		return nil, err
	}
	f := &Forwards{db: db, peers: peers, allowed: allowed, settingsChanged: settingsChanged}
	if err := f.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("read %s: %w", path, err), f.Close())
	}
	return f, nil
}

func (f *Forwards) load() error {
	var saved tunnel
	dest := []any{&saved.localPort, &saved.machine, &saved.port}
	return sqlite.Each(f.db, "SELECT local_port, machine, port FROM forwards", nil, dest, func() error {
		t := &tunnel{peers: f.peers, localPort: saved.localPort, machine: saved.machine, port: saved.port}
		t.note(t.listen(t.localPort))
		f.tunnels = append(f.tunnels, t)
		return nil
	})
}

// Register serves the operations on forwards.
func (f *Forwards) Register(r *api.Router) {
	api.ForwardsList.Handle(r, f.list)
	api.ForwardsAdd.Handle(r, f.add)
	api.ForwardsRemove.Handle(r, f.remove)
}

// Close closes the local ports and their connections.
func (f *Forwards) Close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range f.tunnels {
		if t.stop != nil {
			t.stop()
		}
	}
	return f.db.Close()
}

// Problems names the forwards whose local port was taken when the daemon started.
func (f *Forwards) Problems() (problems []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, t := range f.tunnels {
		if v := t.view(); t.stop == nil {
			problems = append(problems, fmt.Sprintf("%s; `hesperctl forwards add %s:%d` tries again", v.Problem, v.Machine, v.Port))
		}
	}
	return problems
}

func (f *Forwards) listensOn(port int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.tunnels, func(t *tunnel) bool { return t.localPort == port && t.stop != nil })
}

func (f *Forwards) list(context.Context, api.None) ([]api.Forward, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	views := []api.Forward{}
	for _, t := range f.tunnels {
		views = append(views, t.view())
	}
	slices.SortFunc(views, func(a, b api.Forward) int { return a.LocalPort - b.LocalPort })
	return views, nil
}

func (f *Forwards) add(ctx context.Context, ref api.ForwardRef) (api.Forward, error) {
	if ref.Port < 1 || ref.Port > 65535 || ref.LocalPort < 0 || ref.LocalPort > 65535 {
		return api.Forward{}, api.Errorf(api.Usage, "a port is a number from 1 to 65535")
	}
	machine, err := f.peers.Resolve(ref.Machine)
	if err != nil {
		return api.Forward{}, err
	}
	if machine == f.peers.Self() {
		return api.Forward{}, api.Errorf(api.Usage, "%s is this machine: use localhost:%d", f.peers.Name(machine), ref.Port)
	}
	t := &tunnel{peers: f.peers, machine: machine, port: ref.Port}
	// The server may well be started later; any other failure would last.
	if err = t.probe(ctx); err != nil && api.CodeOf(err) != api.NotFound {
		return api.Forward{}, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	t, keepErr := f.keep(t, ref.LocalPort)
	if keepErr != nil {
		return api.Forward{}, keepErr
	}
	t.note(err)
	return t.view(), nil
}

// keep starts and stores t, unless a forward to the same server is running.
// It needs mu.
func (f *Forwards) keep(t *tunnel, localPort int) (*tunnel, error) {
	same := func(other *tunnel) bool { return other.machine == t.machine && other.port == t.port }
	preferred := t.port
	if at := slices.IndexFunc(f.tunnels, same); at >= 0 {
		old := f.tunnels[at]
		if old.stop != nil && localPort != 0 && localPort != old.localPort {
			return nil, api.Errorf(api.Exists, "that port is already forwarded, at %s", old.view().URL).
				WithHint("run `hesperctl forwards rm %d` first", old.localPort)
		}
		if old.stop != nil {
			return old, nil
		}
		preferred = old.localPort
	}
	err := t.listen(cmp.Or(localPort, preferred))
	if err != nil && localPort == 0 {
		err = t.listen(0)
	}
	if err != nil {
		return nil, err
	}
	_, err = f.db.Exec("DELETE FROM forwards WHERE machine = ?2 AND port = ?3; REPLACE INTO forwards VALUES (?1, ?2, ?3)", t.localPort, t.machine, t.port)
	if err != nil {
		t.stop()
		return nil, err
	}
	// Whatever t replaces was not listening.
	f.tunnels = append(slices.DeleteFunc(f.tunnels, func(old *tunnel) bool { return same(old) || old.localPort == t.localPort }), t)
	return t, nil
}

func (f *Forwards) remove(_ context.Context, ref api.ForwardRef) (api.Forward, error) {
	var machine api.MachineID
	if ref.Machine != "" {
		var err error
		if machine, err = f.peers.Resolve(ref.Machine); err != nil {
			return api.Forward{}, api.AsError(err).WithHint("a forward can also be removed by its local port")
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	at := slices.IndexFunc(f.tunnels, func(t *tunnel) bool {
		return t.localPort == ref.LocalPort || t.machine == machine && t.port == ref.Port
	})
	if at < 0 {
		return api.Forward{}, api.Errorf(api.NotFound, "there is no such forward").WithHint("`hesperctl forwards ls` lists them")
	}
	t := f.tunnels[at]
	if _, err := f.db.Exec("DELETE FROM forwards WHERE local_port = ?", t.localPort); err != nil {
		return api.Forward{}, err
	}
	f.tunnels = slices.Delete(f.tunnels, at, at+1)
	if t.stop != nil {
		t.stop()
	}
	return t.view(), nil
}
