package cli

import (
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

const referenceIntro = "# Reference\n\nThis page is the output of `hesperctl reference`.\n\n" +
	"Flags work before or after arguments, and `--` ends them. Every command takes `--json`; errors then go to\n" +
	"standard error as `{\"error\":{\"code\",\"message\",\"hint\"}}`. An agent is named by id, `machine/id`, a unique name,\nor `self`.\n\n" +
	"Exit codes: 0 ok, 1 error, 2 usage or ambiguous name, 3 not found, 4 daemon or machine unavailable,\n" +
	"5 forbidden, 6 timeout, 7 exists or busy.\n"

const operationsIntro = "\n## Operations\n\nThe local API. Parameters in bold are required. *Needs* is the right of another machine that calls it,\n" +
	"and *agents* is whom an agent may call it on. A star marks an MCP tool.\n\n" +
	"| Operation | Does | Parameters | Needs | Agents |\n|---|---|---|---|---|\n"

// Reference describes every command and operation, in Markdown.
func Reference() string {
	var b strings.Builder
	b.WriteString(referenceIntro)
	category := ""
	for _, c := range commands() {
		if c.Category != category {
			category = c.Category
			fmt.Fprintf(&b, "\n## %s\n\n", category)
		}
		describeCommand(&b, "hesperctl", c)
	}
	b.WriteString(operationsIntro)
	for _, op := range api.Declarations() {
		if !op.Internal {
			describeOperation(&b, op)
		}
	}
	return b.String()
}

func describeCommand(b *strings.Builder, parent string, c *cli.Command) {
	if c.Hidden {
		return
	}
	name := parent + " " + c.Name
	fmt.Fprintf(b, "- `%s`: %s\n", strings.TrimSpace(name+" "+c.ArgsUsage), c.Usage)
	for _, flag := range c.Flags {
		if spelling, usage, ok := strings.Cut(flag.String(), "\t"); ok {
			fmt.Fprintf(b, "  - `%s`: %s\n", spelling, strings.NewReplacer(" (default: false)", "", " (default: 0)", "").Replace(usage))
		}
	}
	for _, sub := range c.Subcommands {
		describeCommand(b, name, sub)
	}
}

func describeOperation(b *strings.Builder, op *api.Decl) {
	var params []string
	for _, field := range api.Fields(op.Params) {
		if !field.Optional {
			field.Name = "**" + field.Name + "**"
		}
		params = append(params, field.Name)
	}
	name := "`" + op.Name + "`"
	if op.Tool {
		name += " ★"
	}
	right := map[api.Right]string{api.RightLocal: "this machine only", api.RightControl: "control", api.RightMember: "membership"}[op.Right]
	access := map[api.AgentAccess]string{api.NoAgents: "no", api.Descendants: "descendants", api.OwnTree: "self, descendants", api.AnyAgent: "yes"}[op.Agents]
	fmt.Fprintf(b, "| %s | %s | %s | %s | %s |\n", name, strings.ReplaceAll(op.Help, "|", `\|`), strings.Join(params, ", "), right, access)
}
