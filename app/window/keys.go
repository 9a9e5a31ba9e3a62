package window

import (
	"slices"
	"strings"

	"hesper/app/wall/page"
)

func defaultKeys(commands []page.Command, mac bool) map[string]string {
	keys := map[string]string{}
	for _, c := range commands {
		if keys[c.ID] = c.Linux; mac {
			keys[c.ID] = c.Mac
		}
	}
	return keys
}

// menuChord is the chord that a command's menu item owns, or "". A key whose
// meaning depends on where the focus is stays with the page.
func menuChord(c page.Command, commands []page.Command, keys map[string]string) string {
	chord := keys[c.ID]
	scoped := func(other page.Command) bool { return other.Scope != "" && keys[other.ID] == chord }
	if chord == "cmd+z" || slices.ContainsFunc(commands, scoped) {
		return ""
	}
	return chord
}

// accelerator spells one of the page's chords as Wails does.
func accelerator(chord string) string {
	return strings.NewReplacer("cmd+", "super+", "Arrow", "", "Page", "page ", "Enter", "return").Replace(chord)
}
