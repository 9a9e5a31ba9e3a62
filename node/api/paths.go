package api

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Version is this build's version, set by the linker for a release.
var Version = "0.1.0-dev"

// Paths is where an installation keeps things. All are absolute.
type Paths struct {
	Home      string `json:"home"`
	State     string `json:"state"`
	Config    string `json:"config"`
	Projects  string `json:"projects"`
	Worktrees string `json:"worktrees"`
	Bin       string `json:"bin" help:"the folder of this installation's programs"`
}

// FindPaths reads the folders from the environment.
func FindPaths() (Paths, error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return Paths{}, err
	}
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err != nil {
		return Paths{}, fmt.Errorf("find this program: %w", err)
	}
	folder := func(variable, inHome string) string {
		abs, absErr := filepath.Abs(cmp.Or(os.Getenv(variable), filepath.Join(home, inHome)))
		err = cmp.Or(err, absErr)
		return abs
	}
	p := Paths{
		Home:      home,
		State:     folder("HESPER_STATE_DIR", ".local/state/hesper"),
		Config:    folder("HESPER_CONFIG_DIR", ".config/hesper"),
		Projects:  folder("HESPER_PROJECT_ROOT", "projects"),
		Worktrees: folder("HESPER_WORKTREE_ROOT", "worktrees"),
		Bin:       filepath.Dir(program),
	}
	return p, err
}

// Environ is the variables that lead another program to the same folders.
func (p Paths) Environ() []string {
	return []string{
		"HESPER_STATE_DIR=" + p.State, "HESPER_CONFIG_DIR=" + p.Config,
		"HESPER_PROJECT_ROOT=" + p.Projects, "HESPER_WORKTREE_ROOT=" + p.Worktrees,
	}
}

// Socket is the daemon's local API.
func (p Paths) Socket() string { return filepath.Join(p.State, "hesperd.sock") }

// Log is the daemon's log.
func (p Paths) Log() string { return filepath.Join(p.State, "hesperd.log") }

// Program is the path of one of this installation's programs.
func (p Paths) Program(name string) string { return filepath.Join(p.Bin, name) }

// Lock is held by the daemon that serves the state folder.
func (p Paths) Lock() string { return filepath.Join(p.State, "hesperd.lock") }

// Expand resolves a leading ~ against this machine's home.
func (p Paths) Expand(path string) string {
	if path == "~" || strings.HasPrefix(path, "~/") {
		return filepath.Join(p.Home, path[1:])
	}
	return path
}
