package codex

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"hesper/node/api"
	"hesper/node/driver"
)

// Command implements driver.Driver.
func (Driver) Command(l driver.Launch) (driver.Command, error) {
	argv := l.Argv
	if !choosesApprovals(argv) {
		argv = append(argv, "--ask-for-approval", "on-request")
	}
	if l.Model != "" {
		argv, _ = driver.CutFlag(argv, "--model", "-m")
		argv = append(argv, "--model="+l.Model)
	}
	settings, err := hookSettings(l)
	if err != nil {
		return driver.Command{}, err
	}
	// Long text in an argument would be refused, so only an override can be long.
	if l.SystemPrompt != "" && l.OverridePrompt {
		path, err := l.WriteFile("instructions.md", []byte(l.SystemPrompt))
		if err != nil {
			return driver.Command{}, err
		}
		settings = append(settings, "model_instructions_file="+quote(path))
	} else if text := quote(l.SystemPrompt); len(text) > driver.MaxArgument {
		return driver.Command{}, api.Errorf(api.TooLarge, "Codex takes at most %d KiB of added system prompt", driver.MaxArgument>>10)
	} else if l.SystemPrompt != "" {
		settings = append(settings, "developer_instructions="+text)
	}
	cmd := driver.Command{Env: l.Env, HasTask: l.TaskFitsArgument() && l.Task[0] != '!'}
	for _, server := range l.MCP {
		setting, env := mcpSetting(server, l.Place)
		settings, cmd.Env = append(settings, setting), append(cmd.Env, env...)
	}
	// Any -c also keeps Codex in this process, away from its shared server.
	for _, setting := range settings {
		argv = append(argv, "-c", setting)
	}
	if l.Conversation != "" {
		verb := "fork"
		if !l.Fork {
			verb, cmd.Conversation = "resume", l.Conversation
		}
		// Without a folder Codex asks whether to go back to the old one.
		argv, _ = driver.CutFlag(argv, "--cd", "-C")
		argv = append(argv, verb, l.Conversation, "--cd", l.Dir)
	}
	if cmd.Argv = argv; cmd.HasTask {
		cmd.Argv = append(cmd.Argv, "--", l.Task)
	}
	return cmd, nil
}

func choosesApprovals(argv []string) bool {
	return driver.HasFlag(argv, "--ask-for-approval", "-a", "--dangerously-bypass-approvals-and-sandbox", "--yolo",
		"--full-auto", "--approve-for-me", "--profile", "-p") ||
		slices.ContainsFunc(argv, func(arg string) bool { return strings.Contains(arg, "approval_policy") })
}

type hook struct {
	matcher, command string
	timeout          int
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

// hookSettings declares the hooks, and trusts each by the hash that Codex would
// store had a person reviewed it. The trust lasts for this process only.
func hookSettings(l driver.Launch) ([]string, error) {
	onPrompt, err := driver.ContextHook(l)
	if err != nil {
		return nil, err
	}
	report := l.HookCommand(false)
	hooks := map[string][]hook{
		"UserPromptSubmit": {{command: onPrompt, timeout: 600}},
		"PreToolUse":       {{matcher: questionTool, command: report, timeout: 600}},
		"PostToolUse":      {{matcher: "spawn_agent", command: report, timeout: 600}},
		// Codex lowers longer timeouts for these two before it hashes them.
		"SessionEnd": {{command: report, timeout: 3}},
		"Interrupt":  {{command: report, timeout: 3}},
	}
	for _, event := range []string{"SessionStart", "PermissionRequest", "Stop", "SubagentStart", "SubagentStop", "PreCompact"} {
		hooks[event] = []hook{{command: report, timeout: 600}}
	}
	for _, extra := range l.Hooks {
		hooks[extra.Event] = append(hooks[extra.Event], hook{matcher: extra.Matcher, command: driver.Quote(extra.Argv...), timeout: 600})
	}
	var settings, trust []string
	for _, event := range slices.Sorted(maps.Keys(hooks)) {
		name := strings.ToLower(wordStart.ReplaceAllString(event, "_$0"))
		var groups []string
		for i, h := range hooks[event] {
			identity := map[string]any{"event_name": name,
				"hooks": []map[string]any{{"async": false, "command": h.command, "timeout": h.timeout, "type": "command"}}}
			matcher := ""
			if h.matcher != "" {
				identity["matcher"], matcher = h.matcher, "matcher="+quote(h.matcher)+","
			}
			canonical, err := api.Marshal(identity)
			if err != nil {
				return nil, err
			}
			groups = append(groups, fmt.Sprintf(`{%shooks=[{type="command",command=%s,timeout=%d}]}`, matcher, quote(h.command), h.timeout))
			trust = append(trust, fmt.Sprintf(`"/<session-flags>/config.toml:%s:%d:0"={trusted_hash="sha256:%x"}`, name, i, sha256.Sum256(canonical)))
		}
		settings = append(settings, "hooks."+event+"=["+strings.Join(groups, ",")+"]")
	}
	return append(settings, "hooks.state={"+strings.Join(trust, ",")+"}"), nil
}

// mcpSetting declares a server. Values travel in Codex's environment, which
// unlike its arguments other users cannot read.
func mcpSetting(server driver.MCPServer, at driver.Place) (setting string, env []string) {
	values := server.Environment(at)
	names := slices.Sorted(maps.Keys(values))
	for _, name := range names {
		if at.Getenv(name) != values[name] {
			env = append(env, name+"="+values[name])
		}
	}
	approval := ""
	if server.Trusted {
		approval = `,default_tools_approval_mode="approve"`
	}
	// A tool may wait for other agents, far beyond the default minute.
	return fmt.Sprintf("mcp_servers.%s={command=%s,args=%s,env_vars=%s,tool_timeout_sec=86400%s}",
		server.Name, quote(server.Argv[0]), list(server.Argv[1:]), list(names), approval), env
}

// quote writes a TOML string.
func quote(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r < ' ' || r == 0x7f || r == '"' || r == '\\' {
			fmt.Fprintf(&out, `\u%04X`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return `"` + out.String() + `"`
}

func list(items []string) string {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = quote(item)
	}
	return "[" + strings.Join(quoted, ",") + "]"
}
