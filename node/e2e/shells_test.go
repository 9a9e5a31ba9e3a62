package e2e

import (
	"strings"
	"testing"

	"hesper/node/nodetest"
)

// loginShells have a start-up file that sets a variable, and loads the completions.
var loginShells = map[string][2]string{
	"bash": {".bashrc", "export FROM_LOGIN=yes; source <(hesperctl completion bash)"},
	"zsh":  {".zshrc", "export FROM_LOGIN=yes; mkdir -p ~/fn; hesperctl completion zsh >~/fn/_hesperctl; fpath+=~/fn; autoload compinit; compinit -u"},
	"fish": {".config/fish/config.fish", "mkdir -p ~/.local/share/fish/generated_completions; set -x FROM_LOGIN yes; hesperctl completion fish | source"},
}

func TestEachLoginShellGivesItsEnvironmentAndCompletes(t *testing.T) {
	t.Parallel()
	for shell, startUp := range loginShells {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			m := nodetest.New(t).Machine("solo")
			m.Setenv("SHELL", nodetest.Tool(t, shell))
			m.WriteFile(startUp[0], "echo a greeting; "+startUp[1]+"\n")
			m.WriteFile(".bash_profile", ". ~/.bashrc\n")
			m.WriteFile(".config/hesper/profiles.json", `{"plain": {"kind": "shell", "argv": ["sh"]}}`)
			m.StartDaemon()
			plain := lifeShell(m, "echo login-$FROM_LOGIN", "--profile", "plain", "--name", "heron")
			if result := m.Ctl("result", plain.ID); !strings.Contains(result, "login-yes") {
				t.Fatalf("the agent printed %q", result)
			}

			own := lifeShell(m, "true")
			m.Ctl("send", own.ID, "hesperctl show her", "--no-submit", "--wait")
			m.Ctl("send", own.ID, "--key", "tab")
			m.AwaitScreen(own.ID, "hesperctl show heron")
		})
	}
}
