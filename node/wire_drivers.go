package node

import (
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/acp"
	"hesper/node/driver/claude"
	"hesper/node/driver/codex"
	"hesper/node/driver/opencode"
	"hesper/node/driver/shell"
)

func drivers() map[api.Kind]driver.Driver {
	return map[api.Kind]driver.Driver{
		api.Claude: claude.Driver{}, api.Codex: codex.Driver{}, api.OpenCode: opencode.Driver{}, api.Shell: shell.Driver{}, api.ACP: acp.Driver{},
	}
}
