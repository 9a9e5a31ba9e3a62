package crdt

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
)

// maxStrikes is how often the process may die on one change. Once is not proof:
// it may have been killed at that moment.
const maxStrikes = 2

// quarantine keeps a change that aborts Automerge from aborting every start.
// A file names the change being applied; it is written without a sync, which is
// enough to outlive the process.
type quarantine struct {
	file *os.File
	log  *slog.Logger
	held map[hash]bool
}

func openQuarantine(path string, disk *disk, log *slog.Logger) (*quarantine, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	q := &quarantine{file: file, log: log}
	if err := q.recover(disk); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return q, nil
}

func (q *quarantine) recover(disk *disk) error {
	var last hash
	if _, err := q.file.ReadAt(last[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if last != (hash{}) {
		q.log.Error("the daemon ended while applying a change", "change", hex.EncodeToString(last[:]))
		if err := disk.strike(last); err != nil {
			return err
		}
	}
	var err error
	if q.held, err = disk.struck(maxStrikes); err != nil {
		return err
	}
	return q.note(hash{})
}

func (q *quarantine) note(h hash) error {
	if _, err := q.file.WriteAt(h[:], 0); err != nil {
		return fmt.Errorf("note the change being applied: %w", err)
	}
	return nil
}

func (q *quarantine) holds(h hash) bool { return q.held[h] }

// watch runs apply with h on record. A change that merely fails is held until
// the next start.
func (q *quarantine) watch(h hash, apply func() error) error {
	if err := q.note(h); err != nil {
		return err
	}
	err := apply()
	if err != nil {
		q.log.Error("a signed change cannot be applied", "change", hex.EncodeToString(h[:]), "err", err)
		q.held[h] = true
	}
	return errors.Join(err, q.note(hash{}))
}

func (q *quarantine) close() error { return q.file.Close() }
