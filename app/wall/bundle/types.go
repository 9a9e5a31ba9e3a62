package bundle

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"hesper/node/api"
)

// Types returns the TypeScript declarations of every operation.
func Types() []byte {
	named := typeNames{}
	var calls, feeds strings.Builder
	for _, op := range api.Declarations() {
		list := &calls
		if op.Feed {
			list = &feeds
		}
		fmt.Fprintf(list, "%s  %q: { params: %s; result: %s };\n", comment(op.Help), op.Name, named.of(op.Params), named.of(op.Result))
	}
	named.of(reflect.TypeFor[api.Step]())
	named.of(reflect.TypeFor[api.Error]())
	out := fmt.Appendf(nil, "// Generated from node/api by app/wall/generate. Do not edit.\n\n"+
		"export interface Calls {\n%s}\n\nexport interface Feeds {\n%s}\n", &calls, &feeds)
	for _, name := range slices.Sorted(maps.Keys(named)) {
		out = fmt.Appendf(out, "\nexport type %s = %s;\n", name, named[name])
	}
	return out
}

func comment(help string) string {
	if help == "" {
		return ""
	}
	return "  /** " + strings.ReplaceAll(help, "*/", "* /") + " */\n"
}

// typeNames collects the body of each named struct.
type typeNames map[string]string

func (named typeNames) of(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[api.State]():
		return strings.ReplaceAll(strings.Trim(fmt.Sprintf("%q", api.States), "[]"), " ", " | ")
	case t.Kind() == reflect.Pointer:
		return named.of(t.Elem()) + " | null"
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()), t == reflect.TypeFor[[]byte](), t.Kind() == reflect.String:
		return "string"
	case t.Implements(reflect.TypeFor[json.Marshaler]()), t.Kind() == reflect.Interface:
		return "unknown"
	case t.Kind() == reflect.Bool:
		return "boolean"
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return "Array<" + named.of(t.Elem()) + "> | null"
	case t.Kind() == reflect.Map:
		return "Record<string, " + named.of(t.Elem()) + "> | null"
	case t.Kind() != reflect.Struct:
		return "number"
	case t.NumField() == 0:
		return "Record<string, never>"
	case t.Name() == "" || strings.Contains(t.Name(), "["):
		return "{\n" + named.fields(t) + "}"
	}
	if _, seen := named[t.Name()]; !seen {
		named[t.Name()] = "" // ends a recursion
		named[t.Name()] = "{\n" + named.fields(t) + "}"
	}
	return t.Name()
}

func (named typeNames) fields(t reflect.Type) string {
	var out strings.Builder
	for _, field := range api.Fields(t) {
		name, kind := strconv.Quote(field.Name), named.of(field.Type)
		if field.Optional {
			name += "?"
		}
		if field.Omitted {
			kind = strings.TrimSuffix(kind, " | null")
		}
		fmt.Fprintf(&out, "%s  %s: %s;\n", comment(field.Help), name, kind)
	}
	return out.String()
}
