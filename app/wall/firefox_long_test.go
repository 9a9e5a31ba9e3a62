//go:build long

package wall_test

import (
	"fmt"
	"strings"
	"testing"

	"hesper/app/wall/walltest"
	"hesper/node/nodetest"
)

// quietFirefox keeps the first run's pages and dialogs from taking the keyboard.
const quietFirefox = `user_pref("browser.aboutwelcome.enabled", false);
user_pref("browser.preonboarding.enabled", false);
user_pref("browser.shell.checkDefaultBrowser", false);
user_pref("browser.startup.homepage_override.mstone", "ignore");
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("termsofuse.bypassNotification", true);
`

// TestFirefoxThroughSSH follows the manual for a wall on another computer.
func TestFirefoxThroughSSH(t *testing.T) {
	walltest.Dir(t)
	firefox := nodetest.Tool(t, "firefox-esr")
	nodetest.Tool(t, "xdotool")
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	ssh := mini.ServeSSH(laptop)
	const task = `echo ready$((1)); while [ "$(stty size)" = "40 120" ]; do sleep 0.1; done; echo resized$((1)); exec sh`
	agent := mini.NewAgent("--kind", "shell", "--project", mini.Project("api"), task)
	mini.AwaitScreen(agent.ID, "ready1")

	var wall struct{ Port int }
	mini.JSON(&wall, "open", "--print-url")
	tunnel := laptop.Start(ssh[0], append(ssh[1:], "-v", "-N", "-L", fmt.Sprintf("8080:127.0.0.1:%d", wall.Port), "box")...)
	tunnel.Await("ssh to forward", func() bool { return strings.Contains(tunnel.Stderr(), "Entering interactive session") })
	url := laptop.Run(ssh[0], append(ssh[1:], "box", "hesperctl open --print-url --port 8080 agent "+agent.ID)...)

	x := laptop.Start(nodetest.Tool(t, "Xvfb"), "-displayfd", "1", "-nolisten", "unix", "-noreset", "-screen", "0", "1440x900x24")
	laptop.Setenv("DISPLAY", ":"+strings.TrimSpace(x.ReadLine()))
	laptop.WriteFile("firefox/user.js", quietFirefox)
	laptop.Start(firefox, "--profile", laptop.Path("firefox"), "--width", "1440", "--height", "900", strings.TrimSpace(url))
	mini.AwaitScreen(agent.ID, "resized1") // the page has the agent at full size

	typeLine := func(text string) {
		laptop.Run("xdotool", "type", text)
		laptop.Run("xdotool", "key", "Return")
	}
	laptop.Run("xdotool", "mousemove", "700", "500", "click", "1")
	typeLine("echo typed$((6*7))")
	mini.AwaitScreen(agent.ID, "typed42")
	// Firefox has a use of its own for this key, and lets the page have it.
	laptop.Run("xdotool", "key", "ctrl+shift+k")
	typeLine("kill")
	mini.AwaitState(agent.ID, "exited")
}
