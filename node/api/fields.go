package api

import (
	"reflect"
	"strings"
)

// Field is one JSON field of an operation's parameters or result.
type Field struct {
	Name     string
	Help     string
	Optional bool
	Type     reflect.Type
}

// Fields lists the JSON fields of a struct, those of embedded structs included.
func Fields(t reflect.Type) []Field {
	var fields []Field
	for _, f := range reflect.VisibleFields(t) {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name != "" && name != "-" {
			fields = append(fields, Field{Name: name, Help: f.Tag.Get("help"), Optional: strings.Contains(options, "omit"), Type: f.Type})
		}
	}
	return fields
}
