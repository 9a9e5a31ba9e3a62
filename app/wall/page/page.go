// Package page holds the source of the wall's page, and reads its command table.
package page

import (
	"embed"
	"encoding/json"
	"io/fs"
	"strings"
)

//go:embed src
var source embed.FS

//go:embed src/commands/table.json
var table []byte

// Source returns the page's TypeScript and styles, as bundle.Builder takes them.
func Source() fs.FS {
	src, err := fs.Sub(source, "src")
	if err != nil {
		panic(err) // only an invalid path fails
	}
	return src
}

// Command is a row of the one table that feeds keys, menus, palette and help.
// A window around the page runs one with the script hesper.run(ID).
type Command struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// Menu is its menu; commands of one Group stand between two separators.
	Menu  string `json:"menu"`
	Group string `json:"group"`
	// Mac, MacBrowser and Linux are chords such as "alt+cmd+ArrowLeft", with
	// modifiers in the order ctrl, alt, shift, cmd. MacBrowser is set where a
	// browser keeps Mac for itself.
	Mac        string `json:"mac"`
	MacBrowser string `json:"macBrowser"`
	Linux      string `json:"linux"`
	// Scope, if set, is the part of the page in which alone its key works. Such
	// a key must not become a menu's accelerator.
	Scope string `json:"scope"`
	// Check marks a command that is on or off, and so shows a tick.
	Check bool `json:"check"`
}

// Commands returns the command table in menu order.
func Commands() []Command {
	var commands []Command
	if err := json.Unmarshal(table, &commands); err != nil {
		panic(err) // the table is compiled in, and tested
	}
	return commands
}

// Surfaces lists the surfaces that a command opens.
func Surfaces() []string {
	var names []string
	for _, command := range Commands() {
		if name, ok := strings.CutPrefix(command.ID, "open."); ok {
			names = append(names, name)
		}
	}
	return names
}
