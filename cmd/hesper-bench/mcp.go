package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/pty/sock"
)

// mcpClient is a running "hesperctl mcp".
type mcpClient struct {
	b     *bench
	in    io.WriteCloser
	out   *bufio.Reader
	close func()
}

func (b *bench) startMCP(m *nodetest.Machine) *mcpClient {
	cmd := m.Command("hesperctl", "mcp")
	in, err := cmd.StdinPipe()
	b.check(err)
	out, err := cmd.StdoutPipe()
	b.check(err)
	b.check(cmd.Start())
	c := &mcpClient{b, in, bufio.NewReader(out), func() { b.check(in.Close()); b.check(cmd.Wait()) }}
	c.request("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`)
	return c
}

func (c *mcpClient) request(method, params string) (answer string) {
	_, err := fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params)
	c.b.check(err)
	line, err := c.out.ReadString('\n')
	if c.b.check(err); !strings.Contains(line, `"result":`) || strings.Contains(line, `"isError":true`) {
		c.b.Fatalf("%s gave %s", method, line)
	}
	return line
}

var _ = register("mcp", `
	agents.list with ten agents, through "hesperctl mcp" and on the local socket in turn. Readiness is the time from
	starting "hesperctl mcp" to its answer to initialize, in turn with "hesperctl version".`,
	func(b *bench) {
		m := nodetest.New(b).Node("a")
		for range 10 {
			m.NewAgent("--kind", "shell", "--scratch")
		}
		var ready, version, tool, direct []time.Duration
		for range b.count(200, 40) {
			start := time.Now()
			c := b.startMCP(m)
			ready = append(ready, time.Since(start))
			c.close()
			version = append(version, b.timeCtl(m, "version"))
		}
		c, client := b.startMCP(m), b.localAPI(m)
		defer c.close()
		for range b.count(1000, 200) {
			start := time.Now()
			c.request("tools/call", `{"name":"hesper_agents_list","arguments":{}}`)
			between := time.Now()
			_, err := client.Invoke(context.Background(), api.Request{Op: api.AgentsList.Name}, func(json.RawMessage) error { return nil })
			b.check(err)
			tool, direct = append(tool, between.Sub(start)), append(direct, time.Since(between))
		}
		b.report(row{what: "MCP call, p50", unit: "ms", ours: millis(median(tool)), peer: "local API", theirs: millis(median(direct)), target: atMostAbove(1)})
		b.report(row{what: "MCP server ready, p50", unit: "ms", ours: millis(median(ready)), peer: "`version`", theirs: millis(median(version)), target: atMostAbove(3)})
	})

// The reporter is an agent that reports each line of a named pipe.
var _ = registerChild("reporter", func(args []string) error {
	paths, err := api.FindPaths()
	if err != nil {
		return err
	}
	conn, err := sock.Dial(paths.Socket())
	if err != nil {
		return err
	}
	pipe, err := os.Open(args[0])
	for client, lines := api.NewClient(conn), bufio.NewScanner(pipe); err == nil && lines.Scan(); {
		_, err = api.AgentsReport.Call(context.Background(), client, api.ReportText{Text: lines.Text()})
	}
	return err
})

var _ = register("report", `
	A child on one machine reports to its idle parent, a shell on another. Each report is timed from the child's call
	until its text is on the parent's screen, which is read every millisecond.`,
	func(b *bench) {
		lab := nodetest.New(b)
		here, there := lab.Node("a"), lab.Node("b", "--allow-shell")
		lab.Pair(here, there)
		lines := b.fifo(there, "lines")
		argv, err := json.Marshal(b.child("reporter", there.Path("lines")))
		b.check(err)
		there.WriteFile(".config/hesper/profiles.json", fmt.Sprintf(`{"reporter": {"kind": "shell", "argv": %s}}`, argv))
		parent := here.NewAgent("hesperctl new --machine b --profile reporter --scratch", "--kind", "shell", "--scratch")
		client := b.localAPI(here)
		var times []time.Duration
		for i := range b.count(40, 10) {
			here.Ctl("wait", parent.ID)
			text, start := fmt.Sprintf("outcome-%d-", i), time.Now()
			_, err := fmt.Fprintln(lines, text)
			for screen := (api.Screen{}); err == nil && !strings.Contains(screen.Text, text); time.Sleep(time.Millisecond) {
				screen, err = api.AgentsScreen.Call(context.Background(), client, api.ShowScreen{Target: api.Target{Agent: parent.ID}})
			}
			b.check(err)
			times = append(times, time.Since(start))
		}
		b.report(row{what: "Report to an idle parent on another machine, p50", unit: "ms", ours: millis(median(times)), target: atMost(50)})
	})
