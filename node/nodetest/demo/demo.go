// Package demo stages a pool to try out: two paired machines, and real agent
// CLIs that talk to the scripted model.
package demo

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

const guide = `
The wall:  %s

The address works once; press Enter for another. From another terminal:

  %[2]s ls
  %[2]s queue
  %[2]s attach migrate        (Ctrl-] detaches)

The agents are the real CLIs, and their model is a script. Try these prompts:

  @demo            read the project, edit a file and report
  @esc touch x     ask before running a command
  @ask             ask you a question
  @slow 200        stay at work for half a minute

Commands run as you. Ctrl-C ends the demo and deletes its machines.
`

// Play sets the pool up, says how to reach it, and keeps it until ctx ends.
// Each line of input prints a new address for the wall.
func Play(ctx context.Context, t nodetest.T, in io.Reader, out io.Writer) {
	fmt.Fprintln(out, "Fetching the agent CLIs (about 1 GB, the first time only)…")
	nodetest.AgentCLIs(t)
	fmt.Fprintln(out, "Pairing two machines, laptop and mini, and starting agents…")
	lab := nodetest.New(t)
	laptop := stage(lab)
	wall := &wall{t: t, machine: laptop}
	url := wall.address()
	fmt.Fprintf(out, guide, url, writeCtl(t, lab, laptop))
	browse(url)

	lines := make(chan struct{})
	go func() {
		for input := bufio.NewScanner(in); input.Scan(); {
			lines <- struct{}{}
		}
	}()
	for {
		select {
		case <-lines:
			fmt.Fprintln(out, "The wall: ", wall.address())
		case <-ctx.Done():
			return
		}
	}
}

func stage(lab *nodetest.Lab) (laptop *nodetest.Machine) {
	lab.Model.Script("", model.Step{Text: "My model is a script. Try @demo, @ask, @slow or @esc COMMAND."})
	laptop, mini := lab.Node("laptop", "--allow-shell"), lab.Node("mini", "--allow-shell")
	lab.Pair(mini, laptop)
	laptop.InstallAgents()
	mini.InstallAgents()
	projects := map[*nodetest.Machine]string{laptop: laptop.Project("shop"), mini: mini.Project("billing")}
	for _, agent := range []struct {
		on               *nodetest.Machine
		name, kind, task string
	}{
		{mini, "retries", "claude", "Failed requests flood the server. Back off between retries. @demo"},
		{mini, "migrate", "codex", "Prepare the migration. @esc mkdir -p db/migrations"},
		{laptop, "storage", "claude", "Keep the orders somewhere. @ask"},
		{laptop, "changelog", "codex", "Draft the changelog. @say The changelog is drafted: two fixes and one new setting."},
	} {
		laptop.NewAgent(agent.task, "--name", agent.name, "--kind", agent.kind, "--machine", agent.on.Name, "--project", projects[agent.on])
	}
	laptop.NewAgent("--name", "shell", "--kind", "shell", "--machine", mini.Name, "--project", projects[mini])
	return laptop
}

// writeCtl writes a hesperctl that talks to m, and returns its path.
func writeCtl(t nodetest.T, lab *nodetest.Lab, m *nodetest.Machine) string {
	quote := func(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
	path := lab.Dir + "/hesperctl"
	m.WriteFile(path, fmt.Sprintf("#!/bin/sh\nHOME=%s HESPER_STATE_DIR=%s HESPER_CONFIG_DIR=%s HESPER_NO_AUTOSTART=1 exec %s \"$@\"\n",
		quote(m.Home), quote(m.StateDir), quote(m.ConfigDir), quote(nodetest.Program(t, "hesperctl"))))
	return path
}
