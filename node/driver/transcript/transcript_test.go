package transcript

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"hesper/node/api"
)

// decode builds from a Value what encoding/json builds, with numbers as they are written.
func decode(v Value) any {
	switch v[0] {
	case '{':
		object := map[string]any{}
		for key, value := range v.Fields() {
			object[Value(`"`+string(key)+`"`).Text()] = decode(value)
		}
		return object
	case '[':
		list := []any{}
		for item := range v.Items() {
			list = append(list, decode(item))
		}
		return list
	case '"':
		return v.Text()
	case 't', 'f':
		return v.True()
	case 'n':
		return nil
	}
	return json.Number(v)
}

func FuzzValueAgreesWithEncodingJSON(f *testing.F) {
	f.Add([]byte(`{"a" : [1, -2.5e3, {"b":"\\\"}\ud83d\udc69\ud83dx\u00e9\n"}], "":null, "c":true}`))
	f.Add([]byte(`{"a":"\\","b":{"c":[[],{}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		data = bytes.TrimSpace(data)
		_, whole := Value(data).split(nil)
		afterTear(data)
		_, _ = Value(data).Text(), Value(data).Get("a", "b")
		if !json.Valid(data) || !utf8.Valid(data) {
			return
		}
		var want any
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.UseNumber()
		if err := dec.Decode(&want); err != nil {
			t.Fatal(err)
		}
		if got := decode(data); !reflect.DeepEqual(got, want) || whole != (data[0] == '{') {
			t.Fatalf("got %#v, whole %v; want %#v", got, whole, want)
		}
	})
}

func TestNumbersAndTimesAsOtherToolsWriteThem(t *testing.T) {
	for written, want := range map[string]int64{`42`: 42, `42.0`: 42, `"42"`: 42, `4.2e1`: 42, `4.2`: 0, `1e30`: 0, `"NaN"`: 0, `null`: 0} {
		if got := Value(written).Int(); got != want {
			t.Errorf("%s is %d", written, got)
		}
	}
	for _, written := range []string{`"1970-01-01T00:00:07.5Z"`, `"1970-01-01 00:00:07Z"`, `"1970-01-01T01:00:07+0100"`} {
		if got := Value(written).Time(); got.Unix() != 7 {
			t.Errorf("%s is %v", written, got)
		}
	}
}

type saying struct{}

func (*saying) Record(p *Piece, record Object) { p.Add(api.EntryPrompt, record.Get("say").Text()) }

func TestFileThatGrowsTearsAndIsRewritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.jsonl")
	var cursor Cursor
	huge := `{"say":"` + strings.Repeat("x", MaxLine) + "\"}\n"
	for _, step := range []struct {
		content, want string
		lost          api.Unreadable
		restarted     bool
	}{
		{content: "{\"say\":\"one\"}\n{\"say\":\"t", want: "one"},
		{content: "{\"say\":\"one\"}\n{\"say\":\"two\"}", want: "two"},
		{content: "{\"say\":\"one\"}\n{\"say\":\"two\"}\n" + huge + "{\"say\":\"a\xffb\"}\n", want: "a\ufffdb", lost: api.Unreadable{Oversized: 1, InvalidUTF8: 1}},
		{content: "{\"say\":\"new\"}\n", want: "new", restarted: true},
		{content: "{\"say\":\"NEW\"}\n", want: "NEW", restarted: true},
	} {
		if err := os.WriteFile(path, []byte(step.content), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := ReadLines(t.Context(), path, cursor, Options{}, &saying{})
		if err != nil {
			t.Fatal(err)
		}
		if len(p.Entries) != 1 || p.Entries[0].Text != step.want || p.Unreadable != step.lost || p.Restarted != step.restarted {
			t.Errorf("want %q: got %+v, %+v, restarted %v", step.want, p.Entries, p.Unreadable, p.Restarted)
		}
		cursor = p.Next
	}
}
