package nodetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// The versions of the agent CLIs that the tests are written against.
const (
	claudePackage   = "@anthropic-ai/claude-code@2.1.358"
	codexPackage    = "@openai/codex@0.177.4"
	openCodePackage = "opencode-ai@1.19.5"
)

// NPM installs packages, each NAME@VERSION, into a cache outside the checkout
// unless they are there already, and returns the folder of their programs.
func NPM(t T, packages ...string) string {
	t.Helper()
	dir := cacheDir(t, "npm", strings.Join(packages, " "))
	stamp := filepath.Join(dir, "installed")
	npm := Tool(t, "npm")
	must(t, prepareOnce(stamp, func() error {
		if _, err := os.Stat(stamp); err == nil {
			return nil
		}
		args := append([]string{"install", "--prefix", dir, "--no-audit", "--no-fund", "--save-exact"}, packages...)
		if _, err := output(exec.Command(npm, args...)); err != nil {
			return err
		}
		return os.WriteFile(stamp, nil, 0o644)
	}))
	return filepath.Join(dir, "node_modules", ".bin")
}

// AgentCLIs returns the folder that holds claude, codex and opencode.
func AgentCLIs(t T) string {
	t.Helper()
	return NPM(t, claudePackage, codexPackage, openCodePackage)
}

// InstallAgents puts the real claude, codex and opencode on the machine's
// PATH, already set up for the lab's model. A running daemon finds them too.
func (m *Machine) InstallAgents() {
	m.t.Helper()
	dir := AgentCLIs(m.t)
	for _, name := range []string{"claude", "codex", "opencode"} {
		m.Link(filepath.Join(dir, name))
	}
	m.Link(Tool(m.t, "node"))
}

// Claude Code remembers an approved key by its last 20 characters.
const madeUpKeyEnd = "00000000000000000000"

// serveModel serves the lab's model on the machine's loopback, and writes what
// each CLI needs to reach its prompt without a dialog.
func (m *Machine) serveModel() {
	m.t.Helper()
	listener := m.Listen("127.0.0.1:0")
	server := &http.Server{Handler: m.lab.Model, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	m.t.Cleanup(func() { _ = server.Close() })
	m.ModelURL = "http://" + listener.Addr().String()

	maps.Copy(m.env, map[string]string{
		"ANTHROPIC_BASE_URL":                       m.ModelURL,
		"ANTHROPIC_API_KEY":                        "sk-ant-made-up-" + madeUpKeyEnd,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"DISABLE_AUTOUPDATER":                      "1",
		"MOCK_KEY":                                 "made-up",
		"OPENCODE_DISABLE_MODELS_FETCH":            "1",
		"OPENCODE_DISABLE_AUTOUPDATE":              "1",
		"OPENCODE_DISABLE_LSP_DOWNLOAD":            "1",
		// OpenCode otherwise waits a minute for the registry when given a plugin.
		"npm_config_offline": "true",
	})
	m.WriteFile(".claude.json", fmt.Sprintf(claudeConfig, madeUpKeyEnd))
	m.WriteFile(".codex/config.toml", fmt.Sprintf(codexConfig, m.ModelURL))
	m.WriteFile(".config/opencode/opencode.json", fmt.Sprintf(openCodeConfig, m.ModelURL))
}

const claudeConfig = `{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": [%q]}, "projects": {}}`

const codexConfig = `model = "gpt-5.5"
model_provider = "mock"
check_for_update_on_startup = false

[analytics]
enabled = false

[notice.model_migrations]
"gpt-5.5" = "gpt-6-sol"

[model_providers.mock]
name = "mock"
base_url = "%s/v1"
wire_api = "responses"
env_key = "MOCK_KEY"
`

const openCodeConfig = `{
  "$schema": "https://opencode.ai/config.json",
  "model": "anthropic/claude-sonnet-4-5",
  "share": "disabled",
  "provider": {"anthropic": {"options": {"baseURL": "%s/v1", "apiKey": "made-up"}}}
}`

// Trust records that the person trusts dir, in Claude Code's and Codex's own
// settings. The folder need not exist yet.
func (m *Machine) Trust(dir string) {
	m.t.Helper()
	var claude map[string]any
	must(m.t, json.Unmarshal([]byte(m.ReadFile(".claude.json")), &claude))
	claude["projects"].(map[string]any)[dir] = map[string]any{"hasTrustDialogAccepted": true}
	text, err := json.Marshal(claude)
	must(m.t, err)
	m.WriteFile(".claude.json", string(text))

	codex, table := m.ReadFile(".codex/config.toml"), fmt.Sprintf("[projects.%q]", dir)
	if !strings.Contains(codex, table) {
		m.WriteFile(".codex/config.toml", codex+"\n"+table+"\ntrust_level = \"trusted\"\n")
	}
}

// Project makes a trusted git repository at ~/projects/name, with main.go and
// README.md in one commit on main, and returns its path.
func (m *Machine) Project(name string) string {
	m.t.Helper()
	dir := m.Path("projects/" + name)
	m.WriteFile(filepath.Join(dir, "main.go"), "package main\n\nfunc main() {}\n")
	m.WriteFile(filepath.Join(dir, "README.md"), "# "+name+"\n")
	m.Git(dir, "init", "--quiet")
	m.Git(dir, "add", ".")
	m.Git(dir, "commit", "--quiet", "--message", "Start "+name)
	m.Trust(dir)
	return dir
}

// Git runs git in dir and returns its output without the last newline.
func (m *Machine) Git(dir string, args ...string) string {
	m.t.Helper()
	return m.Run("git", append([]string{"-C", dir}, args...)...)
}
