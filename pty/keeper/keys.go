package keeper

import (
	"time"

	"hesper/pty/attach"
)

const maxKeyClasses = 32

// typing sums up a person's keystrokes until they are journalled.
type typing struct {
	classes []KeyClass
	last    time.Time
}

func (t *typing) note(key attach.Key, _ int) {
	t.last = time.Now()
	class := classOf(key)
	if n := len(t.classes); n > 0 && t.classes[n-1] == class {
		return
	}
	if t.classes = append(t.classes, class); len(t.classes) > maxKeyClasses {
		t.classes = t.classes[1:]
	}
}

// take returns the keystrokes since the last call, or nil.
func (t *typing) take() *Keys {
	if len(t.classes) == 0 {
		return nil
	}
	keys := &Keys{Classes: t.classes}
	t.classes = nil
	return keys
}

func classOf(key attach.Key) KeyClass {
	switch key {
	case attach.Key{Code: '\r'}:
		return KeyEnter
	case attach.Key{Code: attach.Escape}:
		return KeyEscape
	case attach.Key{Code: 'c', Ctrl: true}:
		return KeyInterrupt
	case attach.Key{Code: 'u', Ctrl: true}:
		return KeyClear
	case attach.Key{Code: 'w', Ctrl: true}, attach.Key{Code: 'h', Ctrl: true}:
		return KeyErase
	case attach.Key{Code: 'j', Ctrl: true}:
		return KeyText
	}
	switch {
	case key.Code == attach.Backspace:
		return KeyErase
	case key.Code == '\r', key.Code == attach.Paste, key.Code >= ' ' && !key.Ctrl && !key.Alt:
		return KeyText
	}
	return KeyOther
}

// recent is a map that forgets its oldest keys beyond a limit.
type recent[V any] struct {
	values map[string]V
	order  []string
}

const recentLimit = 4096

func (r *recent[V]) put(key string, value V) {
	if r.values == nil {
		r.values = map[string]V{}
	}
	if _, known := r.values[key]; !known {
		r.order = append(r.order, key)
	}
	r.values[key] = value
	if len(r.order) > recentLimit {
		delete(r.values, r.order[0])
		r.order = r.order[1:]
	}
}
