package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/history/index"
	"hesper/node/settings"
)

// continuer decides, on the machine that was asked, how a conversation goes on.
type continuer struct {
	*queries
	mirrors *mirrors
}

func (c *continuer) register(r *api.Router) {
	handle := func(op api.Op[api.ContinueConversation, api.Continued], do func(context.Context, copies, api.ContinueConversation) (api.Continued, error)) {
		op.Handle(r, func(ctx context.Context, req api.ContinueConversation) (api.Continued, error) {
			c.own.settle(ctx)
			cs, err := c.find(ctx, req.ConversationRef)
			if err = cmp.Or(err, api.CheckText(req.Task)); err != nil {
				return api.Continued{}, err
			}
			out, err := do(ctx, cs, req)
			if err == nil {
				out.Agent = c.Roster.Arrived(ctx, out.Agent)
			}
			return out, err
		})
	}
	handle(api.HistoryResume, func(ctx context.Context, cs copies, req api.ContinueConversation) (api.Continued, error) {
		return c.resumeCopies(ctx, cs, req, "")
	})
	handle(api.HistoryFork, func(ctx context.Context, cs copies, req api.ContinueConversation) (api.Continued, error) {
		return c.fork(ctx, cs, req, "")
	})
	handle(api.HistoryContinueAs, c.continueAs)
	api.HistoryRevive.Handle(r, c.revive)
	api.HistoryRestore.Handle(r, c.restore)
}

// target is the machine that was asked for, or else home if that can be used.
func (c *continuer) target(name string, home api.MachineID) (api.MachineID, error) {
	if name != "" {
		return c.Pool.Resolve(name)
	}
	if c.reachable(home) {
		return home, nil
	}
	return c.self, nil
}

func resumable(c *index.Copy) error {
	switch {
	case index.TerminalOnly(c.Kind):
		return api.Errorf(api.Usage, "a %s agent has no conversation to continue", c.Kind)
	case c.SubagentOf != "":
		return api.Errorf(api.Usage, "%s is a subagent's conversation", c.ID).WithHint("continue %s, which started it", c.SubagentOf)
	}
	return nil
}

// order is the start of an agent in a conversation's folder, yet to be given its conversation.
func (c *continuer) order(head *index.Copy, on api.MachineID, req api.ContinueConversation) api.StartFromHistory {
	dir := head.Dir
	// After a move, the transcript names the old machine's folder until the CLI next writes to it.
	if a, ok := c.occupants()[head.ID]; ok && a.MachineID == head.Machine {
		dir = cmp.Or(a.Dir, dir)
	}
	return api.StartFromHistory{
		On: api.At(on), Agent: agent.NewID(), Conversation: head.ID, Home: head.Machine, Title: head.Title, Dir: dir, ProjectID: head.ProjectID, ProjectName: head.Project,
		Project: req.Project, Kind: head.Kind, Profile: req.Profile, Task: req.Task,
	}
}

// current is the fullest copy. A move leaves two that are equally full, and then it is the one with the agent.
func (c *continuer) current(cs copies) *index.Copy {
	head := cs.head()
	at := c.occupants()[head.ID].MachineID
	for _, other := range cs {
		if other.Machine == at && other.Entries >= head.Entries {
			return other
		}
	}
	return head
}

// resumeCopies continues a conversation itself wherever that is safe. The
// machine that has it decides whether it is free, and a move takes it elsewhere.
func (c *continuer) resumeCopies(ctx context.Context, cs copies, req api.ContinueConversation, parent api.AgentID) (out api.Continued, err error) {
	head := cs.head()
	existing, occupied := c.occupants()[head.ID]
	home := cmp.Or(existing.MachineID, head.Machine)
	to, err := c.target(req.Machine, home)
	if err != nil {
		return out, err
	}
	if !c.reachable(home) {
		out, err = c.fork(ctx, cs, req, parent)
		out.Notes = slices.Insert(out.Notes, 0, c.Pool.Name(home)+" is unreachable and the conversation may still be running there, so this is a fork.")
		return out, err
	}
	if req.Project != "" && (occupied || to != home) {
		return out, api.Errorf(api.Usage, "this conversation resumes with its own files, so it takes no project").WithHint("`hesperctl history fork` does")
	}
	out.Agent = existing
	if !occupied {
		if out, err = c.reopen(ctx, cs, req, parent, to != home); err != nil || to == home {
			return out, err
		}
	}
	if to != home {
		if err := c.relocate(ctx, &out, to); err != nil {
			if !occupied {
				_, _ = api.AgentsRemove.Call(context.WithoutCancel(ctx), c.Router, api.EndAgent{Target: api.To(out.ID)}) // it never ran
			}
			return out, err
		}
	} else if existing.Live() {
		out.Notes = append(out.Notes, "It is already running, so nothing was started.")
	}
	if !out.Live() {
		if out.Agent, err = api.AgentsResume.Call(ctx, c.Router, api.To(out.ID)); err != nil {
			return out, err
		}
	}
	if req.Task != "" {
		_, err = api.AgentsSend.Call(ctx, c.Router, api.SendText{Target: api.To(out.ID), Text: req.Task})
	}
	return out, err
}

// reopen makes a new agent for a conversation that has none, in the old one's place in its tree.
func (c *continuer) reopen(ctx context.Context, cs copies, req api.ContinueConversation, parent api.AgentID, asleep bool) (api.Continued, error) {
	head, was := cs.head(), cs.agent()
	if err := resumable(head); err != nil {
		return api.Continued{}, err
	}
	start := c.order(head, head.Machine, req)
	start.Session, start.Name, start.Role, start.Node, start.Parent, start.FormerProfile = head.Session, was.Name, was.Role, was.Node, parent, was.Profile
	for _, a := range c.Roster.Select(func(api.Agent) bool { return true }) {
		if parent == "" && was.Parent != "" && nodeOf(a) == was.Parent {
			start.Parent = a.ID
		}
		if nodeOf(a) == was.Node { // it has gone on to another conversation
			start.Name, start.Node = "", ""
		}
	}
	if start.Asleep = asleep; asleep {
		start.Task = ""
	}
	out, err := api.HistoryStart.Call(ctx, c.Router, start)
	if err == nil {
		out.Agent = c.Roster.Arrived(ctx, out.Agent)
	}
	return out, err
}

func (c *continuer) relocate(ctx context.Context, out *api.Continued, to api.MachineID) (err error) {
	if out.Closed {
		if out.Agent, err = api.AgentsReopen.Call(ctx, c.Router, api.To(out.ID)); err != nil {
			return err
		}
	}
	moved, err := api.AgentsMove.Call(ctx, c.Router, api.MoveAgent{Target: api.To(out.ID), To: string(to)})
	if err == nil {
		out.Agent, out.Notes = c.Roster.Arrived(ctx, moved.Agent), append(out.Notes, moved.Notes...)
	}
	return err
}

func (c *continuer) fork(ctx context.Context, cs copies, req api.ContinueConversation, parent api.AgentID) (out api.Continued, err error) {
	head := c.current(cs)
	to, err := c.target(req.Machine, head.Machine)
	if err = cmp.Or(resumable(head), err); err != nil {
		return out, err
	}
	start := c.order(head, to, req)
	start.Session, start.Fork, start.Parent = head.Session, true, parent
	var notes []string
	if to != head.Machine || head.Missing || req.Project != "" {
		// Any copy will do if the fullest cannot be had, as long as that is said.
		var failure error
		for _, source := range cs {
			blob, stale, err := c.mirrors.send(ctx, source, to)
			if failure = cmp.Or(failure, err); err == nil {
				start.Files, failure = &blob, nil
				if stale || source.Entries < head.Entries {
					notes = append(notes, "The copy that could be reached lacks the conversation's latest steps.")
				}
				break
			}
		}
		if failure != nil {
			return out, failure
		}
	}
	out, err = api.HistoryStart.Call(ctx, c.Router, start)
	out.Forked, out.Notes = true, append(notes, out.Notes...)
	return out, err
}

const afterBrief = "Look at the present state of the files, and carry on from there. If nothing is left to do, say so in a sentence and wait."

func (c *continuer) continueAs(ctx context.Context, cs copies, req api.ContinueConversation) (out api.Continued, err error) {
	if req.Kind == "" && req.Profile == "" || req.Kind == api.Shell {
		return out, api.Errorf(api.Usage, "say which CLI to continue in: claude, codex, opencode or acp")
	}
	if req.Kind != "" {
		if err := settings.CheckKind(req.Kind); err != nil {
			return out, err
		}
	}
	brief, err := c.briefOf(cs)
	if err != nil {
		return out, err
	}
	head := c.current(cs)
	to, err := c.target(req.Machine, head.Machine)
	if err != nil {
		return out, err
	}
	start := c.order(head, to, req)
	start.Kind, start.Task = req.Kind, fmt.Sprintf("%s\n## Now\n\n%s", brief, cmp.Or(req.Task, afterBrief))
	out, err = api.HistoryStart.Call(ctx, c.Router, start)
	if a := c.occupants()[head.ID]; err == nil && a.Live() && a.MachineID == to && a.Dir == out.Dir {
		out.Notes = append(out.Notes, fmt.Sprintf("Agent %s is still running in the same folder.", a.ID))
	}
	return out, err
}

func (c *continuer) restore(ctx context.Context, ref api.ConversationRef) (out api.Restored, err error) {
	cs, err := c.find(ctx, ref)
	if err != nil {
		return out, err
	}
	var failure error
	for _, held := range cs {
		for _, id := range slices.Compact([]api.AgentID{held.Agent.ID, held.Agent.Node}) {
			if id == "" {
				continue
			}
			on := api.At(held.Machine)
			checkpoints, err := api.CheckpointsList.Call(ctx, c.Router, api.ListCheckpoints{On: on, Agent: id})
			if failure = cmp.Or(failure, err); len(checkpoints) == 0 {
				continue
			}
			if failure != nil { // an older checkpoint must not pass for the last
				return out, failure
			}
			out = api.Restored{Machine: c.Pool.Name(held.Machine), Checkpoint: checkpoints[0].Commit, Taken: checkpoints[0].Taken}
			out.Dir, err = api.CheckpointsRestore.Call(ctx, c.Router, api.RestoreCheckpoint{On: on, Checkpoint: out.Checkpoint})
			return out, err
		}
	}
	return out, cmp.Or[error](failure, api.Errorf(api.NotFound, "conversation %s has no checkpoint", cs.head().ID).
		WithHint("Hesper takes checkpoints of the agents that it runs, and keeps them for 14 days"))
}
