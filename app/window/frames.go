//go:build purego

package window

import (
	"encoding/json"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/google/renameio/v2"
	"github.com/wailsapp/wails/v3/pkg/application"
	"github.com/wailsapp/wails/v3/pkg/events"
)

const (
	framesVersion = 1
	// cascade is how far a window opens from the one before it.
	cascade = 28
)

// frame is a window's place and size while it is not maximised.
type frame struct {
	X         int  `json:"x"`
	Y         int  `json:"y"`
	Width     int  `json:"width"`
	Height    int  `json:"height"`
	Placed    bool `json:"placed"`
	Maximised bool `json:"maximised"`
}

// frames remembers where the person last put a wall, and an agent's own window.
type frames struct {
	file string // empty if it is not ours to write

	mu      sync.Mutex // guards the rest
	Version int        `json:"version"`
	Wall    frame      `json:"wall"`
	Solo    frame      `json:"solo"`
}

func loadFrames(file string) *frames {
	f := &frames{file: file, Version: framesVersion, Wall: frame{Width: 1280, Height: 800}, Solo: frame{Width: 960, Height: 640}}
	var saved frames
	data, err := os.ReadFile(file)
	switch {
	case err != nil || json.Unmarshal(data, &saved) != nil:
	case saved.Version > framesVersion:
		slog.Warn("window places are not remembered, because a newer Hesper wrote them", "file", file)
		f.file = ""
	case saved.Wall.Width > 0 && saved.Solo.Width > 0:
		f.Wall, f.Solo = saved.Wall, saved.Solo
	}
	return f
}

func (f *frames) of(solo bool) *frame {
	if solo {
		return &f.Solo
	}
	return &f.Wall
}

// restore puts a new window where the last was, or beside it if that is still open.
// If the display has gone, the window is centred on the main one.
func (f *frames) restore(options *application.WebviewWindowOptions, solo, beside bool) {
	f.mu.Lock()
	last := *f.of(solo)
	f.mu.Unlock()
	if beside {
		last.X, last.Y = last.X+cascade, last.Y+cascade
	} else if last.Maximised {
		options.StartState = application.WindowStateMaximised
	}
	screens := application.Get().Screen
	// Wails lists the displays beside the first window's opening, and has no event for it.
	for start := time.Now(); len(screens.GetAll()) == 0 && time.Since(start) < time.Second; {
		time.Sleep(time.Millisecond)
	}
	screen := screens.GetPrimary()
	for _, s := range screens.GetAll() {
		if last.Placed && s.Bounds.Contains(application.Point{X: last.X + last.Width/2, Y: last.Y + cascade}) {
			screen = s
			options.InitialPosition, options.X, options.Y = application.WindowXY, last.X, last.Y
			if !onMac { // there the place counts from a display's corner
				options.Screen, options.X, options.Y = s, last.X-s.WorkArea.X, last.Y-s.WorkArea.Y
			}
		}
	}
	if options.Width, options.Height = last.Width, last.Height; screen != nil {
		options.Width, options.Height = min(last.Width, screen.WorkArea.Width), min(last.Height, screen.WorkArea.Height)
	}
}

// follow saves w's frame whenever it changes.
func (f *frames) follow(w wall) {
	changed := func(*application.WindowEvent) {
		if bounds := w.Bounds(); bounds.Width > 0 && !w.IsFullscreen() && !w.IsMinimised() {
			f.note(w.solo, bounds, w.IsMaximised())
		}
	}
	w.OnWindowEvent(events.Common.WindowDidMove, changed)
	w.OnWindowEvent(events.Common.WindowDidResize, changed)
}

func (f *frames) note(solo bool, bounds application.Rect, maximised bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	last := f.of(solo)
	before := *last
	if last.Maximised = maximised; !maximised {
		*last = frame{X: bounds.X, Y: bounds.Y, Width: bounds.Width, Height: bounds.Height, Placed: true}
	}
	if *last != before && f.file != "" {
		data, _ := json.Marshal(f) // numbers always encode
		warn("remember the window's place", renameio.WriteFile(f.file, data, 0o600))
	}
}
