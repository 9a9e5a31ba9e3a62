package sock

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLongPathIsPrivateAndNamesThePeer(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("d", 150))
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(dir, "s")
	l, err := Listen(path)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("socket is %v, %v", info, err)
	}
	client, err := Dial(path)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	server, err := l.AcceptUnix()
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	if pid, err := Peer(server); err != nil || pid != os.Getpid() {
		t.Fatalf("peer is %d, %v", pid, err)
	}
}
