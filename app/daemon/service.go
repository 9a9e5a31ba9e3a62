package daemon

import (
	"cmp"
	"context"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"hesper/node/api"
)

// Service is the daemon as a service of the user's: a systemd unit, or on macOS
// a LaunchAgent. Ending or restarting it ends the daemon alone, never agents.
type Service struct {
	Path, Content string
	// Probe succeeds if there is a service manager, and Active if it has the service.
	Probe, Active, Start []string
	// Load is run after the file has changed, and Unload before it goes.
	Load, Unload [][]string
	state        string
}

const unit = `[Unit]
Description=Hesper
# By default five quick failures, as on a full disk, would stop it for good.
StartLimitIntervalSec=0

[Service]
ExecStart=%s serve
Environment=%s
Restart=on-failure
RestartSec=2
RestartPreventExitStatus=7
# Agents are in this unit's control group, and outlive the daemon.
KillMode=process
OOMPolicy=continue
TasksMax=infinity

[Install]
WantedBy=default.target
`

// AssociatedBundleIdentifiers makes the app answer for the job's use of the
// local network, and names it under Login Items.
const launchAgent = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>AssociatedBundleIdentifiers</key><array><string>app.hesper.Hesper</string></array>
	<key>ProgramArguments</key><array><string>%s</string></array>
	<key>EnvironmentVariables</key><dict>%s</dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>AbandonProcessGroup</key><true/>
	<key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
`

// LaunchAgent returns the path and content of a launchd job that runs argv at login.
func LaunchAgent(paths api.Paths, label string, argv ...string) (path, content string) {
	var env strings.Builder
	for _, entry := range serviceEnv(paths) {
		name, value, _ := strings.Cut(html.EscapeString(entry), "=")
		fmt.Fprintf(&env, "<key>%s</key><string>%s</string>", name, value)
	}
	return filepath.Join(paths.Home, "Library/LaunchAgents", label+".plist"),
		fmt.Sprintf(launchAgent, label, strings.ReplaceAll(html.EscapeString(strings.Join(argv, "\n")), "\n", "</string><string>"), env.String())
}

func serviceEnv(paths api.Paths) []string {
	if name := os.Getenv("HESPER_MACHINE"); name != "" {
		return append(paths.Environ(), "HESPER_MACHINE="+name)
	}
	return paths.Environ()
}

// ConfigHome is the XDG folder of the user's configuration.
func ConfigHome(paths api.Paths) string {
	return cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(paths.Home, ".config"))
}

// ServiceFor describes the service on a system, whether or not it is installed.
func ServiceFor(paths api.Paths, goos string) Service {
	state := paths.Environ()[0]
	if goos == "darwin" {
		const label = "app.hesper.daemon"
		domain := fmt.Sprint("gui/", os.Getuid())
		s := Service{
			Probe: []string{"launchctl", "print", domain}, Active: []string{"launchctl", "print", domain + "/" + label},
			Start: []string{"launchctl", "kickstart", domain + "/" + label}, Unload: [][]string{{"launchctl", "bootout", domain + "/" + label}},
			state: "<string>" + html.EscapeString(paths.State) + "</string>",
		}
		s.Path, s.Content = LaunchAgent(paths, label, paths.Program("hesperd"), "serve")
		s.Load = [][]string{{"launchctl", "bootstrap", domain, s.Path}}
		return s
	}
	quote := func(word string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "%", "%%", "\n", `\n`).Replace(word) + `"`
	}
	env := serviceEnv(paths)
	for i := range env {
		env[i] = quote(env[i])
	}
	systemctl := func(args ...string) []string { return append([]string{"systemctl", "--user"}, args...) }
	const name = "hesperd.service"
	return Service{
		Path:    filepath.Join(ConfigHome(paths), "systemd/user", name),
		Content: fmt.Sprintf(unit, quote(paths.Program("hesperd")), strings.Join(env, " ")),
		Probe:   systemctl("show-environment"), Active: systemctl("is-enabled", name), Start: systemctl("start", name),
		Load: [][]string{systemctl("daemon-reload"), systemctl("enable", "--now", name)}, Unload: [][]string{systemctl("disable", "--now", name)},
		state: quote(state),
	}
}

// Installed reports whether the service is there, and serves this state folder.
func (s Service) Installed() bool {
	content, err := os.ReadFile(s.Path)
	return err == nil && strings.Contains(string(content), s.state)
}

// Run runs a command. Its error has what the command said.
func Run(ctx context.Context, argv []string) error {
	var said api.Tail
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stderr = &said
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %s", strings.Join(argv, " "), cmp.Or(api.Line(string(said), 300), err.Error()))
	}
	return nil
}
