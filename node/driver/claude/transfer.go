package claude

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"hesper/node/driver"
)

// exportedParts maps the names in an export to where Claude keeps them: the
// transcript, the folder of subagents and tool results, and the task list.
func exportedParts(at driver.Place, id, transcript string) map[string]string {
	return map[string]string{
		id + ".jsonl": transcript,
		id:            strings.TrimSuffix(transcript, ".jsonl"),
		"tasks":       filepath.Join(ConfigDir(at), "tasks", id),
	}
}

// Export implements driver.Porter.
func (d Driver) Export(ctx context.Context, at driver.Place, id, dir string) error {
	if err := driver.CheckConversation(id); err != nil {
		return err
	}
	transcript, err := Find(at, id)
	if err != nil {
		return err
	}
	if resumable, err := d.Exists(ctx, at, id); err != nil {
		return err
	} else if !resumable {
		return fmt.Errorf("conversation %s: %w", id, fs.ErrNotExist)
	}
	for name, path := range exportedParts(at, id, transcript) {
		err = errors.Join(err, driver.CopyFiles(path, filepath.Join(dir, name)))
	}
	return err
}

// Import implements driver.Porter. It takes over a copy that is filed under
// another folder, because with two copies Claude resumes the wrong one or none.
func (Driver) Import(_ context.Context, at driver.Place, id, dir string) error {
	if err := driver.CheckConversation(id); err != nil {
		return err
	}
	transcript := filepath.Join(ProjectDir(at), id+".jsonl")
	projects := filepath.Join(ConfigDir(at), "projects")
	copies, err := fs.Glob(os.DirFS(projects), "*/"+id+".jsonl")
	for _, name := range copies {
		if other := filepath.Join(projects, name); other != transcript {
			err = errors.Join(err, relocate(other, transcript), relocate(strings.TrimSuffix(other, ".jsonl"), strings.TrimSuffix(transcript, ".jsonl")))
		}
	}
	for name, path := range exportedParts(at, id, transcript) {
		err = errors.Join(err, driver.MergeFiles(filepath.Join(dir, name), path))
	}
	return err
}

func relocate(from, to string) error {
	if err := driver.MergeFiles(from, to); err != nil {
		return err
	}
	return os.RemoveAll(from)
}

// LoggedOut implements driver.Porter. A logged-out Claude starts as usual, and
// fails only at its next turn.
func (Driver) LoggedOut(ctx context.Context, at driver.Place) bool {
	if at.Getenv("ANTHROPIC_API_KEY") != "" || at.Getenv("ANTHROPIC_AUTH_TOKEN") != "" {
		return false
	}
	answer, _ := at.Subcommand(ctx, "auth", "status", "--json").Output() // it fails when logged out
	return gjson.GetBytes(answer, "loggedIn").Type == gjson.False
}
