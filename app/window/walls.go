//go:build purego

package window

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/wailsapp/wails/v3/pkg/application"
	"github.com/wailsapp/wails/v3/pkg/events"

	"hesper/app/daemon"
	"hesper/node/api"
)

// walls are the app's windows.
type walls struct {
	daemon *daemon.Conn
	menu   *menuBar
	frames *frames

	// showing makes two quick requests for the wall open one window.
	showing sync.Mutex
	// mu guards the rest. Never call Wails with it held: such calls wait for the main thread.
	mu     sync.Mutex
	origin string
	// recent has the last focused window last.
	recent []wall
}

type wall struct {
	*application.WebviewWindow
	// solo is set on the window of a single agent.
	solo bool
}

func newWalls(paths api.Paths) *walls {
	return &walls{daemon: daemon.Connect(paths), frames: loadFrames(filepath.Join(paths.State, "windows.json"))}
}

// last returns the most recently focused window, or nil.
func (ws *walls) last(orSolo bool) *application.WebviewWindow {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, w := range slices.Backward(ws.recent) {
		if orSolo || !w.solo {
			return w.WebviewWindow
		}
	}
	return nil
}

// has reports whether a window of that kind is open.
func (ws *walls) has(solo bool) bool {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return slices.ContainsFunc(ws.recent, func(w wall) bool { return w.solo == solo })
}

func (ws *walls) focused() bool {
	w := ws.last(true)
	return w != nil && w.IsFocused()
}

// address starts the daemon if need be, and gets a fresh ticket.
func (ws *walls) address(route string) (string, bool) {
	address, err := api.WallOpen.Call(context.Background(), ws.daemon, api.OpenWall{Route: route})
	if err != nil {
		slog.Error("open the wall", "error", err)
		application.Get().Dialog.Error().SetTitle("Hesper cannot open the wall").SetMessage(err.Error()).Show()
		return "", false
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.origin, _, _ = strings.Cut(address.URL, "/#")
	return address.URL + "&app=1", true
}

// show brings a wall to the front, at route if there is one.
func (ws *walls) show(route string) {
	ws.showing.Lock()
	defer ws.showing.Unlock()
	w := ws.last(false)
	if w == nil {
		ws.open(route, nil)
		return
	}
	// Only the fragment differs, so the page stays loaded.
	if address, ok := ws.address(route); ok {
		w.SetURL(address)
	}
	w.UnMinimise()
	w.Show()
	w.Focus()
}

// open makes a window with the page's own view parameters.
func (ws *walls) open(route string, view url.Values) *application.WebviewWindow {
	address, ok := ws.address(route)
	if !ok {
		return nil
	}
	options := application.WebviewWindowOptions{
		Title: "Hesper", URL: address + "&" + view.Encode(), MinWidth: 360, MinHeight: 240,
	}
	solo := view.Get("solo") != ""
	ws.frames.restore(&options, solo, ws.has(solo))
	if !onMac {
		options.EnableFileDrop = true
		// Wails takes these for undo and redo, and Ctrl+Z belongs to the terminal.
		options.KeyBindings = map[string]func(application.Window){
			"ctrl+z":       func(w application.Window) { call(w, "hesperApp.press", "ctrl+z") },
			"ctrl+shift+z": func(w application.Window) { call(w, "hesperApp.press", "ctrl+shift+z") },
		}
	}
	w := wall{application.Get().Window.NewWithOptions(options), solo}
	ws.reorder(w, true)
	w.OnWindowEvent(events.Common.WindowFocus, func(*application.WindowEvent) {
		ws.raise(w)
		ws.menu.refresh()
	})
	w.RegisterHook(events.Common.WindowClosing, func(*application.WindowEvent) {
		ws.reorder(w, false)
		go ws.menu.forget(w.ID())
	})
	ws.frames.follow(w)
	return w.WebviewWindow
}

func (ws *walls) reorder(w wall, keep bool) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.recent = slices.DeleteFunc(ws.recent, func(other wall) bool { return other == w }); keep {
		ws.recent = append(ws.recent, w)
	}
}

// raise ignores a late event of a window that has closed.
func (ws *walls) raise(w wall) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if at := slices.Index(ws.recent, w); at >= 0 {
		ws.recent = append(slices.Delete(ws.recent, at, at+1), w)
	}
}

// run carries out a menu's command, as its chord if it has one.
func (ws *walls) run(id, chord string) {
	w := ws.last(true)
	switch surface, opens := strings.CutPrefix(id, "open."); {
	case w != nil && chord != "":
		call(w, "hesperApp.press", chord)
	case w != nil:
		call(w, "hesper.run", id)
	case opens:
		ws.show(surface)
	case id == "agent.new":
		if w = ws.open("", nil); w != nil {
			call(w, "hesper.run", id)
		}
	case opensWindow(id):
		ws.show("")
	}
}

// opensWindow reports whether a command can run while there is no window.
func opensWindow(id string) bool {
	return strings.HasPrefix(id, "open.") || id == "agent.new" || id == "window.new" || id == "view.wall"
}

func call(w application.Window, function string, argument any) {
	quoted, _ := json.Marshal(argument) // text, numbers and bytes always encode
	w.ExecJS(fmt.Sprintf("%s(%s)", function, quoted))
}

// receive handles a message from the page's trusted/native.ts.
func (ws *walls) receive(w application.Window, text string, from *application.OriginInfo) {
	ws.mu.Lock()
	origin := ws.origin
	ws.mu.Unlock()
	var message struct {
		Type, Text string
		Keys       map[string]string
		Paths      []string
		X, Y       int
		commandStates
	}
	if !strings.HasPrefix(from.Origin+"/", origin+"/") || json.Unmarshal([]byte(text), &message) != nil {
		return
	}
	switch message.Type {
	case "title":
		w.SetTitle(api.Line(message.Text, 200))
	case "keys":
		ws.menu.rebind(message.Keys)
	case "states":
		ws.menu.report(w.ID(), message.commandStates)
	case "window":
		if view, err := url.ParseQuery(message.Text); err == nil {
			ws.open("", view)
		}
	case "drop":
		replayDrop(w, message.Paths, message.X, message.Y)
	case "copy":
		application.Get().Clipboard.SetText(message.Text)
	case "paste":
		text, _ := application.Get().Clipboard.Text() // empty if it holds no text
		call(w, "hesperApp.clipboard", text)
	case "close":
		w.Close()
	case "link":
		if link, err := url.Parse(message.Text); err == nil && (link.Scheme == "http" || link.Scheme == "https") {
			warn("open a link", application.Get().Browser.OpenURL(link.String()))
		}
	}
}

func warn(step string, err error) {
	if err != nil {
		slog.Warn("a step failed", "step", step, "error", err)
	}
}
