package reshape

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing/fstest"
	"time"

	"hesper/node/api"
)

// bootTakes is how long a version has to report healthy once a browser loads it.
const bootTakes = 20 * time.Second

// page is one version of the wall, built.
type page struct {
	version, commit string
	files           fstest.MapFS
	source          source
	protected       []string

	mu      sync.Mutex // guards the rest
	timer   *time.Timer
	healthy bool
}

func (p *page) id() string {
	if p == nil {
		return ""
	}
	return p.version
}

func (w *Wall) build(src source) (*page, error) {
	built, err := w.Build(fstest.MapFS(src))
	if err != nil {
		return nil, err
	}
	if built["boot.js"], err = fs.ReadFile(w.Boot, "boot.js"); err != nil {
		return nil, err
	}
	p := &page{version: src.version(), source: src, files: fstest.MapFS{}}
	// First on the page, whatever the edits did to the rest of it.
	head := fmt.Sprintf(`<!doctype html><script src="boot.js" data-version=%q data-takes="%d"></script>`, p.version, bootTakes.Milliseconds())
	built["index.html"] = append([]byte(head), bytes.TrimPrefix(built["index.html"], []byte("<!doctype html>"))...)
	for name, data := range built {
		p.files[name] = &fstest.MapFile{Data: data}
	}
	return p, nil
}

// rebuild makes the working tree the preview, if it builds. The turn is held.
func (w *Wall) rebuild() {
	editing := w.editing()
	src, err := readFolder(w.dir)
	base := w.stock
	if w.kept != nil {
		base = w.kept
	}
	preview, problem := w.preview, ""
	switch version := src.version(); {
	case err != nil:
		problem = err.Error()
	case version == base.version:
		preview = nil
	case len(editing) > 1 || version == preview.id(): // no moment of several agents' work is known to be whole
	case version == w.broken:
		problem = w.state().Problem
	default:
		if built, err := w.build(src); err != nil {
			problem = "The wall does not build:\n" + err.Error()
		} else {
			built.protected = slices.DeleteFunc(src.differing(base.source), func(name string) bool { return !protected(name) })
			preview = built
		}
	}
	w.publish(func() {
		if w.preview, w.edits.Busy, w.edits.Problem = preview, len(editing) > 0, problem; preview == nil {
			w.good = nil
		}
	})
}

type pageFS func(name string) (fs.File, error)

func (f pageFS) Open(name string) (fs.File, error) { return f(name) }

// KeptPage is the wall that has the person's rights. Below stock/ it always has the stock wall.
func (w *Wall) KeptPage() fs.FS {
	return pageFS(func(name string) (fs.File, error) {
		if name, ok := strings.CutPrefix(name, "stock/"); ok {
			return w.Stock.Open(name)
		}
		return w.open(name, &w.kept)
	})
}

// PreviewPage is the wall with the edits that wait.
func (w *Wall) PreviewPage() fs.FS {
	return pageFS(func(name string) (fs.File, error) { return w.open(name, &w.preview) })
}

func (w *Wall) open(name string, which **page) (fs.File, error) {
	w.mu.Lock()
	p := *which
	w.mu.Unlock()
	if p == nil {
		return w.Stock.Open(name)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if name == "boot.js" && !p.healthy && p.timer == nil {
		p.timer = time.AfterFunc(bootTakes, func() { w.booted(p, "it did not finish starting") })
	}
	return p.files.Open(name)
}

// Booted takes a page's word on how it started, and returns once that has had its effect.
func (w *Wall) Booted(preview bool, version, problem string) {
	w.mu.Lock()
	p := w.kept
	if preview {
		p = w.preview
	}
	w.mu.Unlock()
	if p != nil && p.version == version {
		w.booted(p, api.Line(problem, 1000))
	}
}

func (w *Wall) booted(p *page, problem string) {
	p.mu.Lock()
	if p.healthy = p.healthy || problem == ""; p.timer != nil {
		p.timer.Stop()
	}
	healthy := p.healthy
	p.mu.Unlock()
	if healthy {
		w.mu.Lock()
		defer w.mu.Unlock()
		if p == w.preview {
			w.good = p
		}
		return
	}
	w.work(context.Background(), func(ctx context.Context) error {
		if p != w.kept && p != w.preview {
			return nil
		}
		problem = "The wall was put back, because this version failed to start: " + problem
		w.tell(ctx, p.version, problem)
		w.publish(func() {
			if w.broken, w.edits.Problem = p.version, problem; p == w.preview {
				w.preview = w.good
			}
		})
		if p != w.kept {
			return nil
		}
		w.saved.Kept = w.saved.Kept[:len(w.saved.Kept)-1]
		return w.save()
	})
}
