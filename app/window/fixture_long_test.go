//go:build long && linux

package window_test

import (
	"path/filepath"
	"strings"
	"testing"

	"hesper/node/nodetest"
)

func TestWindowOpensWhereAnEarlierVersionLeftIt(t *testing.T) {
	archives, _ := filepath.Glob(filepath.Join(nodetest.Checkout(t), "node/e2e/testdata/state/*.tar.gz"))
	if len(archives) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, archive := range archives {
		t.Run(filepath.Base(archive), func(t *testing.T) {
			m := nodetest.New(t).Node("laptop")
			m.Run("tar", "xzf", archive, ".local/state/hesper/windows.json")
			d := newDesktop(t, m)
			m.Ctl("open")
			d.awaitWindows("Hesper")
			nodetest.Await(t, "the window to be in its place", func() bool {
				geometry := m.Exec(m.Command("xdotool", "getwindowfocus", "getwindowgeometry", "--shell"))
				return strings.Contains(geometry.Stdout, "X=120\nY=90\nWIDTH=900\nHEIGHT=600")
			})
		})
	}
}
