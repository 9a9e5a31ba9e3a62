package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/history/index"
	"hesper/node/move"
	"hesper/node/project"
	"hesper/node/settings"
)

// forkLabel names the conversation that an agent began as a fork of.
const forkLabel = "history.fork"

// starter starts an agent from a conversation, on the machine that will run it.
type starter struct {
	*shared
	own *indexer
	// mu makes finding a conversation free and taking it one step.
	mu sync.Mutex
}

func (s *starter) register(r *api.Router) { api.HistoryStart.Handle(r, s.start) }

func (s *starter) start(ctx context.Context, req api.StartFromHistory) (out api.Continued, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, retried := s.Host.Get(req.Agent); retried {
		out.Agent, err = s.Roster.Show(req.Agent)
		return out, err
	}
	if req.Session != "" && (!driver.ValidConversation(req.Session) || req.Conversation != idOf(req.Kind, req.Session)) {
		return out, api.Errorf(api.Usage, "%.80q is not the id of a conversation", req.Session)
	}
	profile, err := s.profile(ctx, req)
	if err != nil {
		return out, err
	}
	dir, remark, err := s.folderFor(ctx, req)
	if err == nil && req.Files != nil {
		err = s.borrow(ctx, req, profile, dir)
	}
	if err != nil {
		return out, err
	}
	spec := agent.Spec{
		NewAgent: api.NewAgent{Task: req.Task, Project: dir, Kind: req.Kind, Profile: profile.Name, Role: req.Role, Name: cmp.Or(req.Name, api.Slug(req.Title))},
		ID:       req.Agent, Parent: req.Parent, Conversation: req.Session, Fork: req.Fork, Asleep: req.Asleep, Labels: map[string]string{},
	}
	if remark != "" {
		out.Notes, spec.Note = []string{remark}, remark
	}
	if req.Node != "" {
		spec.Labels[nodeLabel] = string(req.Node)
	}
	if req.Fork {
		spec.Labels[forkLabel] = req.Conversation
	}
	out.Agent, err = s.Starter.Start(ctx, spec)
	return out, err
}

// profile chooses one that can see the conversation, and checks that it is free.
func (s *starter) profile(ctx context.Context, req api.StartFromHistory) (settings.Profile, error) {
	name := req.Profile
	if req.Session != "" && req.Files == nil {
		j, err := s.own.locate(req.Conversation)
		if err == nil && !req.Fork {
			err = s.checkFree(ctx, req.Conversation, j)
		}
		if err != nil {
			return settings.Profile{}, err
		}
		if former, err := s.Settings.Profile(req.FormerProfile); err == nil && former.Kind == req.Kind {
			name = cmp.Or(name, former.Name)
		} else if !j.store.usual {
			name = cmp.Or(name, j.store.profile)
		}
	}
	p, err := s.Host.Choose(ctx, name, req.Kind)
	if err == nil && p.Kind == api.Shell {
		err = api.Errorf(api.Usage, "the profile %s is a shell, which would run the conversation as commands", p.Name)
	}
	if err == nil {
		_, _, err = s.Host.Place(ctx, p, s.Paths.Home) // before a folder is made for it
	}
	return p, err
}

func (s *starter) checkFree(ctx context.Context, id string, j job) error {
	if a, occupied := s.occupants()[id]; occupied {
		return api.Errorf(api.Busy, "agent %s is already in this conversation", a.ID).WithHint("`hesperctl attach %s`", a.ID)
	}
	if j.store.InUse(ctx, j.Source) {
		return api.Errorf(api.Busy, "the conversation is open outside Hesper on %s", s.Pool.Name(s.self)).
			WithHint("end it there, or use `hesperctl history fork %s`", id)
	}
	return nil
}

// folderFor finds the conversation's folder here, or the nearest thing to it.
// The remark says what the person and the model cannot assume about its files.
func (s *starter) folderFor(ctx context.Context, req api.StartFromHistory) (dir, remark string, err error) {
	if req.Project != "" {
		dir, err = s.projectFolder(ctx, req.Project)
		return dir, "", err
	}
	lost := fmt.Sprintf("Its folder %s no longer exists", req.Dir)
	if req.Home != s.self {
		lost = fmt.Sprintf("Its files and uncommitted changes stay on %s", s.Pool.Name(req.Home))
	} else if dir, err := s.Projects.Folder(req.Dir); err == nil {
		return dir, "", nil
	}
	for _, ref := range []string{req.ProjectID, req.ProjectName} {
		if dir, err := s.projectFolder(ctx, ref); ref != "" && err == nil {
			return dir, fmt.Sprintf("%s; the conversation goes on in %s as it is on %s.", lost, dir, s.Pool.Name(s.self)), nil
		}
	}
	place, err := s.Projects.Scratch(cmp.Or(api.Slug(req.Title), string(req.Agent)))
	return place.Dir, fmt.Sprintf("%s; the conversation goes on in the empty folder %s.", lost, place.Dir), err
}

func (s *starter) projectFolder(ctx context.Context, ref string) (string, error) {
	if project.IsFolder(ref) {
		return s.Projects.Folder(ref)
	}
	p, err := s.Projects.Named(ref, s.self)
	if err == nil {
		return s.Projects.Locate(ctx, s.Projects.Hint(p))
	}
	if dir, unlisted := s.Projects.Folder(s.Projects.Destination(ref)); unlisted == nil {
		return dir, nil
	}
	return "", err
}

// borrow gives the CLI the files that a fork begins from.
func (s *starter) borrow(ctx context.Context, req api.StartFromHistory, profile settings.Profile, dir string) error {
	delta, err := s.Pool.Take(api.CallerOf(ctx).Machine, *req.Files)
	if err != nil {
		return err
	}
	files := s.folder("tmp", string(agent.NewID()))
	defer func() { _ = os.RemoveAll(files) }()
	if err := errors.Join(move.ApplyDelta(files, delta, s.transferLimit()), os.Remove(delta)); err != nil {
		return err
	}
	d, place, err := s.Host.Place(ctx, profile, dir)
	if err != nil {
		return err
	}
	porter, can := d.(driver.Porter)
	if !can || !req.Fork {
		return api.Errorf(api.Usage, "only a fork can begin from another machine's files")
	}
	if err := s.own.markBorrowed(req); err != nil {
		return err
	}
	return porter.Import(ctx, place, req.Session, files)
}

// markBorrowed keeps a copy that is only here to be forked from passing for the original.
func (x *indexer) markBorrowed(req api.StartFromHistory) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.index.Write(func(t *index.Tx) error {
		c, err := t.Copy(req.Conversation, x.self)
		if err != nil || req.Home == x.self {
			return err
		}
		c.Kind, c.Session, c.Borrowed = req.Kind, req.Session, true
		return x.save(t, c)
	})
}
