//go:build long

package wall_test

import (
	"cmp"
	"os"
	"testing"

	"hesper/app/wall/walltest"
)

// TestPictures checks every surface with axe in light and dark, with 0, 1, 16 and
// 64 agents, and saves a picture of each in the folder PICTURES.
func TestPictures(t *testing.T) {
	t.Log(walltest.NewStage(t).Run("tests/pictures.ts", "PICTURES="+cmp.Or(os.Getenv("PICTURES"), t.TempDir())))
}
