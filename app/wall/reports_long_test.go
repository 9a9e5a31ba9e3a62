//go:build long

package wall_test

import (
	"testing"

	"hesper/app/wall/walltest"
)

func TestFocusReportsAndCursorColour(t *testing.T) {
	t.Log(walltest.NewStage(t).Run("tests/reports.ts"))
}
