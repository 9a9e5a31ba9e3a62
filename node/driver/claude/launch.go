package claude

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"

	"github.com/google/uuid"

	"hesper/node/api"
	"hesper/node/driver"
)

// A permission hook waits for a person. This, in seconds, is about the longest
// that a JavaScript timer can run; the dialog outlives it.
const hookPatience = 2_000_000

type object = map[string]any

// Command implements driver.Driver.
func (Driver) Command(l driver.Launch) (driver.Command, error) {
	argv, own := driver.CutFlag(l.Argv, "--settings")
	settings, err := settingsFor(l, own)
	if err != nil {
		return driver.Command{}, err
	}
	files := map[string][]byte{"--settings": settings}
	if !driver.HasFlag(argv, "--permission-mode", "--dangerously-skip-permissions") {
		argv = append(argv, "--permission-mode", "default")
	}
	if l.Model != "" {
		argv, _ = driver.CutFlag(argv, "--model")
		argv = append(argv, "--model="+l.Model)
	}
	if l.SystemPrompt != "" && l.OverridePrompt {
		argv, _ = driver.CutFlag(argv, "--system-prompt", "--system-prompt-file")
		files["--system-prompt-file"] = []byte(l.SystemPrompt)
	} else if l.SystemPrompt != "" {
		var before string
		argv, before = driver.CutFlag(argv, "--append-system-prompt")
		files["--append-system-prompt-file"] = []byte(strings.TrimSpace(before + "\n\n" + l.SystemPrompt))
	}
	if l.SystemPrompt != "" && l.Conversation != "" {
		// A conversation otherwise keeps the prompt that it began with.
		argv = append(argv, "--system-prompt-snapshot", "off")
	}
	if len(l.MCP) > 0 {
		if files["--mcp-config"], err = mcpConfig(l); err != nil {
			return driver.Command{}, err
		}
	}
	for flag, content := range files {
		path, err := l.WriteFile(strings.TrimPrefix(flag, "--"), content)
		if err != nil {
			return driver.Command{}, err
		}
		argv = append(argv, flag, path)
	}
	cmd := driver.Command{Env: l.Env, HasTask: l.TaskFitsArgument()}
	cmd.Argv, cmd.Conversation = withConversation(argv, l)
	if cmd.HasTask {
		cmd.Argv = append(cmd.Argv, "--", taskArgument(l.Task))
	}
	return cmd, nil
}

// taskArgument keeps a task of one word from being taken for a subcommand,
// and one that begins with ! for a shell command.
func taskArgument(task string) string {
	if task[0] != '/' {
		task = asText(task)
	}
	if task[0] == '!' {
		return " " + task
	}
	if !strings.ContainsAny(task, " \n") {
		return task + " "
	}
	return task
}

func withConversation(argv []string, l driver.Launch) (_ []string, conversation string) {
	chosen := []string{"--resume", "-r", "--continue", "-c", "--session-id", "--fork-session"}
	if l.Conversation == "" && driver.HasFlag(argv, chosen...) {
		return argv, ""
	}
	argv, _ = driver.CutFlag(argv, chosen...)
	if l.Conversation != "" {
		argv = append(argv, "--resume", l.Conversation)
		if !l.Fork {
			return argv, l.Conversation
		}
		argv = append(argv, "--fork-session")
	}
	conversation = uuid.NewString()
	return append(argv, "--session-id", conversation), conversation
}

// settingsFor adds Hesper's hooks to the profile's own --settings, because
// Claude Code reads only one.
func settingsFor(l driver.Launch, own string) ([]byte, error) {
	settings := object{}
	if own != "" {
		data, err := []byte(own), error(nil)
		if !strings.HasPrefix(strings.TrimSpace(own), "{") {
			data, err = os.ReadFile(l.Path(own))
		}
		if err == nil {
			err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &settings)
		}
		if err != nil {
			return nil, api.Errorf(api.Usage, "the profile's --settings: %w", err)
		}
	}
	hook := func(event, matcher, command string, timeout int) {
		add(settings, "hooks", event, object{"matcher": matcher, "hooks": []object{{"type": "command", "command": command, "timeout": timeout}}})
	}
	for _, event := range []string{"SessionStart", "SessionEnd", "Stop", "StopFailure", "SubagentStart", "SubagentStop"} {
		hook(event, "", l.HookCommand(false), 60)
	}
	onPrompt, err := driver.ContextHook(l)
	if err != nil {
		return nil, err
	}
	hook("UserPromptSubmit", "", onPrompt, 60)
	hook("PermissionRequest", "", l.HookCommand(true), hookPatience)
	for _, extra := range l.Hooks {
		hook(extra.Event, extra.Matcher, driver.Quote(extra.Argv...), 600)
	}
	for _, server := range l.MCP {
		if server.Trusted {
			add(settings, "permissions", "allow", "mcp__"+server.Name)
		}
	}
	return json.Marshal(settings)
}

// add appends to the list settings[section][name].
func add(settings object, section, name string, item any) {
	inner, ok := settings[section].(object)
	if !ok {
		inner = object{}
		settings[section] = inner
	}
	list, _ := inner[name].([]any)
	inner[name] = append(list, item)
}

func mcpConfig(l driver.Launch) ([]byte, error) {
	servers := object{}
	for _, server := range l.MCP {
		servers[server.Name] = object{"command": server.Argv[0], "args": server.Argv[1:], "env": server.Environment(l.Place)}
	}
	return json.Marshal(object{"mcpServers": servers})
}
