package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

func (b *bench) team(lab *nodetest.Lab) (*nodetest.Machine, api.Team) {
	m := lab.Node("a")
	m.InstallAgents()
	var team api.Team
	m.JSON(&team, "team", "up", "--kind", "claude", "--project", m.Project("app"))
	return m, team
}

var _ = register("post", `
	A post to an awake, idle manager, which is Claude Code on the scripted model. Each is timed from the call until
	the member's send queue has it as delivered, which is when the CLI confirms the prompt, in turn with a message
	sent straight to the same agent. The queue is read every millisecond.`,
	func(b *bench) {
		lab, ctx := nodetest.New(b), context.Background()
		lab.Model.Script("", model.Step{Call: model.MCP("hesper", "hesper_team_post", map[string]string{"kind": "done", "text": "Noted."})})
		m, team := b.team(lab)
		client, manager := b.localAPI(m), api.To(team.Members[0].Agent)
		timed := func(text string, send func() error) (queued, delivered time.Duration) {
			start := time.Now()
			for b.check(send()); delivered == 0; time.Sleep(time.Millisecond) {
				sends, err := api.AgentsSends.Call(ctx, client, manager)
				b.check(err)
				for _, s := range sends {
					if strings.Contains(s.Text, text) && queued == 0 {
						queued = time.Since(start)
					}
					if strings.Contains(s.Text, text) && s.State != api.SendQueued {
						delivered = time.Since(start)
					}
				}
			}
			m.Ctl("wait", manager.Agent)
			return queued, delivered
		}
		var queued, posted, sent []time.Duration
		for i := range 1 + b.count(30, 6) {
			post, message := fmt.Sprintf("post-%d-", i), fmt.Sprintf("message-%d-", i)
			inQueue, viaPost := timed(post, func() error { _, err := api.TeamPost.Call(ctx, client, api.NewPost{Text: post}); return err })
			_, direct := timed(message, func() error {
				_, err := api.AgentsSend.Call(ctx, client, api.SendText{Target: manager, Text: message})
				return err
			})
			if i > 0 { // the first wakes it
				queued, posted, sent = append(queued, inQueue), append(posted, viaPost), append(sent, direct)
			}
		}
		b.report(row{what: "Post in an awake member's send queue, p50", unit: "ms", ours: millis(median(queued))})
		b.report(row{what: "Post confirmed by an awake member's CLI, p50", unit: "ms", ours: millis(median(posted)),
			peer: "`send`", theirs: millis(median(sent)), target: atMost(50)})
	})

var _ = register("channel", `
	"hesperctl channel general", start to exit, on a channel that was filled one post at a time, in turn with
	"hesperctl version". The first run follows a restart of the daemon.`,
	func(b *bench) {
		m, _ := b.team(nodetest.New(b))
		client, posts := b.localAPI(m), b.count(50_000, 2_000)
		for i := range posts {
			text := fmt.Sprintf("Step %d is done: the retry loop now doubles its pause, and the tests of the client pass.", i)
			_, err := api.TeamPost.Call(context.Background(), client, api.NewPost{Kind: api.PostStatus, Text: text})
			b.check(err)
		}
		m.StopDaemon()
		m.StartDaemon()
		var open, version []time.Duration
		for range 20 {
			open, version = append(open, b.timeCtl(m, "channel", "general")), append(version, b.timeCtl(m, "version"))
		}
		what := fmt.Sprintf("Open a channel of %d posts", posts)
		b.report(row{what: what + ", first time", unit: "ms", ours: millis(open[0]), target: atMost(100)})
		b.report(row{what: what + ", p50", unit: "ms", ours: millis(median(open)), peer: "`version`", theirs: millis(median(version)), target: atMost(100)})
	})
