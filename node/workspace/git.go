// Package workspace reads and changes the folders that agents work in, through
// the git program: repositories, worktrees, checkpoints and their transfer.
//
// Taking a checkpoint adds objects and one ref under refs/hesper. It never
// touches branches, the index or the stash, and runs no hook.
package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// inherited lists the variables that would point git at another repository
// when the daemon was started from a hook or an alias.
var inherited = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY",
	"GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_NAMESPACE", "GIT_PREFIX", "GIT_SHALLOW_FILE",
}

// GitError is a failed run of the git program.
type GitError struct {
	Command string
	Code    int
	Stderr  string
}

func (e *GitError) Error() string {
	if e.Stderr == "" {
		return fmt.Sprintf("git %s: exit status %d", e.Command, e.Code)
	}
	return fmt.Sprintf("git %s: %s", e.Command, e.Stderr)
}

// exited reports whether err is git ending with the given status.
func exited(err error, code int) bool {
	var failure *GitError
	return errors.As(err, &failure) && failure.Code == code
}

// call is one run of git. Options in config are "key=value".
type call struct {
	args   []string
	config []string
	env    []string
	stdin  io.Reader
	stdout io.Writer
	hooks  bool
}

func (r Repo) command(ctx context.Context, c call) *exec.Cmd {
	args := []string{"-C", r.Root}
	if r.Plain {
		args = append(args, "--git-dir", r.GitDir, "--work-tree", r.Root)
	}
	if !c.hooks {
		args = append(args, "-c", "core.hooksPath="+os.DevNull)
	}
	for _, option := range c.config {
		args = append(args, "-c", option)
	}
	cmd := exec.CommandContext(ctx, "git", append(args, c.args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(inherited, name)
	})
	cmd.Env = append(cmd.Env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0")
	cmd.Env = append(cmd.Env, c.env...)
	cmd.Stdin, cmd.Stdout = c.stdin, c.stdout
	// Without a controlling terminal ssh cannot ask for a password, and on
	// SIGTERM git removes its lock files.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

func (r Repo) run(ctx context.Context, c call) (string, error) {
	var stdout, stderr bytes.Buffer
	if c.stdout == nil {
		c.stdout = &stdout
	}
	cmd := r.command(ctx, c)
	cmd.Stderr = &stderr
	err := cmd.Run()
	var exit *exec.ExitError
	switch {
	case err == nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case errors.As(err, &exit):
		err = &GitError{Command: c.args[0], Code: exit.ExitCode(), Stderr: strings.TrimSpace(stderr.String())}
	default:
		err = fmt.Errorf("git %s: %w", c.args[0], err)
	}
	return stdout.String(), err
}

// Git runs git in the repository's root, without hooks, and returns its output
// less the final newline. A failure is a *GitError.
func (r Repo) Git(ctx context.Context, args ...string) (string, error) {
	return r.GitInput(ctx, nil, nil, args...)
}

// GitInput is Git with a standard input and extra "NAME=value" variables.
func (r Repo) GitInput(ctx context.Context, stdin io.Reader, env []string, args ...string) (string, error) {
	out, err := r.run(ctx, call{args: args, stdin: stdin, env: env})
	return strings.TrimSuffix(out, "\n"), err
}

// do runs git for its effect.
func (r Repo) do(ctx context.Context, args ...string) error {
	_, err := r.Git(ctx, args...)
	return err
}

// lookup runs a query that exits with status 1 when there is no answer.
func (r Repo) lookup(ctx context.Context, args ...string) (string, error) {
	out, err := r.Git(ctx, args...)
	if exited(err, 1) {
		return "", nil
	}
	return out, err
}

// records splits output whose records each end in NUL.
func records(out string) []string {
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 })
}

// terminated joins items into input whose records each end in end.
func terminated(items []string, end string) io.Reader {
	if len(items) == 0 {
		return strings.NewReader("")
	}
	return strings.NewReader(strings.Join(items, end) + end)
}
