package wall

import (
	"embed"
	"hash/crc32"
	"io/fs"
	"net/http"
	"path"
	"strconv"
	"strings"
)

// dist is filled by app/wall/generate. It is empty in a fresh clone.
//
//go:embed all:dist
var dist embed.FS

// StockPage returns the page that this program was built with.
func StockPage() fs.FS { return distFolder("page") }

// Libraries returns the bundled third-party code that the page's source imports.
func Libraries() fs.FS { return distFolder("lib") }

// Boot holds boot.js, which watches an edited page start.
func Boot() fs.FS { return distFolder("boot") }

func distFolder(name string) fs.FS {
	folder, err := fs.Sub(dist, "dist/"+name)
	if err != nil {
		panic(err) // only an invalid path fails
	}
	return folder
}

// contentTypes does not rest on the system's table, where a wrong entry would
// make the browser refuse the page's script.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".wasm": "application/wasm", ".woff2": "font/woff2", ".svg": "image/svg+xml", ".txt": "text/plain; charset=utf-8",
}

func files(page fs.FS) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, "/")
		if name == "" {
			name = "index.html"
		}
		data, err := fs.ReadFile(page, name)
		if err != nil || contentTypes[path.Ext(name)] == "" {
			http.NotFound(w, r)
			return
		}
		tag := `"` + strconv.FormatUint(uint64(crc32.ChecksumIEEE(data)), 36) + `"`
		w.Header().Set("ETag", tag)
		if r.Header.Get("If-None-Match") == tag {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.Header().Set("Content-Type", contentTypes[path.Ext(name)])
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
		_, _ = w.Write(data) // the browser asks again
	}
}
