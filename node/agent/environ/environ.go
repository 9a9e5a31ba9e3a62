// Package environ makes the environment of agents: the user's login
// environment, however the daemon was started, without the marks of any agent
// or terminal that it was started in.
package environ

import (
	"bytes"
	"cmp"
	"context"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"hesper/node/api"
)

const (
	loginWait = 10 * time.Second
	// fence sets the variables apart from whatever start-up files print.
	fence = "-hesper-environment-"
)

// marks are what an agent CLI, a terminal or a service manager sets for the
// processes inside it. A trailing * stands for any ending.
var marks = strings.Fields(`
	CLAUDECODE CLAUDE_CODE_ENTRYPOINT CLAUDE_CODE_SESSION* CLAUDE_CODE_CHILD* CLAUDE_CODE_SSE_PORT CLAUDE_CODE_EXECPATH
	CLAUDE_CODE_SKIP_PROMPT_HISTORY CLAUDE_CODE_SIMPLE CLAUDE_CODE_REMOTE* CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST
	CLAUDE_CODE_MESSAGING_* CLAUDE_CODE_*_FILE_DESCRIPTOR CLAUDE_AGENT_SDK* CLAUDE_PROJECT_DIR CLAUDE_ENV_FILE CLAUDE_PID CLAUDE_EFFORT
	CODEX_SANDBOX* CODEX_THREAD_ID CODEX_SESSION_ID CODEX_CI CODEX_MANAGED_BY_* CODEX_INTERNAL_*
	OPENCODE OPENCODE_PID OPENCODE_SERVER_* AGENT AI_AGENT HESPER_AGENT_ID HESPER_KEEPER
	TMUX TMUX_PANE STY WINDOW ZELLIJ* TERM_PROGRAM* TERM_SESSION_ID ITERM_* KITTY_* GHOSTTY_* WEZTERM_* VSCODE_* VTE_VERSION LC_TERMINAL*
	TERMINFO COLUMNS LINES SSH_TTY GPG_TTY SHLVL PWD OLDPWD _ GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
	INVOCATION_ID JOURNAL_STREAM NOTIFY_SOCKET SYSTEMD_EXEC_PID XPC_SERVICE_NAME`)

// insideAgent are further variables that agent CLIs set for their commands, and
// that a person may also set in earnest.
var insideAgent = strings.Fields(`GIT_EDITOR GIT_PAGER GH_PAGER PAGER NO_COLOR CI`)

// Vars is an environment by name.
type Vars map[string]string

// List returns the variables as NAME=value, in order.
func (v Vars) List() []string {
	list := make([]string, 0, len(v))
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+"="+v[name])
	}
	return list
}

// Shell is the user's shell.
func (v Vars) Shell() string { return cmp.Or(v["SHELL"], "/bin/sh") }

// Which finds a program on the PATH of v, without resolving links.
func (v Vars) Which(program string) (string, bool) {
	dirs := filepath.SplitList(v["PATH"])
	if strings.Contains(program, "/") {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		if path := filepath.Join(dir, program); filepath.IsAbs(path) {
			if _, err := exec.LookPath(path); err == nil {
				return path, true
			}
		}
	}
	return "", false
}

func parse(entries []string) Vars {
	vars := Vars{}
	for _, entry := range entries {
		name, value, ok := strings.Cut(entry, "=")
		marked := slices.ContainsFunc(marks, func(mark string) bool { matched, _ := filepath.Match(mark, name); return matched })
		if ok && name != "" && !marked {
			vars[name] = value
		}
	}
	return vars
}

// Login holds the login environment.
type Login struct {
	paths api.Paths

	mu   sync.Mutex // guards the rest, also while the shell is asked
	vars Vars
	ssh  string // the socket that the person last offered
}

// New returns a Login that asks the shell at its first use.
func New(paths api.Paths) *Login { return &Login{paths: paths} }

// Get returns a copy of the environment.
func (l *Login) Get(ctx context.Context) Vars {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.vars == nil {
		l.vars = l.capture(ctx)
	}
	vars := maps.Clone(l.vars)
	l.linkSSH(vars)
	return vars
}

// Forget makes the next Get ask the shell again, as after an installation.
func (l *Login) Forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.vars = nil
}

func (l *Login) capture(ctx context.Context) Vars {
	own := parse(os.Environ())
	if cmp.Or(os.Getenv("CLAUDECODE"), os.Getenv("CODEX_THREAD_ID"), os.Getenv("OPENCODE")) != "" {
		maps.DeleteFunc(own, func(name, _ string) bool { return slices.Contains(insideAgent, name) })
	}
	if own["SHELL"] == "" {
		own["SHELL"] = accountShell(ctx)
	}
	vars := maps.Clone(own)
	maps.Copy(vars, l.ask(ctx, own))
	maps.Copy(vars, parse(l.paths.Environ()))
	// A system's profile may replace PATH instead of adding to it.
	var path []string
	for _, dir := range filepath.SplitList(strings.Join([]string{l.paths.Bin, vars["PATH"], own["PATH"]}, ":")) {
		if dir != "" && !slices.Contains(path, dir) {
			path = append(path, dir)
		}
	}
	vars["PATH"] = strings.Join(path, ":")
	if cmp.Or(vars["LC_ALL"], vars["LC_CTYPE"], vars["LANG"]) == "" {
		vars["LANG"] = defaultLocale
	}
	return vars
}

// ask runs an interactive login shell, since version managers are set up in
// the files that only such a shell reads.
func (l *Login) ask(ctx context.Context, own Vars) Vars {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loginWait)
	defer cancel()
	cmd := exec.CommandContext(ctx, own.Shell(), "-l", "-i", "-c", "echo x"+fence+"; /usr/bin/env -0; echo x"+fence)
	cmd.Dir, cmd.Env = l.paths.Home, own.List()
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, 200*time.Millisecond
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	out, err := cmd.Output()
	parts := bytes.Split(out, []byte("x"+fence+"\n"))
	if len(parts) != 3 {
		slog.Warn("the login shell gave no environment", "shell", own.Shell(), "err", err)
		return nil
	}
	return parse(strings.Split(string(parts[1]), "\x00"))
}
