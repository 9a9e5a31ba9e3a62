package e2e

import (
	"os"
	"runtime"
	"strings"
	"testing"

	"hesper/node/nodetest"
)

// setupSystemd stands in for systemctl and loginctl: it notes each call, and
// starts what the unit names. Like systemd it ignores a start while it takes the
// last daemon to be running: when it is, and at the first start after each "enable".
const setupSystemd = `#!/bin/sh
echo "$*" >> ~/systemd-calls
case "$*" in
*is-enabled*) test -e ~/enabled ;;
*disable*) rm ~/enabled ;;
*enable-linger*) touch ~/lingers ;;
*show-user*) test -e ~/lingers && echo Linger=yes ;;
*"enable --now"*|*start*) touch ~/enabled
	case "$*" in *enable*) touch ~/exiting ;; *) rm ~/exiting 2>/dev/null && exit ;; esac
	eval "flock -no ~/running $(sed -n 's/^ExecStart=//p' ~/.config/systemd/user/hesperd.service) >/dev/null 2>&1 &" ;;
esac
`

func TestSetupChangesOnlyWhatDiffersAndUninstalls(t *testing.T) {
	if runtime.GOOS != "linux" {
		nodetest.Skip(t, "stands in for systemd, which only Linux uses")
	}
	t.Parallel()
	nodetest.Program(t, "hesperd")
	nodetest.Program(t, "hesper-acp")
	m := nodetest.New(t).Machine("solo")
	m.InstallAgents()
	for _, name := range []string{"systemctl", "loginctl"} {
		m.WriteFile("stand-ins/"+name, setupSystemd)
		m.Link(m.Path("stand-ins/" + name))
	}
	m.Setenv("HESPER_NO_AUTOSTART", "")
	const skill, opencode = ".claude/skills/hesper/SKILL.md", ".config/opencode/opencode.jsonc"
	m.WriteFile(skill, "my own notes")
	m.WriteFile(opencode, "{\n  // mine\n  \"mcp\": {\"other\": {\"type\": \"local\", \"command\": [\"x\"]}},\n}\n")
	type step struct{ What, Action, Backup string }
	run := func(flags ...string) (steps []step) {
		m.JSON(&steps, append([]string{"setup"}, flags...)...)
		return steps
	}

	if planned := run("--dry-run", "--mcp", "--allow-shell"); len(planned) < 10 || m.ReadFile(skill) != "my own notes" || strings.Contains(m.ReadFile("systemd-calls"), "--now") {
		t.Fatalf("a dry run gave %v", planned)
	}
	backedUp := false
	for _, s := range run("--mcp", "--allow-shell") {
		backedUp = backedUp || s.What == "skill" && s.Backup != "" && m.ReadFile(s.Backup) == "my own notes"
	}
	if !backedUp || !strings.Contains(m.ReadFile(skill), "hesperctl") || !strings.Contains(m.ReadFile(".config/hesper/settings.json"), "allowShell") {
		t.Fatal("the skill or the setting is not in place, or the old skill is lost")
	}
	for _, s := range run("--mcp", "--allow-shell") {
		if s.Action != "unchanged" {
			t.Errorf("a second run gave %+v", s)
		}
	}
	if said := m.Run("claude", "mcp", "list") + m.Run("codex", "mcp", "list"); strings.Count(said, "hesperctl") != 2 || !strings.Contains(said, "Connected") {
		t.Errorf("the CLIs list\n%s", said)
	}

	shell := m.NewAgent("--kind", "shell", "--name", "two words")
	if m.Ctl("daemon", "restart"); !strings.Contains(m.ReadFile("systemd-calls"), "--user start hesperd") || m.Agent(shell.ID).PID != shell.PID {
		t.Error("the restart did not go through the service, or ended an agent")
	}
	m.Ctl("daemon", "stop")
	m.Run("sh", "-c", "cd .local/state/hesper; mv device.key kept; echo damaged > device.key")
	m.Refused(4, "device.key", "ls")
	m.Run("sh", "-c", "cd .local/state/hesper; mv kept device.key")
	m.Ctl("ls")
	if got := m.Run("bash", "-c", `. ~/.local/share/bash-completion/completions/hesperctl; COMP_WORDS=(hesperctl stop tw) COMP_CWORD=2; _hesperctl; echo "$COMPREPLY"`); got != `two\ words` {
		t.Errorf("Tab gives %q", got)
	}

	if said := m.Ctl("doctor"); !strings.Contains(said, "Claude Code") || !strings.Contains(said, "codex-cli") {
		t.Errorf("doctor says\n%s", said)
	}
	m.WriteFile(".config/hesper/profiles.json", "{\n\"claude\": {\"kind\": \"claude\", \"env\": {\"ANTHROPIC_API_KEY\": \"\", \"CLAUDE_CONFIG_DIR\": \"~/none\"}}}")
	m.WriteFile(".config/hesper/roles.json", "{\n\n]")
	if err := os.Chmod(m.StateDir, 0o755); err != nil {
		t.Fatal(err)
	}
	m.WriteFile(".local/bin/git", "#!/bin/sh\necho git version 2.34.1\n")
	sick := m.Try("doctor")
	for _, cure := range []string{"claude auth login", "git 2.38", "roles.json: line 3", "chmod 700"} {
		if sick.Code != 1 || !strings.Contains(sick.Stdout, cure) {
			t.Errorf("no %q in %s", cure, sick)
		}
	}

	run("--uninstall")
	if left := run("--uninstall"); len(left) != 0 || strings.Contains(m.ReadFile(".claude.json")+m.ReadFile(".codex/config.toml"), "hesperctl") {
		t.Errorf("after uninstalling there is still %v", left)
	}
	if config := m.ReadFile(opencode); !strings.Contains(config, "// mine") || !strings.Contains(config, `"other"`) || strings.Contains(config, "hesper") {
		t.Errorf("OpenCode's settings became\n%s", config)
	}
}
