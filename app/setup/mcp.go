package setup

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"hesper/app/daemon"
)

// mcp registers the server with each agent CLI that is installed.
func (r *run) mcp() {
	program, env := r.paths.Program("hesperctl"), map[string]string{"HESPER_STATE_DIR": r.paths.State, "HESPER_CONFIG_DIR": r.paths.Config}
	if r.has("claude") {
		path := filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), r.paths.Home), ".claude.json")
		r.entry("MCP for claude", path, map[string]any{"type": "stdio", "command": program, "args": []string{"mcp"}, "env": env}, "mcpServers", "hesper")
	}
	if r.has("codex") {
		r.codex(program, env)
	}
	if r.has("opencode") {
		path := filepath.Join(daemon.ConfigHome(r.paths), "opencode/opencode.jsonc")
		if _, err := os.Stat(path); err != nil {
			path = strings.TrimSuffix(path, "c")
		}
		r.entry("MCP for opencode", path, map[string]any{"type": "local", "command": []string{program, "mcp"}, "environment": env}, "mcp", "hesper")
	}
}

func (r *run) has(cli string) bool {
	_, err := exec.LookPath(cli)
	if err != nil && !r.Uninstall {
		r.skip("MCP for "+cli, "%s is not on the PATH", cli)
	}
	return err == nil || r.Uninstall
}

// codex leaves the editing of its TOML to Codex.
func (r *run) codex(program string, env map[string]string) {
	step := Step{What: "MCP for codex", Action: "unchanged", Path: filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(r.paths.Home, ".codex")), "config.toml")}
	old, _ := os.ReadFile(step.Path)
	var have struct {
		Transport struct {
			Command string
			Env     map[string]string
		}
	}
	if strings.Contains(string(old), "hesper") {
		said, _ := exec.CommandContext(r.ctx, "codex", "mcp", "get", "hesper", "--json").Output()
		_ = json.Unmarshal(said, &have) // nothing, if it is not registered
	}
	argv := []string{"codex", "mcp", "add", "hesper"}
	switch {
	case r.Uninstall && have.Transport.Command == "":
		return
	case r.Uninstall:
		argv[2] = "remove"
	case have.Transport.Command == program && maps.Equal(have.Transport.Env, env):
		r.note(step, nil)
		return
	default:
		for _, name := range slices.Sorted(maps.Keys(env)) {
			argv = append(argv, "--env", name+"="+env[name])
		}
		argv = append(argv, "--", program, "mcp")
	}
	var err error
	if step.Action = "updated"; old != nil {
		step.Backup, err = r.backUp(step.Path, old)
	}
	if err == nil && !r.DryRun {
		err = daemon.Run(r.ctx, argv)
	}
	r.note(step, err)
}
