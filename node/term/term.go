// Package term connects viewers to the terminal of any agent of the pool.
//
// A viewer belongs to an agent, not to a process or a connection. It stays open
// while the agent sleeps, is resumed or moves and while its machine is out of
// reach, says so in a notice, and redraws when the agent is back.
package term

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"slices"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/pool"
	"hesper/pty/attach"
	"hesper/pty/record"
)

// protocol carries one viewer's frames between two daemons.
const protocol = "/hesper/term/1"

// Service serves viewers. Set its fields, then call Serve.
type Service struct {
	Router *api.Router
	Pool   *pool.Pool
	Host   *agent.Host
	Roster *agent.Roster
	// Rules is raised when what other machines may do here has changed.
	Rules *event.Signal
}

var _ attach.Opener = (*Service)(nil)

// Serve registers the operations and the protocol.
func (s *Service) Serve() {
	api.TermWatch.Handle(s.Router, s.find)
	api.TermAttach.Handle(s.Router, s.find)
	s.Pool.Handle(protocol, api.RightControl, s.servePeer)
}

func (s *Service) find(ctx context.Context, target api.Target) (api.Terminal, error) {
	a, err := s.Roster.Show(api.AgentID(target.Agent))
	if err == nil && !a.Reachable && !api.CallerOf(ctx).Remote() {
		// A call waits for a daemon's first dial, and says why a machine is out of reach.
		_, err = api.AgentsRevision.Call(ctx, s.Router, target)
	}
	found := api.Terminal{Agent: a.ID}
	if r, here := s.Host.Get(a.ID); here && r.Live() && a.MachineID == s.Pool.Self() && !api.CallerOf(ctx).Remote() {
		found.Keeper = s.Host.RunDir(r)
	}
	return found, err
}

// Open implements attach.Opener for the caller that ctx carries. It returns at
// once; the first call of Next connects.
func (s *Service) Open(ctx context.Context, name string, o attach.Options) (attach.Viewer, error) {
	v, err := s.open(ctx, name, o)
	if err != nil {
		return nil, err
	}
	return v, nil
}

func (s *Service) open(ctx context.Context, name string, o attach.Options) (*viewer, error) {
	id, err := s.admit(ctx, name, o)
	if err != nil {
		return nil, err
	}
	return newViewer(ctx, s, id, o), nil
}

func (s *Service) admit(ctx context.Context, name string, o attach.Options) (api.AgentID, error) {
	if err := o.Check(); err != nil {
		return "", api.Errorf(api.Usage, "%w", err)
	}
	call, err := s.Router.Admit(ctx, api.TermOp(o.ReadOnly).Decl, api.Target{Agent: name})
	return call.Agent, err
}

// Prune keeps the recordings under root within the machine's limit. It looks
// once a minute while a recorded agent runs, as output needs no change of state.
func (s *Service) Prune(ctx context.Context, root string) error {
	var active event.Signal
	defer s.Host.Changed.Subscribe(func(agent.Change) { active.Raise() })()
	return active.Until(ctx, func() (bool, error) {
		if err := record.Prune(root, record.MachineLimit); err != nil {
			slog.Warn("cannot prune recordings", "err", err)
		}
		event.Pause(ctx, time.Minute)
		if slices.ContainsFunc(s.Host.List(), func(r agent.Record) bool { return r.Recorded && r.Live() }) {
			active.Raise()
		}
		return false, nil
	})
}

// endOf is the frame that tells a viewer of err.
func endOf(err error) *attach.End {
	if end, ok := errors.AsType[*attach.End](err); ok {
		return end
	}
	e := api.AsError(err)
	return &attach.End{Reason: attach.Refused, Text: e.Message, Code: string(e.Code), Hint: e.Hint}
}

func sendEnd(w io.Writer, err error) {
	_, _ = w.Write(attach.AppendJSON(nil, attach.FrameEnd, endOf(err))) // the viewer may have left
}
