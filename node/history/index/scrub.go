package index

import (
	"cmp"
	"database/sql"
	"errors"
)

// scrubNote says where the words of dropped text may still be. It is stored
// with the dropping, so that a scrub that a crash cut off is made up for.
const (
	scrubNote = "scrub"
	inWords   = "words"
	inLog     = "log"
)

// OweScrub has the next Scrub remove what this transaction drops.
func (t *Tx) OweScrub() error { return t.SetNote(scrubNote, inWords) }

// Scrub rewrites the full-text index and empties the log, which both keep the
// words of dropped text until then. It does nothing unless a scrub is owed.
func (x *Index) Scrub() error {
	owed, err := Read(x, (*View).scrubOwed)
	if err != nil || owed == "" {
		return err
	}
	err = x.Write(func(t *Tx) error {
		return cmp.Or(t.exec("INSERT INTO words (words) VALUES ('optimize')"), t.SetNote(scrubNote, inLog))
	})
	if err != nil {
		return err
	}
	if err := x.use(emptyLog); err != nil {
		return err
	}
	return x.Write(func(t *Tx) error {
		if owed, err := t.scrubOwed(); err != nil || owed != inLog { // more was dropped meanwhile
			return err
		}
		return t.SetNote(scrubNote, nil)
	})
}

func (v *View) scrubOwed() (where string, err error) {
	err = v.Note(scrubNote, &where)
	return where, err
}

func emptyLog(db *sql.DB) error {
	var busy bool
	err := db.QueryRow("PRAGMA wal_checkpoint(TRUNCATE)").Scan(&busy, new(int), new(int))
	if err == nil && busy {
		return errors.New("the log is in use")
	}
	return err
}
