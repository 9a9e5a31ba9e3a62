package page_test

import (
	"slices"
	"testing"

	"hesper/app/wall/page"
)

func TestCommandTableReadsInGo(t *testing.T) {
	menus := []string{"File", "Edit", "View", "Agent", "Go", "Help"}
	seen := map[string]bool{}
	for _, command := range page.Commands() {
		if seen[command.ID] || command.Title == "" || !slices.Contains(menus, command.Menu) {
			t.Errorf("%+v is listed twice, or has no title or menu", command)
		}
		seen[command.ID] = true
	}
	for _, surface := range []string{"inbox", "history", "review", "palette"} {
		if !slices.Contains(page.Surfaces(), surface) {
			t.Errorf("hesperctl open does not reach %s", surface)
		}
	}
}
