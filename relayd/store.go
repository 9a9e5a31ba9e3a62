package relayd

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/libp2p/go-libp2p/core/crypto"
	"github.com/libp2p/go-libp2p/core/peer"
)

const (
	rosterFile    = "members.json"
	keyFile       = "identity.key"
	rosterVersion = 1
)

// Store is a relay's state folder. The server and the operator's commands
// share it through a file lock, and the server watches it for their changes.
type Store struct {
	dir string
	key crypto.PrivKey
	id  peer.ID
}

// OpenStore opens dir, giving it an identity if it has none.
func OpenStore(dir string) (*Store, error) {
	s := &Store{dir: dir}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// Files written by another user, even root, would lock the server out.
	if info, err := os.Stat(s.path(keyFile)); err == nil {
		if owner := int(info.Sys().(*syscall.Stat_t).Uid); owner != os.Geteuid() {
			return nil, fmt.Errorf("%s belongs to user %d: run hesper-relay as that user", dir, owner)
		}
	}
	if err := s.locked(s.loadKey); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

func (s *Store) locked(do func() error) error {
	lock := flock.New(s.path("members.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return do()
}

func (s *Store) loadKey() error {
	data, err := os.ReadFile(s.path(keyFile))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = s.makeKey()
	}
	if err != nil {
		return err
	}
	if s.key, err = crypto.UnmarshalPrivateKey(data); err != nil {
		return fmt.Errorf("%s is damaged; restore it from a backup: %w", s.path(keyFile), err)
	}
	s.id, err = peer.IDFromPrivateKey(s.key)
	return err
}

func (s *Store) makeKey() ([]byte, error) {
	key, _, err := crypto.GenerateKeyPair(crypto.Ed25519, 0)
	if err != nil {
		return nil, err
	}
	data, err := crypto.MarshalPrivateKey(key)
	if err != nil {
		return nil, err
	}
	return data, s.write(keyFile, data)
}

func (s *Store) write(name string, data []byte) error {
	return renameio.WriteFile(s.path(name), data, 0o600, renameio.WithTempDir(s.dir))
}

func (s *Store) read() (*roster, error) {
	path := s.path(rosterFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &roster{Version: rosterVersion}, nil
	}
	if err != nil {
		return nil, err
	}
	var r roster
	err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &r)
	switch {
	case r.Version > rosterVersion:
		return nil, fmt.Errorf("%s was written by a newer hesper-relay: update this one", path)
	case err != nil:
		return nil, fmt.Errorf("%s is damaged: %w", path, err)
	case r.Version < 1 || slices.Contains(r.Pools, nil):
		return nil, fmt.Errorf("%s is damaged: it is not a list of members", path)
	}
	return &r, nil
}

// update stores what change does to the roster, unless it fails or does nothing.
func (s *Store) update(change func(*roster) error) error {
	return s.locked(func() error {
		r, err := s.read()
		if err != nil {
			return err
		}
		before := r.encode()
		if err := change(r); err != nil {
			return err
		}
		if after := r.encode(); !bytes.Equal(before, after) {
			return s.write(rosterFile, after)
		}
		return nil
	})
}

func (r *roster) encode() []byte {
	data, _ := json.MarshalIndent(r, "", "  ") // strings, and times that came from JSON or a clock
	return append(data, '\n')
}
