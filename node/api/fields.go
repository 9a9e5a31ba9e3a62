package api

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
)

// Field is one JSON field of an operation's parameters or result.
type Field struct {
	Name     string
	Help     string
	Optional bool // it is Omitted, or part of an embedded pointer
	Omitted  bool // it is left out when empty
	Type     reflect.Type
	index    []int
}

// Fields lists the JSON fields of a struct, those of embedded structs included.
func Fields(t reflect.Type) []Field { return appendFields(nil, t, nil, false) }

func appendFields(fields []Field, t reflect.Type, within []int, optional bool) []Field {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		index := slices.Concat(within, f.Index)
		switch {
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Struct:
			fields = appendFields(fields, f.Type, index, optional)
		case f.Anonymous && name == "" && f.Type.Kind() == reflect.Pointer:
			fields = appendFields(fields, f.Type.Elem(), index, true)
		case f.IsExported() && name != "-":
			omitted := strings.Contains(options, "omit")
			fields = append(fields, Field{
				Name: cmp.Or(name, f.Name), Help: f.Tag.Get("help"), Optional: optional || omitted, Omitted: omitted, Type: f.Type, index: index,
			})
		}
	}
	return fields
}
