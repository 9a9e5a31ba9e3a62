//go:build purego

package window

import (
	"slices"
	"sync"

	"github.com/wailsapp/wails/v3/pkg/application"

	"hesper/app/wall/page"
)

// menuBar is the page's command table as native menus.
type menuBar struct {
	commands []page.Command
	items    map[string]*application.MenuItem

	walls *walls

	mu     sync.Mutex // guards the rest, and the items' states
	chords map[string]string
	states map[uint]commandStates // by window
}

// commandStates is what a page says of its commands.
type commandStates struct {
	Enabled, Checked []string
	Serial           int64 // grows with each report
}

func newMenuBar(app *application.App, walls *walls) *menuBar {
	m := &menuBar{
		commands: page.Commands(), items: map[string]*application.MenuItem{}, walls: walls,
		chords: map[string]string{}, states: map[uint]commandStates{},
	}
	bar := app.NewMenu()
	if onMac {
		bar.AddRole(application.AppMenu)
	}
	menus, groups := map[string]*application.Menu{}, map[string]string{}
	for _, c := range m.commands {
		if c.ID == "view.notify" || onMac && c.ID == "terminal.paste" {
			continue // the app and the system do these
		}
		if menus[c.Menu] == nil {
			menus[c.Menu] = addMenu(bar, c.Menu)
		} else if groups[c.Menu] != c.Group {
			menus[c.Menu].AddSeparator()
		}
		groups[c.Menu] = c.Group
		if onMac && c.ID == "terminal.copy" {
			c.Title = "Copy from terminal"
		}
		if c.Check {
			m.items[c.ID] = menus[c.Menu].AddCheckbox(c.Title, false)
		} else {
			m.items[c.ID] = menus[c.Menu].Add(c.Title)
		}
		m.items[c.ID].OnClick(func(*application.Context) {
			m.refresh() // a click turns the tick over, which is for the page to do
			walls.run(c.ID, m.chord(c.ID))
		})
	}
	if !onMac {
		// Not the roles: their keys, Ctrl+W and Ctrl+Q, belong to the terminal.
		file := menus["File"]
		file.AddSeparator()
		file.Add("Close window").SetAccelerator("ctrl+shift+w").OnClick(func(*application.Context) {
			if w := walls.last(true); w != nil {
				w.Close()
			}
		})
		file.Add("Quit").SetAccelerator("ctrl+shift+q").OnClick(func(*application.Context) { app.Quit() })
	}
	m.rebind(defaultKeys(m.commands, onMac))
	app.Menu.Set(bar)
	return m
}

// addMenu adds a menu with what macOS expects in and before it. Without these
// roles, its text fields can neither paste nor undo.
func addMenu(bar *application.Menu, name string) *application.Menu {
	if onMac && name == "Help" {
		bar.AddRole(application.WindowMenu)
	}
	menu := bar.AddSubmenu(name)
	if onMac && name == "Edit" {
		menu.AddRole(application.Undo).AddRole(application.Redo).AddSeparator()
		menu.AddRole(application.Cut).AddRole(application.Copy).AddRole(application.Paste).AddRole(application.SelectAll).AddSeparator()
	}
	return menu
}

func (m *menuBar) chord(id string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.chords[id]
}

// rebind gives the items the keys that the page now has.
func (m *menuBar) rebind(keys map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.commands {
		item, chord := m.items[c.ID], menuChord(c, m.commands, keys)
		if item == nil || chord == m.chords[c.ID] {
			continue
		}
		m.chords[c.ID] = chord
		if item.RemoveAccelerator(); chord != "" {
			item.SetAccelerator(accelerator(chord))
		}
	}
}

func (m *menuBar) report(window uint, states commandStates) {
	m.mu.Lock()
	if states.Serial > m.states[window].Serial {
		m.states[window] = states
	}
	m.mu.Unlock()
	m.refresh()
}

func (m *menuBar) forget(window uint) {
	m.mu.Lock()
	delete(m.states, window)
	m.mu.Unlock()
	m.refresh()
}

// refresh greys and ticks the items as the window in front has its commands.
func (m *menuBar) refresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	var states commandStates
	w := m.walls.last(true)
	if w != nil {
		states = m.states[w.ID()]
	}
	for id, item := range m.items {
		if on := slices.Contains(states.Enabled, id) || states.Enabled == nil && opensWindow(id); on != item.Enabled() {
			item.SetEnabled(on)
		}
		if on := slices.Contains(states.Checked, id); on != item.Checked() {
			item.SetChecked(on)
		}
	}
}
