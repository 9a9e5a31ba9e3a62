package bundle_test

import (
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"

	"hesper/app/wall"
	"hesper/app/wall/bundle"
	"hesper/app/wall/page"
	"hesper/app/wall/walltest"
)

func TestEmbeddedSourceBuildsTheStockPage(t *testing.T) {
	walltest.Dir(t)
	builder := bundle.Builder{Libraries: wall.Libraries()}
	if _, err := builder.Page(fstest.MapFS{"main.tsx": {Data: []byte("alert(1)")}, "static/index.html": {}}); err != nil {
		t.Fatal(err)
	}
	files, err := builder.Page(page.Source()) // which must keep nothing of the first
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"index.html", "main.js", "main.css", "ghostty.wasm"} {
		if stock, _ := fs.ReadFile(wall.StockPage(), name); len(stock) == 0 || string(stock) != string(files[name]) {
			t.Errorf("%s differs from the one in dist; run `make wall-page`", name)
		}
	}
}

func TestPageReadsOnlyItsOwnFiles(t *testing.T) {
	for _, path := range []string{"../page_test.go", "/page.go", "https://cdn.example/x.js", "left-pad"} {
		source := fstest.MapFS{"main.tsx": {Data: []byte(`import "` + path + `";`)}}
		if _, err := (&bundle.Builder{Libraries: fstest.MapFS{}}).Page(source); err == nil || !strings.Contains(err.Error(), "neither a file of the page") {
			t.Errorf("importing %s: %v", path, err)
		}
	}
}
