package settings

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type invalidError struct {
	error
	path []string
}

// Invalid marks err as being about the value at a path of keys, so that
// [Decode] can name its line.
func Invalid(err error, path ...string) error { return invalidError{err, path} }

var unknownField = regexp.MustCompile(`^json: unknown field "(.*)"$`)

// Decode reads JSON with comments and trailing commas over the defaults in
// into, then calls check. Its errors name the line.
func Decode[T any](data []byte, into *T, check func(*T) error) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), data)
	if err != nil {
		return err
	}
	if !utf8.Valid(data) {
		valid, _, _ := transform.Bytes(encoding.UTF8Validator, data)
		return atLine(data, len(valid), errors.New("the text is not UTF-8"))
	}
	if len(bytes.TrimSpace(data)) == 0 {
		return nil
	}
	tree, err := hujson.Parse(append(data, '\n')) // a last comment needs its line ended
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if twice := repeatedKey(&tree); twice != nil {
		return atLine(data, twice.StartOffset, fmt.Errorf("%s is set twice", twice.Value))
	}
	plain := tree.Clone()
	plain.Standardize()
	dec := json.NewDecoder(bytes.NewReader(plain.Pack()))
	dec.DisallowUnknownFields()
	if err = dec.Decode(into); err == nil {
		err = check(into)
	}
	if err != nil {
		return locate(data, &tree, err)
	}
	return nil
}

func locate(data []byte, tree *hujson.Value, err error) error {
	var mistyped *json.UnmarshalTypeError
	if errors.As(err, &mistyped) {
		return atLine(data, int(mistyped.Offset), fmt.Errorf("%s needs a value of type %s, not %s", mistyped.Field, mistyped.Type, mistyped.Value))
	}
	var invalid invalidError
	if errors.As(err, &invalid) {
		pointer := ""
		for _, key := range invalid.path {
			pointer += "/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(key)
		}
		if v := tree.Find(pointer); v != nil {
			return atLine(data, v.StartOffset, err)
		}
	}
	if m := unknownField.FindStringSubmatch(err.Error()); m != nil {
		err = fmt.Errorf("there is no setting %q", m[1])
	}
	// The other errors quote the key or value at fault.
	for v := range tree.All() {
		if text, ok := v.Value.(hujson.Literal); ok && text.Kind() == '"' && strings.Contains(err.Error(), string(text)) {
			return atLine(data, v.StartOffset, err)
		}
	}
	return err
}

func repeatedKey(tree *hujson.Value) *hujson.Value {
	for v := range tree.All() {
		object, ok := v.Value.(*hujson.Object)
		if !ok {
			continue
		}
		seen := map[string]bool{}
		for i, member := range object.Members {
			key := member.Name.Value.(hujson.Literal).String()
			if seen[key] {
				return &object.Members[i].Name
			}
			seen[key] = true
		}
	}
	return nil
}

func atLine(data []byte, offset int, err error) error {
	return fmt.Errorf("line %d: %w", 1+bytes.Count(data[:min(offset, len(data))], []byte("\n")), err)
}
