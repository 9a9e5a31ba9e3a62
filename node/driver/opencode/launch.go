package opencode

import (
	_ "embed"
	"encoding/json"
	"net/url"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"hesper/node/api"
	"hesper/node/driver"
)

//go:embed plugin.ts
var plugin []byte

const configVariable = "OPENCODE_CONFIG_CONTENT"

type object = map[string]any

// Command implements driver.Driver. The task goes through the mailbox, as
// OpenCode ignores --prompt when it resumes.
func (Driver) Command(l driver.Launch) (driver.Command, error) {
	config := object{}
	if own := l.Getenv(configVariable); own != "" {
		data, err := hujson.Standardize([]byte(own))
		if err == nil {
			err = json.Unmarshal(data, &config)
		}
		if err != nil || config == nil {
			return driver.Command{}, api.Errorf(api.Usage, "%s is not a JSON object: %w", configVariable, err)
		}
	}
	breakDeadLocks(l.Place)
	var cmd driver.Command
	argv, model := driver.CutFlag(l.Argv, "--model", "-m")
	if l.Model != "" {
		model = l.Model
	}
	if model != "" {
		argv = append(argv, "--model="+model)
	}
	if l.Conversation != "" {
		argv, _ = driver.CutFlag(argv, "--session", "-s", "--continue", "-c", "--fork", "--prompt")
		if argv = append(argv, "--session", l.Conversation); l.Fork {
			argv = append(argv, "--fork")
		} else {
			cmd.Conversation = l.Conversation
		}
	}
	path, err := writePlugin(l, cmd.Conversation, model)
	if err != nil {
		return driver.Command{}, err
	}
	plugins, _ := config["plugin"].([]any)
	config["plugin"] = append(plugins, (&url.URL{Scheme: "file", Path: path}).String())
	content, err := json.Marshal(config)
	cmd.Argv = argv
	cmd.Env = append(slices.DeleteFunc(l.Env, func(entry string) bool { return strings.HasPrefix(entry, configVariable+"=") }),
		configVariable+"="+string(content))
	return cmd, err
}

// writePlugin stores the plugin, and this launch's settings beside it.
func writePlugin(l driver.Launch, conversation, model string) (string, error) {
	servers, trusted := object{}, []string{}
	for _, server := range l.MCP {
		servers[server.Name] = object{"type": "local", "command": server.Argv, "environment": server.Environment(l.Place), "timeout": 86_400_000}
		if server.Trusted {
			trusted = append(trusted, server.Name)
		}
	}
	_, agent := driver.CutFlag(l.Argv, "--agent")
	settings := object{
		"keeper": l.Keeper, "conversation": conversation, "forking": l.Fork && l.Conversation != "", "note": l.NotePath(),
		"model": model, "agent": agent, "mcp": servers, "trusted": trusted, "hooks": append([]driver.Hook{}, l.Hooks...),
		"ask": !driver.HasFlag(l.Argv, "--auto"), "ownConfig": l.Getenv(configVariable),
	}
	if l.SystemPrompt != "" && l.OverridePrompt {
		settings["prompt"] = l.SystemPrompt
	} else if l.SystemPrompt != "" {
		path, err := l.WriteFile("instructions.md", []byte(l.SystemPrompt))
		if err != nil {
			return "", err
		}
		settings["instructions"] = path
	}
	data, err := json.Marshal(settings)
	if err == nil {
		_, err = l.WriteFile("plugin.json", data)
	}
	if err != nil {
		return "", err
	}
	return l.WriteFile("hesper.ts", plugin)
}
