package mcp

import (
	"encoding/json"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestPagesJoinUpToTheWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, list := rapid.StringN(3, 200, -1).Draw(t, "text"), rapid.SliceOf(rapid.String()).Draw(t, "list")
		var gotText string
		var gotList []string
		for _, whole := range []any{map[string]any{"text": text, "n": 1}, append([]string{}, list...)} {
			raw, _ := json.Marshal(whole)
			for offset, more := 0, true; more; more = offset > 0 {
				var p struct {
					Text       string
					Items      []string
					NextOffset int
				}
				paged, err := page(raw, offset, 3, 16)
				if err != nil || json.Unmarshal([]byte(paged), &p) != nil || len(p.Text) > 16 || len(p.Items) > 3 {
					t.Fatalf("a page is %s, %v", paged, err)
				}
				gotText, gotList, offset = gotText+p.Text, append(gotList, p.Items...), p.NextOffset
			}
		}
		if gotText != text || !slices.Equal(gotList, list) {
			t.Fatalf("got %q and %q", gotText, gotList)
		}
	})
}
