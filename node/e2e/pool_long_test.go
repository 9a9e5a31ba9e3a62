//go:build long

package e2e

import (
	"fmt"
	"testing"
)

func TestFiveMachinesConvergeAfterManyFaults(t *testing.T) {
	program := poolSkewedDaemon(t)
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			poolFaults(t, program, 2+seed, 300)
		})
	}
}
