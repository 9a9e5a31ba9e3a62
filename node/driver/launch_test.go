package driver_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/nodetest/model"
	"hesper/pty/keeper"
)

// mcpServer is the least that a stdio server must do. Its one tool tells what it was given.
const mcpServer = `require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line)
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "probe", version: "1" } },
    "tools/list": { tools: [{ name: "tell", description: "Tell", inputSchema: { type: "object", properties: {} } }] },
    "tools/call": { content: [{ type: "text", text: process.env.HESPER_AGENT_ID + " has " + process.env.PROBE }] },
  }[method] ?? {}
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
})`

func forEachCLI(t *testing.T, some []cli, play func(*agent)) {
	t.Parallel()
	for _, c := range some {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			play(newAgent(t, c))
		})
	}
}

func TestLaunchOptions(t *testing.T) {
	forEachCLI(t, relaunched, func(a *agent) {
		a.machine.WriteFile("mcp.js", mcpServer)
		a.machine.WriteFile("guard", "#!/bin/sh\nif grep -q forbidden; then echo 'the guard says no' >&2; exit 2; fi\n")
		// Another folder for settings and conversations, as for a second account.
		other := a.machine.Path("other")
		a.machine.Run("sh", "-c", "mkdir other && mv .claude.json .codex/config.toml other")
		a.place.Env = append(a.place.Env, "HESPER_AGENT_ID=a1", "CLAUDE_CONFIG_DIR="+other, "CODEX_HOME="+other, "XDG_DATA_HOME="+other)
		name := map[string]string{"claude": "claude-haiku-4-5", "codex": "gpt-5.5", "opencode": "anthropic/claude-haiku-4-5"}[a.name]
		a.start(driver.Launch{
			Task: "doctor", Model: name, SystemPrompt: "Speak like a \"pirate\".\nAlways.",
			MCP:   []driver.MCPServer{{Name: "probe", Argv: []string{"node", a.machine.Path("mcp.js")}, Env: map[string]string{"PROBE": "gold"}, Trusted: true}},
			Hooks: []driver.Hook{{Event: "PreToolUse", Matcher: "Bash", Argv: []string{a.machine.Path("guard")}}},
		})
		first := a.await(api.Done).Conversation
		r := a.asked("doctor")
		a.expect(strings.HasSuffix(name, r.Model) && strings.Contains(r.Body, "Speak like a"), "model %s, or no system prompt", r.Model)

		a.lab.Model.Script("tools", model.Step{Call: model.MCP("probe", "tell", struct{}{})}, model.Step{Call: model.Shell("touch forbidden")})
		a.send("@tools")
		a.await(api.Done)
		results := strings.Join(a.asked("@tools").Results, "\n")
		a.expect(strings.Contains(results, "a1 has gold") && strings.Contains(results, "the guard says no") && !a.made("forbidden"), "the tools gave %s", results)
		a.stop()
		exists, err := a.driver.Exists(a.ctx(), a.place, first)
		a.expect(exists, "the conversation is not found: %v", err)

		a.start(driver.Launch{Conversation: first, Fork: true, Task: "@say forked", SystemPrompt: "You are a parrot.", OverridePrompt: true})
		s := a.await(api.Done)
		r = a.asked("forked")
		a.expect(s.Conversation != first && s.Conversation != "" && strings.Contains(r.Body, "@tools"), "not a fork")
		a.expect(strings.Contains(r.Body, "You are a parrot."), "the system prompt was not replaced")
	})
}

func TestLargestTaskArrivesWhole(t *testing.T) {
	var text strings.Builder
	for i := 0; text.Len() < api.MaxText-32; i++ {
		fmt.Fprintf(&text, "línea %d 'of' \"it\"\n", i)
	}
	task := text.String() + strings.Repeat("z", api.MaxText-text.Len())
	forEachCLI(t, relaunched, func(a *agent) {
		_, err := driver.Prepare(a.driver, driver.Launch{Place: a.place, RunDir: a.TempDir(), Task: task + "z"})
		a.expect(api.CodeOf(err) == api.TooLarge, "one byte more: %v", err)
		a.start(driver.Launch{Task: task})
		a.follow()
		a.await(api.Done)
		whole := slices.ContainsFunc(a.lab.Model.Requests(), func(r model.Request) bool { return strings.Count(strings.Join(r.Prompts, ""), task) == 1 })
		states := a.states()
		a.expect(whole && !slices.Contains(states, api.Idle), "the task was altered, or went through %v", states)
	})
}

func TestStartUpDialogsAreQuestions(t *testing.T) {
	forEachCLI(t, clis[:2], func(a *agent) {
		a.place.Dir = a.machine.Path("strange")
		a.machine.Run("git", "init", "--quiet", a.place.Dir)
		// Neither CLI reports its second dialog, which is about the key or the model.
		a.machine.WriteFile(".claude.json", `{"hasCompletedOnboarding": true}`)
		a.machine.WriteFile(".codex/config.toml", strings.Replace(a.machine.ReadFile(".codex/config.toml"), `"gpt-5.5" = "gpt-6-sol"`, "", 1))
		a.start(driver.Launch{Task: "@say begun"})
		trust := a.await(api.Question).Attention
		a.expect(trust.Title == "Trust this folder?" && strings.Contains(trust.Detail, a.place.Dir), "not the trust dialog")
		finish := a.sendLater("@say second", driver.WaitDialog)
		choose := func(shown *api.Attention, words ...string) {
			a.answer(api.Answer{Request: shown.ID, Decision: api.Choose, Choice: 1 + slices.IndexFunc(shown.Choices, func(choice string) bool {
				return strings.HasPrefix(choice, words[0]) || strings.HasPrefix(choice, words[1])
			})})
		}
		choose(trust, "Yes", "Trust")
		second := a.await(api.Question).Attention
		a.expect(second.ID != trust.ID && len(second.Choices) == 2 && len(a.lab.Model.Requests()) == 0, "not the second dialog")
		choose(second, "Yes", "Use existing")
		finish()
		prompts := a.asked("second").Prompts
		a.expect(slices.Equal(prompts, []string{"@say begun", "@say second"}), "the prompts are %q", prompts)
	})
}

// withoutReports is a version of a CLI from before OSC 7501.
type withoutReports struct{ driver.Driver }

func (d withoutReports) Observe(m *driver.Machine, e keeper.Event) {
	if e.Kind != keeper.EventStatus {
		d.Driver.Observe(m, e)
	}
}

func TestScenariosWithoutReports(t *testing.T) {
	forEachCLI(t, clis[:2], func(a *agent) {
		a.driver = withoutReports{a.driver}
		a.start(driver.Launch{})
		a.await(api.Idle)
		a.play([]scenario{{"turn", turn}, {"allow", allow}, {"allowed in the terminal", allowedInTerminal},
			{"refused in the terminal", refusedInTerminal}, {"Esc in a turn", escapeInTurn}, {"API error", apiError},
			{"subagent", subagent}, {"send at a dialog", sendAtDialog}, {"usage limit", usageLimit}})
	})
}

func TestProfileSettingsAndUserHooksStay(t *testing.T) {
	forEachCLI(t, clis[:1], func(a *agent) {
		hook := func(event, command string) string {
			return fmt.Sprintf(`{"hooks": {%q: [{"hooks": [{"type": "command", "command": %q}]}]}}`, event, command)
		}
		allow := `echo '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"allow"}}}'`
		a.machine.WriteFile(".claude/settings.json", hook("PermissionRequest", allow))
		a.place.Argv = append(a.place.Argv, "--settings", hook("Stop", "touch stopped"))
		a.start(driver.Launch{Task: "@esc touch allowed"})
		a.await(api.Done)
		own, err := os.ReadFile(a.machine.Path(".claude/settings.json"))
		a.expect(a.made("allowed") && a.made("stopped") && err == nil && string(own) == hook("PermissionRequest", allow), "a hook was lost")
	})
}

// With a subscription, Claude Code says when its limit ends.
func TestSubscriptionLimit(t *testing.T) {
	forEachCLI(t, clis[:1], func(a *agent) {
		a.place.Env = append(slices.DeleteFunc(a.place.Env, func(entry string) bool { return strings.HasPrefix(entry, "ANTHROPIC_API_KEY=") }),
			"CLAUDE_CODE_OAUTH_TOKEN=made-up")
		a.start(driver.Launch{Task: "@limit"})
		s := a.await(api.Held)
		left := time.Until(s.ResetAt)
		a.expect(left > 50*time.Minute && left < 62*time.Minute, "the limit ends in %v", left)
		a.send("@say on")
		a.await(api.Done)
	})
}

func TestALoginDialogIsAQuestion(t *testing.T) {
	forEachCLI(t, clis[1:2], func(a *agent) {
		a.machine.WriteFile(".codex/config.toml", strings.Replace(a.machine.ReadFile(".codex/config.toml"), `env_key = "MOCK_KEY"`, "requires_openai_auth = true", 1))
		a.start(driver.Launch{Task: "@say begun"})
		shown := a.await(api.Question).Attention
		a.expect(slices.ContainsFunc(shown.Choices, func(choice string) bool { return strings.Contains(choice, "Sign in") }), "not the login dialog")
		a.sendLater("1", driver.WaitDialog)
	})
}
