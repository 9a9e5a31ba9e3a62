package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"
)

const maxFile = 1 << 20

// File is one file of the config folder.
type File[T any] struct {
	path, lastGood string
	defaults       func() T
	check          func(*T) error
	changed        func()

	mu      sync.Mutex // guards the rest
	read    bool
	content []byte
	value   T
	broken  error
}

// Follow adds a file to those that s reads. Call it before s runs.
func Follow[T any](s *Store, name string, defaults func() T, check func(*T) error) *File[T] {
	f := &File[T]{
		path: filepath.Join(s.paths.Config, name), lastGood: filepath.Join(s.paths.State, "last-good", name),
		defaults: defaults, check: check, changed: s.Changed.Raise, value: defaults(),
	}
	if content, err := Read(f.lastGood); err == nil {
		_ = f.use(content) // the defaults stay if this is broken too
	}
	s.files = append(s.files, f)
	return f
}

// Get returns what is in force. It reads the file, so a command that follows a
// save sees it whether or not the watcher has. Do not change the result.
func (f *File[T]) Get() T {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reload()
	return f.value
}

func (f *File[T]) problem() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reload(); f.broken != nil {
		return fmt.Errorf("%s: %w", f.path, f.broken)
	}
	return nil
}

func (f *File[T]) location() string { return f.path }

func (f *File[T]) reload() {
	content, err := Read(f.path)
	if err != nil {
		f.read, f.broken = false, err
		return
	}
	if f.read && bytes.Equal(content, f.content) {
		return
	}
	f.read, f.content = true, content
	defer f.changed()
	if f.broken = f.use(content); f.broken != nil {
		slog.Warn("a settings file is broken", "path", f.path)
		return
	}
	if err := f.remember(content); err != nil {
		slog.Warn("cannot keep a copy of the settings", "err", err)
	}
}

func (f *File[T]) use(content []byte) error {
	value := f.defaults()
	if err := Decode(content, &value, f.check); err != nil {
		return err
	}
	f.value = value
	return nil
}

func (f *File[T]) remember(content []byte) error {
	if kept, err := Read(f.lastGood); err == nil && bytes.Equal(kept, content) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(f.lastGood), 0o700); err != nil {
		return err
	}
	return renameio.WriteFile(f.lastGood, content, 0o600)
}

// Read returns a settings file's content. A missing file is an empty one.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxFile+1))
	if len(content) > maxFile {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", maxFile>>20)
	}
	return content, err
}
