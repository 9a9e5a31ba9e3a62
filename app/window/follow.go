//go:build purego

package window

import (
	"context"
	"slices"
	"time"

	"hesper/node/api"
	"hesper/pty/sock"
)

// follow reports each change of the summary until ctx ends. It never starts
// the daemon, which the person may have stopped on purpose.
func follow(ctx context.Context, paths api.Paths, report func(summary)) {
	var last *summary
	changed := func(s summary) {
		if last == nil || !s.equal(*last) {
			last = &s
			report(s)
		}
	}
	for {
		if conn, err := sock.Dial(paths.Socket()); err == nil {
			client := api.NewClient(conn)
			if _, err := sock.Peer(conn); err == nil {
				_ = followAgents(ctx, client, changed) // however it ended, the cure is to connect again
			}
			_ = client.Close()
		}
		changed(summary{})
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

func followAgents(ctx context.Context, via api.Invoker, report func(summary)) error {
	agents := map[api.AgentID]api.Agent{}
	return api.AgentsEvents.Follow(ctx, via, api.None{}, func(event api.AgentEvent) error {
		switch {
		case event.Agent == nil:
			clear(agents)
			for _, a := range event.Agents {
				agents[a.ID] = a
			}
		case event.Type == "removed":
			delete(agents, event.Agent.ID)
		default:
			agents[event.Agent.ID] = *event.Agent
		}
		report(summarize(agents))
		return nil
	})
}

func (s summary) equal(other summary) bool {
	return s.known == other.known && s.working == other.working &&
		slices.Equal(s.queue, other.queue) && slices.Equal(s.review, other.review)
}
