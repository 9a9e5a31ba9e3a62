package mcp

import (
	"encoding/json"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"hesper/node/api"
)

// What one result may take of a model's context.
const (
	maxItems = 40
	maxBytes = 24 << 10
)

// page bounds a result. A list becomes {"items", "total"}; an object has its
// longest text or list cut. Either has "nextOffset" if there is more.
func page(raw json.RawMessage, offset, items, size int) (string, error) {
	result := gjson.ParseBytes(raw)
	if !result.IsArray() && (!result.IsObject() || offset == 0 && len(raw) <= size) {
		return string(raw), nil
	}
	paged, field, longest := map[string]any{}, "items", result
	if result.IsObject() {
		longest = gjson.Result{}
		for key, value := range result.Map() {
			if paged[key] = json.RawMessage(value.Raw); len(value.Raw) > len(longest.Raw) {
				field, longest = key, value
			}
		}
	}
	var end, total int
	switch {
	case longest.IsArray():
		all := longest.Array()
		kept, room := []json.RawMessage{}, size
		for end, total = min(offset, len(all)), len(all); end < total && len(kept) < items; end++ {
			if room -= len(all[end].Raw); room < 0 && len(kept) > 0 {
				break
			}
			kept = append(kept, json.RawMessage(all[end].Raw))
		}
		paged[field], paged["total"] = kept, total
	case longest.Type == gjson.String:
		total = len(longest.Str)
		start := runeStart(longest.Str, offset)
		end = runeStart(longest.Str, start+size)
		paged[field] = longest.Str[start:end]
	}
	if end < total {
		paged["nextOffset"] = end
	}
	text, err := api.Marshal(paged)
	return string(text), err
}

// runeStart is the start of the character at i, or the end of text.
func runeStart(text string, i int) int {
	for i = min(i, len(text)); 0 < i && i < len(text) && !utf8.RuneStart(text[i]); {
		i--
	}
	return i
}
