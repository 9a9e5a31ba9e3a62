package api

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
)

// encodeParams leaves out every field that has its zero value, at any depth.
// An older daemon then meets a parameter that it lacks only when that is set.
// The sender decides, since only it can tell an unset field from a false one.
func encodeParams(params any) (json.RawMessage, error) {
	return Marshal(sparse(reflect.ValueOf(params)))
}

// sparse is v with each struct turned into a map of the fields that are set.
func sparse(v reflect.Value) any {
	if !v.IsValid() {
		return nil
	}
	if t := reflect.PointerTo(v.Type()); t.Implements(reflect.TypeFor[json.Marshaler]()) || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return v.Interface()
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		return sparse(v.Elem())
	case kind == reflect.Struct:
		set := map[string]any{}
		for _, f := range Fields(v.Type()) {
			if value, err := v.FieldByIndexErr(f.index); err == nil && !f.unset(value) {
				set[f.Name] = sparse(value)
			}
		}
		return set
	case kind == reflect.Slice && !v.IsNil() && v.Type().Elem().Kind() != reflect.Uint8:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = sparse(v.Index(i))
		}
		return items
	case kind == reflect.Map && !v.IsNil() && v.Type().Key().Kind() == reflect.String:
		entries := make(map[string]any, v.Len())
		for key, value := range v.Seq2() {
			entries[key.String()] = sparse(value)
		}
		return entries
	}
	return v.Interface()
}

func (f Field) unset(v reflect.Value) bool {
	return v.IsZero() || f.Omitted && (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// decode returns a pointer to the parameters. An unknown field is refused:
// ignoring it would do something other than what was asked.
func (r *Router) decode(call Call, raw json.RawMessage) (any, error) {
	params := reflect.New(call.Op.Params).Interface()
	if len(raw) == 0 {
		return params, nil
	}
	dec := json.NewDecoder(bytes.NewReader(raw))
	dec.DisallowUnknownFields()
	err := dec.Decode(params)
	if err == nil {
		return params, nil
	}
	if name, unknown := strings.CutPrefix(err.Error(), "json: unknown field "); unknown {
		return nil, r.lacks(call.Caller, "parameter "+Line(name, 80)+" of "+call.Op.Name)
	}
	return nil, Errorf(Usage, "parameters of %s: %w", call.Op.Name, err).WithHint("see `hesperctl reference`")
}

// lacks refuses what this version does not know, and says what to update.
func (r *Router) lacks(caller Caller, what string) error {
	name := r.Machines.Name(r.Machines.Self())
	refusal := Errorf(Usage, "the daemon on %s (Hesper %s) has no %s", name, Version, what)
	if caller.Remote() { // a daemon makes no spelling mistakes
		return refusal.WithHint("update Hesper on %s, and run `hesperctl daemon restart` there", name)
	}
	return refusal.WithHint("if `hesperctl reference` lists it, the daemon is older than hesperctl: run `hesperctl daemon restart` on %s", name)
}
