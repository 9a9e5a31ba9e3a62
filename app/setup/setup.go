// Package setup ties Hesper into a user's account: the service, the skill, shell
// completions and, if asked, the agent CLIs' lists of MCP servers. It changes
// only what differs, and keeps a copy of whatever it replaces.
package setup

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"hesper/app/daemon"
	"hesper/app/skill"
	"hesper/node/api"
)

// Options are the flags of `hesperctl setup`.
type Options struct {
	DryRun, MCP, NoSkills, LoginItem, AllowShell, Uninstall bool
	// OS is the system to set up, as GOOS names it.
	OS string
	// Agrees asks the person a question.
	Agrees func(question string) bool
}

// Step is one thing that was looked at.
type Step struct {
	What string `json:"what"`
	// Action is created, updated, removed, ran, unchanged, skipped or failed.
	Action string `json:"action"`
	Path   string `json:"path,omitempty"`
	Backup string `json:"backup,omitempty"`
	Note   string `json:"note,omitempty"`
}

type run struct {
	Options
	ctx     context.Context
	paths   api.Paths
	backups string
	steps   []Step
}

// Run sets up or uninstalls. One step's failure does not stop the others.
func Run(ctx context.Context, paths api.Paths, opts Options) []Step {
	r := &run{Options: opts, ctx: ctx, paths: paths, backups: filepath.Join(paths.State, "backups", time.Now().Format("20060102-150405.000"))}
	if r.AllowShell && !r.Uninstall {
		r.entry("remote shells", filepath.Join(paths.Config, "settings.json"), true, "allowShell")
	}
	r.service()
	if !r.NoSkills {
		for _, dir := range []string{claudeFolder(paths), filepath.Join(paths.Home, ".agents")} {
			r.file("skill", filepath.Join(dir, "skills/hesper/SKILL.md"), skill.Text)
			if r.Uninstall && !r.DryRun {
				_ = os.Remove(filepath.Join(dir, "skills/hesper")) // unless the user added to it
			}
		}
	}
	r.completions()
	if r.LoginItem || r.Uninstall {
		r.loginItem()
	}
	if r.MCP || r.Uninstall {
		r.mcp()
	}
	if r.OS == "darwin" && !r.Uninstall {
		r.firewall()
	}
	return r.steps
}

func claudeFolder(paths api.Paths) string {
	return cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(paths.Home, ".claude"))
}

func (r *run) note(step Step, err error) {
	if err != nil {
		step.Action, step.Note = "failed", err.Error()
	}
	r.steps = append(r.steps, step)
}

func (r *run) skip(what, format string, args ...any) {
	r.note(Step{What: what, Action: "skipped", Note: fmt.Sprintf(format, args...)}, nil)
}

func (r *run) command(what string, argv ...string) {
	var err error
	if !r.DryRun {
		err = daemon.Run(r.ctx, argv)
	}
	r.note(Step{What: what, Action: "ran", Note: strings.Join(argv, " ")}, err)
}

func (r *run) service() {
	const what = "service"
	s := daemon.ServiceFor(r.paths, r.OS)
	unmanaged := daemon.Run(r.ctx, s.Probe)
	known := unmanaged == nil && daemon.Run(r.ctx, s.Active) == nil
	if current, _ := os.ReadFile(s.Path); known && (r.Uninstall || string(current) != s.Content) {
		r.stopDaemon(what) // launchctl bootout may return before it has ended, and a bootstrap then fails
		for _, argv := range s.Unload {
			r.command(what, argv...)
		}
		known = false
	}
	if r.file(what, s.Path, s.Content); r.Uninstall {
		return
	}
	if unmanaged != nil {
		r.skip(what, "there is no service manager to load it (%v); hesperctl starts the daemon on demand", unmanaged)
		return
	}
	if !known {
		r.stopDaemon(what) // the service takes over from one that was started on demand
		for _, argv := range s.Load {
			r.command(what, argv...)
		}
	}
	if r.OS != "darwin" && !Lingers(r.ctx) {
		r.command("outlive a logout", "loginctl", "enable-linger")
	}
}

func (r *run) stopDaemon(what string) {
	if r.DryRun {
		return
	}
	if err := daemon.Stop(r.ctx, r.paths); err != nil {
		r.note(Step{What: what}, err)
	}
}

// Lingers reports whether systemd keeps the user's services after the last logout.
func Lingers(ctx context.Context) bool {
	said, _ := exec.CommandContext(ctx, "loginctl", "show-user", strconv.Itoa(os.Getuid()), "--property=Linger").Output()
	return strings.TrimSpace(string(said)) == "Linger=yes"
}

func (r *run) loginItem() {
	const what = "login item"
	app := r.paths.Program("hesper-app")
	if _, err := os.Stat(app); err != nil && !r.Uninstall {
		r.skip(what, "%s is not installed", app)
		return
	}
	if r.OS == "darwin" {
		path, content := daemon.LaunchAgent(r.paths, "app.hesper.window", app)
		r.file(what, path, content)
		return
	}
	quoted := strings.NewReplacer(`\`, `\\\\`, `"`, `\\"`, "$", `\\$`, "`", "\\\\`", "%", "%%").Replace(app)
	r.file(what, filepath.Join(daemon.ConfigHome(r.paths), "autostart/hesper.desktop"),
		"[Desktop Entry]\nType=Application\nName=Hesper\nExec=\""+quoted+"\"\n")
}

func (r *run) firewall() {
	const what, tool = "firewall", "/usr/libexec/ApplicationFirewall/socketfilterfw"
	program := r.paths.Program("hesperd")
	state, _ := exec.CommandContext(r.ctx, tool, "--getglobalstate", "--listapps").Output()
	if !strings.Contains(string(state), "is enabled") || strings.Contains(string(state), program) {
		return
	}
	argv := []string{"sudo", tool, "--add", program, "--unblockapp", program}
	if !r.DryRun && r.Agrees("The firewall is on. Let other machines reach hesperd? This runs sudo.") {
		r.command(what, argv...)
		return
	}
	r.skip(what, "to let other machines reach this one, run: %s", strings.Join(argv, " "))
}
