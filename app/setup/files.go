package setup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/tailscale/hujson"
)

// file installs or removes a file that is wholly Hesper's.
func (r *run) file(what, path, content string) {
	r.edit(what, path, func(old []byte) ([]byte, bool, error) {
		if r.Uninstall {
			return nil, string(old) != content, nil
		}
		return []byte(content), true, nil
	})
}

// entry sets or removes one value of a JSON file, and leaves the rest of it,
// comments included, as it is.
func (r *run) entry(what, path string, value any, keys ...string) {
	r.edit(what, path, func(old []byte) ([]byte, bool, error) {
		if r.Uninstall {
			value = nil
		}
		changed, err := patch(old, value, keys)
		return changed, true, err
	})
}

// patch sets the value below keys, or removes it if value is nil.
func patch(old []byte, value any, keys []string) ([]byte, error) {
	text := bytes.TrimPrefix(old, []byte("\ufeff"))
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}\n")
	}
	tree, err := hujson.Parse(bytes.Clone(text))
	if err != nil {
		return nil, fmt.Errorf("it was left as it is: %w", err)
	}
	pointer := func() string { return "/" + strings.Join(keys, "/") }
	if holds(tree.Find(pointer()), value) {
		return old, nil
	}
	op := map[string]any{"op": "remove"}
	if value != nil {
		for len(keys) > 1 && tree.Find("/"+strings.Join(keys[:len(keys)-1], "/")) == nil {
			value, keys = map[string]any{keys[len(keys)-1]: value}, keys[:len(keys)-1]
		}
		op = map[string]any{"op": "add", "value": value}
	}
	op["path"] = pointer()
	ops, err := json.Marshal([]any{op})
	if err == nil {
		err = tree.Patch(ops)
	}
	return tree.Pack(), err
}

func holds(found *hujson.Value, value any) bool {
	if found == nil || value == nil {
		return found == nil && value == nil
	}
	var have, want any
	plain := found.Clone()
	plain.Standardize()
	wanted, _ := json.Marshal(value)
	return json.Unmarshal(plain.Pack(), &have) == nil && json.Unmarshal(wanted, &want) == nil && reflect.DeepEqual(have, want)
}

// edit replaces a file by what change makes of it; nil stands for no file.
// change also says whether the old content is worth a backup.
func (r *run) edit(what, path string, change func(old []byte) (content []byte, keep bool, err error)) {
	step := Step{What: what, Path: path, Action: "unchanged"}
	if target, err := filepath.EvalSymlinks(path); err == nil { // a dotfile manager's link stays
		path = target
	}
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.note(step, err)
		return
	}
	content, keep, err := change(old)
	if err != nil || bytes.Equal(old, content) {
		if err != nil || !r.Uninstall {
			r.note(step, err)
		}
		return
	}
	if old != nil && keep {
		step.Backup, err = r.backUp(path, old)
	}
	switch {
	case content == nil:
		step.Action = "removed"
	case old == nil:
		step.Action = "created"
	default:
		step.Action = "updated"
	}
	if err == nil && !r.DryRun {
		err = replace(path, content)
	}
	r.note(step, err)
}

func (r *run) backUp(path string, content []byte) (string, error) {
	backup := filepath.Join(r.backups, strings.TrimPrefix(path, r.paths.Home))
	if r.DryRun {
		return backup, nil
	}
	return backup, replace(backup, content)
}

func replace(path string, content []byte) error {
	if content == nil {
		return os.Remove(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(path, content, 0o600) // an existing file keeps its mode
}
