package wall_test

import (
	"path/filepath"
	"testing"

	"hesper/app/wall/walltest"
)

// eachScript runs the scripts of a folder of page/tests side by side.
func eachScript(t *testing.T, folder string, run func(t *testing.T, script string)) {
	t.Helper()
	scripts, err := filepath.Glob(filepath.Join(walltest.Dir(t), "tests", folder, "*.test.ts"))
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no scripts in %s: %v", folder, err)
	}
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			run(t, script)
		})
	}
}

func TestUnits(t *testing.T) {
	eachScript(t, "unit", func(t *testing.T, script string) { walltest.Unit(t, script) })
}

// ONLY=TEXT narrows a script to the tests that have TEXT in their name.
func TestBrowser(t *testing.T) {
	eachScript(t, "browser", func(t *testing.T, script string) { t.Log(walltest.NewStage(t).Run(script)) })
}
