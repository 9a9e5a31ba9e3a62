//go:build purego

package window

import (
	"sync"

	"github.com/wailsapp/wails/v3/pkg/application"

	"hesper/app/wall/page"
)

// menuBar is the page's command table as native menus.
type menuBar struct {
	commands []page.Command
	items    map[string]*application.MenuItem

	mu     sync.Mutex // guards chords
	chords map[string]string
}

func newMenuBar(app *application.App, walls *walls) *menuBar {
	m := &menuBar{commands: page.Commands(), items: map[string]*application.MenuItem{}, chords: map[string]string{}}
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
		m.items[c.ID] = menus[c.Menu].Add(c.Title).OnClick(func(*application.Context) { walls.run(c.ID, m.chord(c.ID)) })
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
