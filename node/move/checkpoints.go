package move

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/workspace"
)

// Why a checkpoint was taken.
const (
	atStart    = "baseline"
	atTurnEnd  = "turn"
	atClose    = "close"
	onRequest  = "request"
	forMove    = "move"
	forStandby = "standby"
	atTakeover = "takeover"
)

const (
	// automaticLimit keeps a forgotten data set from being read at every turn.
	automaticLimit = 256 << 20
	// A folder without git has no index, so each checkpoint reads all of it.
	// Only a small one gets checkpoints unasked.
	smallFolderEntries, smallFolderBytes = 2000, 32 << 20
)

// Checkpoints takes and lists the checkpoints of this machine's agents.
type Checkpoints struct {
	*base
	ledger   table[entry]
	taking   keyedMutex
	closings closings
	// forgotten are closed agents whose records have gone.
	forgotten event.Queue[api.AgentID]
	// last has each agent's latest workspace.Checkpoint, to skip repeats.
	last sync.Map
}

// entry is a checkpoint in the ledger, whose key is its label.
type entry struct {
	Agent   api.AgentID    `json:"agent"`
	Label   string         `json:"label"`
	Commit  string         `json:"commit"`
	Repo    workspace.Repo `json:"repo"`
	Reason  string         `json:"reason"`
	Taken   time.Time      `json:"taken"`
	Omitted []string       `json:"omitted,omitempty"`
}

func (e entry) public() api.Checkpoint {
	return api.Checkpoint{
		Agent: e.Agent, Commit: e.Commit, Ref: workspace.Ref(e.Label), GitDir: e.Repo.CommonDir, Reason: e.Reason, Taken: e.Taken, Omitted: e.Omitted,
	}
}

func newLabel(id api.AgentID) string {
	return string(id) + "/" + strconv.FormatInt(time.Now().UnixMicro(), 10)
}

func baselineLabel(id api.AgentID) string { return string(id) + "/baseline" }

// probeLabel is for checkpoints that are only looked at, each replacing the last.
func probeLabel(id api.AgentID) string { return string(id) + "/probe" }

func openCheckpoints(b *base) *Checkpoints {
	c := &Checkpoints{base: b, ledger: table[entry]{b.db, "checkpoint"}}
	b.Starter.BeforeStart = append(b.Starter.BeforeStart, func(ctx context.Context, _ agent.Spec, r *agent.Record) error {
		e, _, err := c.automatic(ctx, *r, atStart)
		warn("take the first checkpoint", r.ID, err)
		b.editTravel(r, func(t *travel) { t.Baseline = e.Commit })
		return nil
	})
	b.Host.BeforeClose = append(b.Host.BeforeClose, func(ctx context.Context, r agent.Record) error {
		// The folder stays as it is, so a failure here loses nothing.
		warn("take a checkpoint", r.ID, c.takeLast(ctx, r))
		return nil
	})
	b.Host.Changed.Subscribe(func(change agent.Change) {
		if change.Removed {
			if c.last.Delete(change.New.ID); change.New.Closed {
				c.forgotten.Push(change.New.ID)
			}
		} else if change.TurnEnded() && change.New.Kind != api.Shell && !change.New.Suspended {
			b.tasks.Go(func() {
				_, _, err := c.automatic(b.life, change.New, atTurnEnd)
				warn("take a checkpoint", change.New.ID, err)
			})
		}
	})
	api.CheckpointsTake.Handle(b.Router, c.takeOnRequest)
	api.CheckpointsList.Handle(b.Router, c.list)
	api.CheckpointsRestore.Handle(b.Router, c.restore)
	return c
}

// Open returns the working tree around a folder, with or without git.
func (c *Checkpoints) Open(ctx context.Context, dir string) (workspace.Repo, error) {
	repo, err := workspace.Open(ctx, dir, c.path("folders"))
	if errors.Is(err, os.ErrNotExist) {
		err = api.Errorf(api.NotFound, "the folder %s is gone", dir)
	}
	return repo, err
}

// Baseline returns the checkpoint from before an agent's first turn, on
// whichever machine that was, and the working tree that the agent is in now. It
// fails as NotFound for an agent that began in a large folder without git.
func (c *Checkpoints) Baseline(ctx context.Context, r agent.Record) (workspace.Repo, workspace.Checkpoint, error) {
	repo, err := c.Open(ctx, r.Dir)
	if err != nil {
		return repo, workspace.Checkpoint{}, err
	}
	baseline, err := repo.Load(ctx, workspace.Ref(baselineLabel(r.ID)))
	if errors.Is(err, workspace.ErrNoCheckpoint) {
		err = api.Errorf(api.NotFound, "%s has no checkpoint from its start", r.Name)
	}
	return repo, baseline, err
}

// Take stores the state of an agent's folder, and keeps it like any other
// checkpoint. The reason is shown in listings.
func (c *Checkpoints) Take(ctx context.Context, r agent.Record, reason string) (workspace.Repo, workspace.Checkpoint, error) {
	repo, err := c.Open(ctx, r.Dir)
	if err != nil {
		return repo, workspace.Checkpoint{}, err
	}
	_, taken, err := c.take(ctx, r.ID, repo, reason, workspace.Options{Limit: c.transferLimit()})
	return repo, taken, err
}

// isHome reports whether a folder is not a project, but all of a person's files.
func (b *base) isHome(dir string) bool {
	home, _ := filepath.EvalSymlinks(b.Paths.Home)
	return strings.HasPrefix(home+"/", strings.TrimSuffix(dir, "/")+"/")
}

func (c *Checkpoints) automatic(ctx context.Context, r agent.Record, reason string) (entry, workspace.Checkpoint, error) {
	repo, err := workspace.Find(ctx, r.Dir)
	if errors.Is(err, workspace.ErrNotRepo) && r.Kind != api.Shell && !c.isHome(r.Dir) && workspace.Small(r.Dir, smallFolderEntries, smallFolderBytes) {
		repo, err = c.Open(ctx, r.Dir)
	}
	if errors.Is(err, workspace.ErrNotRepo) || errors.Is(err, os.ErrNotExist) {
		return entry{}, workspace.Checkpoint{}, nil
	} else if err != nil {
		return entry{}, workspace.Checkpoint{}, err
	}
	return c.take(ctx, r.ID, repo, reason, workspace.Options{Limit: automaticLimit, Partial: true})
}

func (c *Checkpoints) take(ctx context.Context, id api.AgentID, repo workspace.Repo, reason string, options workspace.Options) (entry, workspace.Checkpoint, error) {
	defer c.taking.lock(string(id))()
	label := newLabel(id)
	if reason == atStart {
		label = baselineLabel(id)
	}
	taken, err := repo.Checkpoint(ctx, label, options)
	if errors.Is(err, workspace.ErrTooLarge) {
		return entry{}, taken, api.Errorf(api.TooLarge, "%w", err).WithHint("have git ignore what need not travel, or raise maxTransferMB")
	} else if err != nil {
		return entry{}, taken, fmt.Errorf("checkpoint of %s: %w", repo.Root, err)
	}
	if last, ok := c.last.Swap(id, taken); ok && reason == atTurnEnd && taken.Same(last.(workspace.Checkpoint)) {
		return entry{}, taken, repo.Drop(ctx, label)
	}
	e := entry{Agent: id, Label: label, Commit: taken.ID, Repo: repo, Reason: reason}
	for _, path := range taken.Omitted {
		e.Omitted = append(e.Omitted, string(path))
	}
	err = c.note(&e)
	return e, taken, err
}

// note lists a checkpoint that a repository holds, so that it is pruned in time.
func (c *Checkpoints) note(e *entry) error {
	e.Taken = time.Now()
	return c.ledger.put(e.Label, *e)
}

func (c *Checkpoints) takeOnRequest(ctx context.Context, t api.Target) (api.Checkpoint, error) {
	r, err := c.record(t.ID())
	if err != nil {
		return api.Checkpoint{}, err
	}
	repo, err := c.Open(ctx, r.Dir)
	if err != nil {
		return api.Checkpoint{}, err
	} else if repo.Plain && c.isHome(repo.Root) {
		return api.Checkpoint{}, api.Errorf(api.Usage, "%s works in %s, which is too much for a checkpoint", r.Name, r.Dir)
	}
	e, _, err := c.take(ctx, r.ID, repo, onRequest, workspace.Options{Limit: c.transferLimit()})
	return e.public(), err
}

func (b *base) record(id api.AgentID) (agent.Record, error) {
	if r, ok := b.Host.Get(id); ok {
		return r, nil
	}
	return agent.Record{}, api.Errorf(api.NotFound, "no agent %s on this machine", id)
}

// newestFirst lists the ledger, or one agent's part of it.
func (c *Checkpoints) newestFirst(id api.AgentID) ([]entry, error) {
	prefix := string(id)
	if id != "" {
		prefix += "/"
	}
	entries, err := c.ledger.list(prefix)
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(b.Taken.Compare(a.Taken), cmp.Compare(b.Label, a.Label)) })
	return entries, err
}

func (c *Checkpoints) list(_ context.Context, p api.ListCheckpoints) ([]api.Checkpoint, error) {
	entries, err := c.newestFirst(p.Agent)
	listed := make([]api.Checkpoint, len(entries))
	for i, e := range entries {
		listed[i] = e.public()
	}
	return listed, err
}

func (c *Checkpoints) restore(ctx context.Context, p api.RestoreCheckpoint) (string, error) {
	if len(p.Checkpoint) < 7 {
		return "", api.Errorf(api.Usage, "give at least 7 characters of the checkpoint's commit")
	}
	entries, err := c.newestFirst("")
	if err != nil {
		return "", err
	}
	at := slices.IndexFunc(entries, func(e entry) bool { return strings.HasPrefix(e.Commit, p.Checkpoint) })
	if at < 0 {
		return "", api.Errorf(api.NotFound, "this machine has no checkpoint %.64s", p.Checkpoint).WithHint("`hesperctl checkpoints` lists them")
	}
	e, repo := entries[at], entries[at].Repo.Surviving()
	state, err := repo.Load(ctx, e.Commit)
	if err != nil {
		return "", err
	}
	name := "restored-" + string(e.Agent)
	site, err := newSite(ctx, repo, c.Projects.WorktreePath(filepath.Base(e.Repo.Main), name))
	if err != nil {
		return "", err
	}
	state.Included = nil // git may have collected them
	if !site.Plain {
		name, err = site.FreeBranch(ctx, name)
	}
	if err == nil {
		err = cmp.Or(site.RestoreFrom(ctx, repo, state), site.SetHead(ctx, state, name))
	}
	return site.Root, err
}

// newSite makes an empty working tree that shares repo's objects.
func newSite(ctx context.Context, repo workspace.Repo, path string) (workspace.Repo, error) {
	if repo.Plain {
		return repo.Sibling(path)
	}
	return repo.AddEmptyWorktree(ctx, path)
}
