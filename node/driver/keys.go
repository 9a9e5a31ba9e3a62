package driver

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"hesper/node/api"
	"hesper/pty/keeper"
)

// Escape is the Esc key.
const Escape = "\x1b"

var namedKeys = map[string]string{
	"enter": "\r", "esc": Escape, "tab": "\t", "shift-tab": "\x1b[Z", "space": " ", "backspace": "\x7f", "delete": "\x1b[3~",
	"up": "\x1b[A", "down": "\x1b[B", "right": "\x1b[C", "left": "\x1b[D", "home": "\x1b[H", "end": "\x1b[F",
	"pageup": "\x1b[5~", "pagedown": "\x1b[6~", "shift-enter": "\x1b[13;2u",
}

var keySpellings = strings.NewReplacer("+", "-", "escape", "esc", "return", "enter", "control-", "ctrl-", "page-", "page")

// keyBytes encodes a key by its name.
func keyBytes(name string) (string, bool) {
	if utf8.RuneCountInString(name) == 1 {
		return name, true
	}
	name = keySpellings.Replace(strings.ToLower(name))
	if keys, ok := namedKeys[name]; ok {
		return keys, true
	}
	modifier, key, _ := strings.Cut(name, "-")
	switch {
	case len(key) != 1:
	case (modifier == "ctrl" || modifier == "c") && key[0] >= '@' && key[0] <= 'z':
		return string(key[0] & 0x1f), true
	case modifier == "alt" || modifier == "m":
		return Escape + key, true
	}
	return "", false
}

// CheckKeys refuses names that are not those of keys.
func CheckKeys(names []string) error {
	for _, name := range names {
		if _, ok := keyBytes(name); !ok {
			return api.Errorf(api.Usage, "there is no key named %q", name).
				WithHint("use one character, ctrl-X, alt-X, or %s", strings.Join(slices.Sorted(maps.Keys(namedKeys)), ", "))
		}
	}
	return nil
}

// key encodes a key as the program on this screen expects it.
func (s *Screen) key(name string) string {
	keys, _ := keyBytes(name)
	switch {
	case keys == Escape && s.kitty:
		return "\x1b[27u"
	case s.appCursor && len(keys) == 3 && strings.ContainsAny(keys[2:], "ABCDHF"):
		return "\x1bO" + keys[2:]
	}
	return keys
}

// pressClass is all that the journal may keep of a key.
func pressClass(name string) string {
	keys, _ := keyBytes(name)
	class, named := map[string]keeper.KeyClass{"\r": keeper.KeyEnter, Escape: keeper.KeyEscape, "\x03": keeper.KeyInterrupt, "\x15": keeper.KeyClear}[keys]
	if !named {
		class = keeper.KeyText
	}
	return string(class)
}

// Press presses keys as a person would, whatever is on the screen.
func (r *Run) Press(ctx context.Context, names ...string) error { return r.press(ctx, names, true) }

// PressClearOfDialogs is Press, but fails rather than let a key reach a dialog.
func (r *Run) PressClearOfDialogs(ctx context.Context, names ...string) error {
	return r.press(ctx, names, false)
}

func (r *Run) press(ctx context.Context, names []string, force bool) error {
	if err := CheckKeys(names); err != nil {
		return err
	}
	for i, name := range names {
		// Keys that arrive together are taken for a paste, or for Alt.
		if i > 0 {
			if err := pause(ctx, nil, 30*time.Millisecond); err != nil {
				return err
			}
		}
		err := keeper.ErrStale
		for errors.Is(err, keeper.ErrStale) {
			err = r.pressOne(ctx, name, force)
		}
		if errors.Is(err, keeper.ErrGone) {
			return ErrEnded
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (r *Run) pressOne(ctx context.Context, name string, force bool) error {
	screen, err := readScreen(ctx, r.dir)
	if err != nil {
		return err
	}
	w := keeper.Write{Force: force, Key: verbPress + "/" + rand.Text() + "/" + pressClass(name)}
	if !force {
		dialog := false
		if err := r.changed.Until(ctx, func() (bool, error) {
			r.with(func(m *Machine) { w.After, dialog = m.Seq, m.Dialog() })
			return w.After >= screen.seq, nil
		}); err != nil {
			return err
		}
		if dialog {
			return api.Errorf(api.Busy, "a dialog has opened, so %s was not pressed", name)
		}
	}
	_, err = r.give(ctx, Input{Keys: screen.key(name)}, w)
	return err
}

// Interrupt ends the turn, refusing any open request, and returns when the
// agent has stopped. An agent that is not at work is left alone.
func (r *Run) Interrupt(ctx context.Context) error {
	began := time.Now()
	var pressed time.Time
	return r.act(ctx, func(m *Machine, screen *Screen) (move, error) {
		asking := m.Current() != nil && m.Phase != api.Starting
		switch {
		case m.Phase != api.Working && !asking:
			return move{done: true}, nil
		case m.Now.Sub(began) > answerTime:
			return move{}, api.Errorf(api.Timeout, "the agent did not stop").WithHint("`hesperctl stop` ends its process")
		case !m.WroteAt.Before(began) && m.Now.Sub(m.WroteAt) < hookLag, m.Now.Sub(pressed) < echoTime:
			return move{wait: echoTime}, nil
		case screen == nil:
			return move{look: true}, nil
		}
		in := r.dialect.Interrupt(m)
		if in.Keys == Escape {
			in.Keys = screen.key("esc")
		} else if in.Keys == "" && in.Hook == 0 {
			return move{wait: time.Second}, nil
		}
		pressed, m.HaltingAt = m.Now, m.Now
		return move{key: writeKey(verbMove, m, "interrupt"), input: in, wait: echoTime}, nil
	}, nil)
}
