package agent

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"hesper/node/agent/environ"
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/event"
	"hesper/node/settings"
)

// updateWait is how long a CLI may be missing while its updater replaces it.
const updateWait = 15 * time.Second

// Launcher knows how each profile runs on this machine.
type Launcher struct {
	Login   *environ.Login
	Drivers map[api.Kind]driver.Driver

	paths    api.Paths
	settings *settings.Store

	mu   sync.Mutex // guards seen
	seen map[string]bool
}

// NewLauncher returns a Launcher for the given drivers.
func NewLauncher(paths api.Paths, s *settings.Store, drivers map[api.Kind]driver.Driver) *Launcher {
	return &Launcher{Login: environ.New(paths), Drivers: drivers, paths: paths, settings: s, seen: map[string]bool{}}
}

// Place returns a profile's driver, and its command and environment in dir. It
// fails as NotFound if the profile's program is not installed.
func (l *Launcher) Place(ctx context.Context, p settings.Profile, dir string) (driver.Driver, driver.Place, error) {
	d := l.Drivers[p.Kind]
	if d == nil {
		return nil, driver.Place{}, api.Errorf(api.NotFound, "this daemon cannot run %s agents", p.Kind)
	}
	place, installed := l.resolve(l.Login.Get(ctx), p, dir)
	if !installed {
		l.Login.Forget() // it may have been installed since, somewhere new
	}
	for deadline := time.Now().Add(updateWait); !installed; {
		if place, installed = l.resolve(l.Login.Get(ctx), p, dir); installed {
			break
		}
		if !l.wasInstalled(place.Argv[0], time.Now().After(deadline)) {
			return nil, place, api.Errorf(api.NotFound, "%s is not installed on this machine", place.Argv[0]).
				WithHint("install it, or give its path in the profile %q in profiles.json", p.Name)
		}
		api.Progress(ctx, api.Step{Text: "waiting for " + place.Argv[0] + ", which may be updating"})
		if !event.Pause(ctx, 100*time.Millisecond) {
			return nil, place, ctx.Err()
		}
	}
	return d, place, nil
}

func (l *Launcher) resolve(login environ.Vars, p settings.Profile, dir string) (_ driver.Place, installed bool) {
	vars := maps.Clone(login)
	for name, value := range p.Env {
		vars[name] = l.paths.Expand(value)
	}
	if !slices.Contains(filepath.SplitList(vars["PATH"]), l.paths.Bin) {
		vars["PATH"] = l.paths.Bin + ":" + vars["PATH"]
	}
	vars["PWD"] = dir
	argv := slices.Clone(p.Argv)
	if len(argv) == 0 {
		argv = []string{vars.Shell()}
	}
	program := l.paths.Expand(argv[0])
	if argv[0] = program; filepath.Base(program) != program && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	if _, installed = vars.Which(program); installed {
		l.expect(argv[0])
	}
	return driver.Place{Argv: argv, Env: vars.List(), Dir: dir}, installed
}

// expect notes that a program has been installed here.
func (l *Launcher) expect(program string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seen[program] = true
}

func (l *Launcher) wasInstalled(program string, forget bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if forget {
		delete(l.seen, program)
	}
	return l.seen[program]
}

// Profiles lists this machine's profiles.
func (l *Launcher) Profiles(ctx context.Context) []api.Profile {
	login := l.Login.Get(ctx)
	usual, _ := l.usual(login)
	var all []api.Profile
	for _, p := range l.settings.Profiles() {
		place, installed := l.resolve(login, p, l.paths.Home)
		all = append(all, api.Profile{
			Name: p.Name, Kind: p.Kind, Program: place.Argv[0], Installed: installed && l.Drivers[p.Kind] != nil,
			Unattended: p.Unattended(), Default: p.Name == usual.Name,
		})
	}
	return all
}

// usual is the profile of defaults.kind, or else of the first CLI installed.
func (l *Launcher) usual(login environ.Vars) (settings.Profile, error) {
	if kind := l.settings.Get().Defaults.Kind; kind != "" {
		return l.settings.ProfileFor(kind)
	}
	for _, kind := range []api.Kind{api.Claude, api.Codex, api.OpenCode} {
		if p, err := l.settings.ProfileFor(kind); err == nil {
			if _, installed := l.resolve(login, p, l.paths.Home); installed {
				return p, nil
			}
		}
	}
	return l.settings.ProfileFor(api.Claude)
}

// Choose returns the profile that a name or a kind stands for. With neither, it
// is the usual one.
func (l *Launcher) Choose(ctx context.Context, name string, kind api.Kind) (settings.Profile, error) {
	switch {
	case name != "":
		p, err := l.settings.Profile(name)
		if err == nil && kind != "" && p.Kind != kind {
			err = api.Errorf(api.Usage, "the profile %s is of kind %s, not %s", name, p.Kind, kind)
		}
		return p, err
	case kind != "":
		return l.settings.ProfileFor(kind)
	}
	return l.usual(l.Login.Get(ctx))
}
