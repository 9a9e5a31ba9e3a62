package sqlite

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestMigratesForwardAndRefusesNewer(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name", "a.db")
	first, second := "CREATE TABLE t(a); INSERT INTO t VALUES (7)", "ALTER TABLE t ADD b DEFAULT 8"
	db, err := Open(path, first)
	if err != nil {
		t.Fatal(err)
	}
	db.Close()
	if db, err = Open(path, first, second); err != nil {
		t.Fatal(err)
	}
	var sum int
	if err := db.QueryRow("SELECT sum(a + b) FROM t").Scan(&sum); err != nil || sum != 15 {
		t.Fatalf("got %d, %v", sum, err)
	}
	db.Close()
	if _, err := Open(path, first); !errors.Is(err, ErrNewer) {
		t.Fatalf("opening a newer format: %v", err)
	}
}

func TestNamesDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	if err := os.WriteFile(path, []byte(strings.Repeat("garbage", 1000)), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(path, "CREATE TABLE t(a)"); !Damaged(err) {
		t.Fatalf("got %v", err)
	}
}
