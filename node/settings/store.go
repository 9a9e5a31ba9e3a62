package settings

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"hesper/node/api"
	"hesper/node/event"
)

// saveSettles is the quiet after which an editor has finished saving.
const saveSettles = 30 * time.Millisecond

// Store holds the settings in force.
type Store struct {
	// Changed is raised when a file has changed.
	Changed event.Signal

	paths      api.Paths
	allowShell bool
	settings   *File[Settings]
	profiles   *File[map[string]Profile]
	files      []interface {
		problem() error
		location() string
	}
}

// Open follows the config folder. With allowShell, that setting is always on.
func Open(paths api.Paths, allowShell bool) *Store {
	s := &Store{paths: paths, allowShell: allowShell}
	s.settings = Follow(s, "settings.json", defaultSettings, checkSettings)
	s.profiles = Follow(s, "profiles.json", func() map[string]Profile { return nil }, checkProfiles)
	return s
}

// Get returns the settings in force.
func (s *Store) Get() Settings {
	now := s.settings.Get()
	now.AllowShell = now.AllowShell || s.allowShell
	return now
}

// Problems names each broken file, with its line.
func (s *Store) Problems() []string {
	problems := []string{}
	for _, f := range s.files {
		if err := f.problem(); err != nil {
			problems = append(problems, err.Error())
		}
	}
	return problems
}

// Register serves the settings.
func (s *Store) Register(r *api.Router) {
	api.SettingsWatch.Handle(r, func(ctx context.Context, _ api.None, emit func(api.SettingsView) error) error {
		s.Problems() // the first read counts as a change
		return s.Changed.Until(ctx, func() (bool, error) {
			raw, err := api.Marshal(s.Get())
			if err != nil {
				return false, err
			}
			return false, emit(api.SettingsView{Settings: raw, Problems: s.Problems()})
		})
	})
}

// Run raises Changed as files are saved, until ctx ends.
func (s *Store) Run(ctx context.Context) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil { // Get still sees every change
		slog.Warn("cannot watch the config folder", "err", err)
		return nil
	}
	defer func() { _ = watcher.Close() }()
	_ = os.MkdirAll(s.paths.Config, 0o700)
	settled := time.NewTimer(0)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-watcher.Errors:
		case <-watcher.Events:
			settled.Reset(saveSettles)
		case <-settled.C:
			_ = watcher.Add(s.paths.Config)
			for _, f := range s.files { // dotfile managers link them from elsewhere
				if target, err := filepath.EvalSymlinks(f.location()); err == nil {
					_ = watcher.Add(filepath.Dir(target))
				}
			}
			s.Problems()
		}
	}
}
