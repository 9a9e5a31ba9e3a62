package project

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"hesper/node/api"
	"hesper/node/workspace"
)

// Scratch makes a new empty folder, which is kept.
func (r *Registry) Scratch(name string) (Place, error) {
	r.adding.Lock()
	defer r.adding.Unlock()
	dir := r.WorktreePath("scratch", name)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return Place{}, err
	}
	dir, err := r.Folder(dir)
	return Place{Project: api.Project{Name: "scratch"}, Dir: dir, Repo: workspace.Repo{Root: dir, Main: dir, Plain: true}}, err
}

// Worktree adds a worktree to from's repository, on branch or else on a new one
// named after the task, and runs the project's set-up command in it with env.
func (r *Registry) Worktree(ctx context.Context, from Place, task, branch string, env []string) (Place, error) {
	if from.Repo.Plain {
		return from, api.Errorf(api.Usage, "a worktree needs a git repository, and %s is in none", from.Dir)
	}
	repo, err := r.addWorktree(ctx, from, task, branch)
	switch {
	case errors.Is(err, workspace.ErrBranchBusy):
		return from, api.Errorf(api.Exists, "%w", err)
	case errors.Is(err, workspace.ErrBranchName):
		return from, api.Errorf(api.Usage, "%w", err)
	case err != nil:
		return from, err
	}
	if err := SetUp(ctx, from.Project, repo.Root, env); err != nil {
		_ = repo.RemoveWorktree(context.WithoutCancel(ctx)) // it stays if the command left work in it
		return from, err
	}
	return r.Below(Place{Project: from.Project, Dir: repo.Root, Repo: repo}, from.Subdir()), nil
}

func (r *Registry) addWorktree(ctx context.Context, from Place, task, branch string) (repo workspace.Repo, err error) {
	r.branching.Lock()
	defer r.branching.Unlock()
	if branch == "" {
		if branch, err = from.Repo.FreeBranch(ctx, task); err != nil {
			return repo, err
		}
	}
	return from.Repo.AddWorktree(ctx, r.WorktreePath(from.Project.Name, task), branch)
}

// Below moves a place to a folder under its top, if it has that folder.
func (r *Registry) Below(p Place, subdir string) Place {
	if dir, err := r.Folder(filepath.Join(p.Repo.Root, subdir)); err == nil && filepath.IsLocal(subdir) {
		p.Dir = dir
	}
	return p
}

// SetUp runs a project's set-up command, if it has one, in a new worktree.
func SetUp(ctx context.Context, p api.Project, dir string, env []string) error {
	if p.Setup == "" {
		return nil
	}
	api.Progress(ctx, api.Step{Text: "running the set-up command of " + p.Name})
	var said api.Tail
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", p.Setup)
	cmd.Env = slices.Concat(env, []string{"HESPER_PROJECT_DIR=" + p.Path})
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &said, &said
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setsid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if err := cmd.Run(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return api.Errorf(api.Failed, "the set-up command of %s failed: %w\n%s", p.Name, cmp.Or(ctx.Err(), err), strings.TrimSpace(string(said)))
	}
	return nil
}
