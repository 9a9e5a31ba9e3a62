package node

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"hesper/crdt/sqlite"
)

// losses says what a fresh start of each database costs. History rebuilds its own.
var losses = map[string]string{
	"agents.db":    "agents were restored from the copies in their folders",
	"outbox.db":    "messages that were waiting were not delivered",
	"reports.db":   "reports that were waiting were not delivered",
	"projects.db":  "this machine's set-up commands need `hesperctl projects update` again",
	"documents.db": "this machine has forgotten its pool, so pair it again",
}

// setAsideDamage lets the daemon start without a database that is damaged. The
// file is kept, and is a problem in `hesperctl status` until someone removes it.
func (n *Node) setAsideDamage() error {
	aside := filepath.Join(n.Paths.State, "damaged")
	for name := range losses {
		path := filepath.Join(n.Paths.State, name)
		if !sqlite.IsDamaged(path) {
			continue
		}
		to := filepath.Join(aside, name, time.Now().Format("20060102-150405.000"))
		if err := os.MkdirAll(to, 0o700); err != nil {
			return err
		}
		for _, suffix := range []string{"-shm", "-wal", ""} {
			if err := os.Rename(path+suffix, filepath.Join(to, name+suffix)); err != nil && !os.IsNotExist(err) {
				return err
			}
		}
	}
	n.Report(func() (problems []string) {
		found, _ := os.ReadDir(aside)
		for _, entry := range found {
			problems = append(problems, fmt.Sprintf("%s was damaged: %s; remove %s to clear this", entry.Name(), losses[entry.Name()], aside))
		}
		return problems
	})
	return nil
}
