//go:build long

package wall_test

import (
	"cmp"
	"os"
	"testing"

	"hesper/app/wall/walltest"
)

// TestReviewPictures saves the stages of a review, in light and dark, in the folder PICTURES.
func TestReviewPictures(t *testing.T) {
	t.Log(walltest.NewStage(t).Run("tests/browser/review.test.ts", "PICTURES="+cmp.Or(os.Getenv("PICTURES"), t.TempDir())))
}
