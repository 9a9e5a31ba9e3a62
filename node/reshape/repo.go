package reshape

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/workspace"
)

const (
	stockRef = "refs/heads/stock"
	// undoes begins a commit's line that names the commits that it takes back.
	undoes = "Undoes: "
)

var author = []string{"GIT_AUTHOR_NAME=Hesper", "GIT_AUTHOR_EMAIL=hesper@localhost", "GIT_COMMITTER_NAME=Hesper", "GIT_COMMITTER_EMAIL=hesper@localhost"}

// repo is the person's repository of the wall's source.
type repo struct{ workspace.Repo }

func openRepo(ctx context.Context, dir string) (repo, error) {
	if _, err := os.Stat(dir + "/.git"); err != nil {
		if said, err := exec.CommandContext(ctx, "git", "init", "-q", "-b", "main", dir).CombinedOutput(); err != nil {
			return repo{}, api.Errorf(api.Failed, "git init: %w: %s", err, said)
		}
	}
	found, err := workspace.Find(ctx, dir)
	return repo{found}, err
}

// run runs git commands in order, and returns the output of the last.
func (r repo) run(ctx context.Context, commands ...[]string) (out string, err error) {
	for _, args := range commands {
		if out, err = r.GitInput(ctx, nil, author, args...); err != nil {
			return out, err
		}
	}
	return out, nil
}

func git(args ...string) []string { return args }

// commitStock puts the stock source on its own branch, leaving the working tree alone.
func (r repo) commitStock(ctx context.Context, stock source) (string, error) {
	tmp, err := os.MkdirTemp("", "hesper-wall")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(tmp)
	if err := stock.write(tmp + "/src"); err != nil {
		return "", err
	}
	apart := []string{"GIT_INDEX_FILE=" + tmp + "/index"}
	if _, err := r.GitInput(ctx, nil, apart, "--work-tree", tmp+"/src", "add", "-Af"); err != nil {
		return "", err
	}
	tree, err := r.GitInput(ctx, nil, apart, "write-tree")
	if err != nil {
		return "", err
	}
	args := git("commit-tree", "--no-gpg-sign", "-m", "The stock wall of Hesper "+api.Version, tree)
	if parent, _ := r.Resolve(ctx, stockRef); parent != "" {
		args = append(args, "-p", parent)
	}
	commit, err := r.run(ctx, args)
	if err == nil {
		_, err = r.run(ctx, git("update-ref", stockRef, commit))
	}
	return commit, err
}

// commit commits the changes to the given files, or with none to all, if there are any.
func (r repo) commit(ctx context.Context, message string, files ...string) error {
	if _, err := r.run(ctx, git("add", "-Af", ".")); err != nil {
		return err
	}
	scope := append(git("--literal-pathspecs", "diff", "--cached", "--no-renames", "--name-only", "-z", "--"), files...)
	changed, err := r.run(ctx, scope)
	if err != nil || changed == "" {
		return err
	}
	_, err = r.run(ctx, append(git("--literal-pathspecs", "commit", "-q", "--no-gpg-sign", "-m", message, "--"), strings.Split(strings.TrimSuffix(changed, "\x00"), "\x00")...))
	return err
}

// restore makes the tree that of another commit, in a commit that takes back the given changes.
func (r repo) restore(ctx context.Context, commit, subject string, changes []api.WallChange) error {
	if _, err := r.run(ctx, git("read-tree", "-u", "--reset", commit)); err != nil {
		return err
	}
	return r.commitUndo(ctx, subject, changes...)
}

func (r repo) commitUndo(ctx context.Context, subject string, changes ...api.WallChange) error {
	var ids []string
	for _, change := range changes {
		ids = append(ids, change.ID)
	}
	_, err := r.run(ctx, git("commit", "-q", "--no-gpg-sign", "--allow-empty", "-m", subject+"\n\n"+undoes+strings.Join(ids, " ")))
	return err
}

// changes lists the commits that are in force, newest first.
func (r repo) changes(ctx context.Context, kept string) ([]api.WallChange, error) {
	log, err := r.run(ctx, git("log", "--no-merges", "--name-only", "--format=%x01%H%x00%ct%x00%B%x00", stockRef+"..HEAD"))
	if err != nil {
		return nil, err
	}
	inKept, err := r.run(ctx, git("rev-list", stockRef+".."+kept))
	changes, undone := []api.WallChange{}, []string{}
	for _, entry := range strings.Split(log, "\x01") {
		fields := strings.Split(entry, "\x00")
		if len(fields) != 4 || len(fields[0]) < 12 {
			continue
		}
		id := fields[0][:12]
		if _, ids, isUndo := strings.Cut(fields[2], "\n"+undoes); isUndo {
			undone = append(undone, strings.Fields(ids)...)
		} else if !slices.Contains(undone, id) {
			seconds, _ := strconv.ParseInt(fields[1], 10, 64)
			changes = append(changes, api.WallChange{
				ID: id, Subject: api.Line(fields[2], 200), Time: time.Unix(seconds, 0), Files: strings.Fields(fields[3]), Kept: strings.Contains(inKept, id),
			})
		}
	}
	return changes, err
}
