//go:build long

package e2e

import "testing"

func TestAllOf100MBCrossesTheRelayUnread(t *testing.T) {
	t.Parallel()
	relayStream(t, "yes $typed | head -c 40000 >part; for i in $(seq 2520); do cat part; sleep 0.015; done", 100_000_000)
}
