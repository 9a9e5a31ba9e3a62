package transcript

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"
)

// Value is JSON that is decoded only where it is asked for. Most of a
// transcript is tool output and system prompts that nobody asks for, and
// stepping over them with IndexByte is what makes indexing fast. It does not
// validate: a value of another type, or a broken one, reads as empty.
type Value []byte

func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' {
		i++
	}
	return i
}

// stringEnd returns the index after the string that opens at i, or -1.
func stringEnd(b []byte, i int) int {
	for i++; ; i++ {
		n := bytes.IndexByte(b[i:], '"')
		if n < 0 {
			return -1
		}
		i += n
		escapes := 0
		for b[i-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return i + 1
		}
	}
}

// valueEnd returns the index after the value that starts at i, or -1.
func valueEnd(b []byte, i int) int {
	if i >= len(b) {
		return -1
	}
	switch b[i] {
	case '"':
		return stringEnd(b, i)
	case '{', '[':
		for depth := 0; i < len(b); i++ {
			switch b[i] {
			case '"':
				if i = stringEnd(b, i) - 1; i < 0 {
					return -1
				}
			case '{', '[':
				depth++
			case '}', ']':
				if depth--; depth == 0 {
					return i + 1
				}
			}
		}
		return -1
	}
	for i < len(b) && b[i] != ',' && b[i] != '}' && b[i] != ']' && b[i] > ' ' {
		i++
	}
	return i
}

// walk yields the members of an object or array, and reports whether it reached
// the end of a whole one.
func (v Value) walk(opener, closer byte, yield func([]byte, Value) bool) bool {
	i := skipSpace(v, 0)
	if i == len(v) || v[i] != opener {
		return false
	}
	for i = skipSpace(v, i+1); i < len(v) && v[i] != closer; i = skipSpace(v, i+1) {
		var key []byte
		if opener == '{' {
			end := stringEnd(v, i)
			if v[i] != '"' || end < 0 {
				return false
			}
			key = v[i+1 : end-1]
			if i = skipSpace(v, end); i == len(v) || v[i] != ':' {
				return false
			}
			i = skipSpace(v, i+1)
		}
		end := valueEnd(v, i)
		if end <= i || !yield(key, v[i:end]) {
			return false
		}
		if i = skipSpace(v, end); i == len(v) || v[i] != ',' {
			break
		}
	}
	return i < len(v) && v[i] == closer && skipSpace(v, i+1) == len(v)
}

// Fields yields an object's keys, as they are written, and values.
func (v Value) Fields() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) { v.walk('{', '}', yield) }
}

// Items yields an array's values.
func (v Value) Items() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		v.walk('[', ']', func(_ []byte, item Value) bool { return yield(item) })
	}
}

// Get follows a path of keys.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		var found Value
		v.walk('{', '}', func(key []byte, value Value) bool {
			if string(key) == name {
				found = value
			}
			return found == nil
		})
		v = found
	}
	return v
}

// Object is a JSON object split into its fields, to look up several of them in
// one pass.
type Object []field

type field struct {
	key   []byte
	value Value
}

// Object splits v.
func (v Value) Object() Object {
	o, _ := v.split(make(Object, 0, 12))
	return o
}

func (v Value) split(into Object) (o Object, whole bool) {
	whole = v.walk('{', '}', func(key []byte, value Value) bool {
		into = append(into, field{key, value})
		return true
	})
	return into, whole
}

// Get returns a field, and follows further keys from it.
func (o Object) Get(name string, path ...string) Value {
	for _, f := range o {
		if string(f.key) == name {
			return f.value.Get(path...)
		}
	}
	return nil
}

// True reports whether v is true.
func (v Value) True() bool { return string(v) == "true" }

// Number returns an integer, if v is one, however it is written.
func (v Value) Number() (int64, bool) {
	if len(v) == 0 || len(v) > 20 {
		return 0, false
	}
	n, err := strconv.ParseFloat(string(bytes.Trim(v, `"`)), 64)
	if err != nil || n != math.Trunc(n) || math.Abs(n) > 1<<53 {
		return 0, false
	}
	return int64(n), true
}

// Int returns an integer, or 0.
func (v Value) Int() int64 {
	n, _ := v.Number()
	return n
}

// Time returns an ISO 8601 time with its zone, or zero.
func (v Value) Time() time.Time {
	text := v.Text()
	for _, layout := range [...]string{time.RFC3339, "2006-01-02 15:04:05Z07:00", "2006-01-02T15:04:05Z0700"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	return time.Time{}
}

// Text returns a string. Bytes that are not UTF-8 stay as they are.
func (v Value) Text() string {
	if len(v) < 2 || v[0] != '"' {
		return ""
	}
	rest := v[1 : len(v)-1]
	var text strings.Builder
	text.Grow(len(rest))
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 || i == len(rest)-1 {
			text.Write(rest)
			return text.String()
		}
		text.Write(rest[:i])
		r, size := unescape(rest[i:])
		text.WriteRune(r)
		rest = rest[i+size:]
	}
}

func unescape(b []byte) (r rune, size int) {
	if i := strings.IndexByte(`nt"\/rbf`, b[1]); i >= 0 {
		return rune("\n\t\"\\/\r\b\f"[i]), 2
	}
	r, ok := codeUnit(b)
	switch {
	case !ok:
		return utf8.RuneError, 2
	case !utf16.IsSurrogate(r):
		return r, 6
	}
	if low, ok := codeUnit(b[6:]); ok {
		if r = utf16.DecodeRune(r, low); r != utf8.RuneError {
			return r, 12
		}
	}
	return utf8.RuneError, 6
}

func codeUnit(b []byte) (rune, bool) {
	if len(b) < 6 || binary.BigEndian.Uint16(b) != '\\'<<8|'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(string(b[2:6]), 16, 16)
	return rune(n), err == nil
}
