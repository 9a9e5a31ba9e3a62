package model

import (
	"path"
	"strings"
)

// Call is a tool call. Each CLI has its own names and arguments for its
// tools, so a call is worked out from the request that it answers.
type Call func(Request) (name string, input any)

func (r Request) fromClaude() bool   { return r.offers("Bash") }
func (r Request) fromOpenCode() bool { return r.offers("bash") }

// Tool calls the named tool. For Codex, "namespace.name" picks a namespace and
// a string input makes a free-form call.
func Tool(name string, input any) Call {
	return func(Request) (string, any) { return name, input }
}

// MCP calls a tool of an MCP server.
func MCP(server, tool string, input any) Call {
	return func(r Request) (string, any) {
		flat := "mcp__" + server + "__" + tool
		switch {
		case r.fromClaude() || r.offers(flat):
			return flat, input
		case r.fromOpenCode():
			return server + "_" + tool, input
		case r.offers(tool):
			return tool, input
		default:
			return "mcp__" + server + "." + tool, input
		}
	}
}

// Shell runs a command. Codex runs it in its sandbox without asking.
func Shell(command string) Call { return shell(command, false) }

// Escalated runs a command for which Codex asks permission too.
func Escalated(command string) Call { return shell(command, true) }

func shell(command string, escalated bool) Call {
	return func(r Request) (string, any) {
		described := object{"command": command, "description": "Run a command"}
		name, input := "shell_command", object{"command": command}
		switch {
		case r.fromClaude():
			return "Bash", described
		case r.fromOpenCode():
			return "bash", described
		case r.offers("exec_command"):
			name, input = "exec_command", object{"cmd": command}
		}
		if escalated {
			input["sandbox_permissions"] = "require_escalated"
			input["justification"] = "May I run this outside the sandbox?"
		}
		return name, input
	}
}

// Write creates a file, named relative to the working folder.
func Write(name, content string) Call {
	return func(r Request) (string, any) {
		switch {
		case r.fromClaude():
			return "Write", object{"file_path": path.Join(r.Dir, name), "content": content}
		case r.fromOpenCode():
			return "write", object{"filePath": path.Join(r.Dir, name), "content": content}
		}
		added := "+" + strings.ReplaceAll(strings.TrimSuffix(content, "\n"), "\n", "\n+")
		patch := "*** Begin Patch\n*** Add File: " + name + "\n" + added + "\n*** End Patch"
		if r.offers("apply_patch") {
			return "apply_patch", patch
		}
		return Shell("apply_patch <<'PATCH'\n" + patch + "\nPATCH")(r)
	}
}

// Ask puts a question to the person. Codex offers the tool only in Plan mode.
func Ask(question string, choices ...string) Call {
	return func(r Request) (string, any) {
		options := make([]object, len(choices))
		for i, choice := range choices {
			options[i] = object{"label": choice, "description": "Go with " + choice}
		}
		asked := object{"question": question, "header": "Decision", "options": options}
		input := object{"questions": []object{asked}}
		switch {
		case r.fromClaude():
			asked["multiSelect"] = false
			return "AskUserQuestion", input
		case r.fromOpenCode():
			return "question", input
		default:
			asked["id"] = "decision"
			return "request_user_input", input
		}
	}
}

// Subagent starts one of the CLI's own subagents.
func Subagent(prompt string) Call {
	return func(r Request) (string, any) {
		switch {
		case r.fromClaude():
			return "Agent", object{"description": "Look around", "prompt": prompt, "subagent_type": "general-purpose"}
		case r.fromOpenCode():
			return "task", object{"description": "Look around", "prompt": prompt, "subagent_type": "general"}
		default:
			return "multi_agent_v1.spawn_agent", object{"message": prompt}
		}
	}
}
