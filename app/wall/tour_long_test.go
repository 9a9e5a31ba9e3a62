//go:build long

package wall_test

import (
	"testing"

	"hesper/app/wall/walltest"
)

// TestTour goes through every surface twice: without a pointer, and without a key.
func TestTour(t *testing.T) {
	eachScript(t, "tour", func(t *testing.T, script string) {
		for _, hand := range []string{"keyboard", "mouse"} {
			t.Run(hand, func(t *testing.T) { t.Log(walltest.NewStage(t).Run(script, "HAND="+hand)) })
		}
	})
}
