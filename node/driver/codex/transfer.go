package codex

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"hesper/node/driver"
)

// Export implements driver.Porter. A fork's rollout only points into its
// parent's, so the ancestors go too.
func (Driver) Export(_ context.Context, at driver.Place, id, dir string) error {
	for seen := map[string]bool{}; id != "" && !seen[id]; {
		seen[id] = true
		if err := driver.CheckConversation(id); err != nil {
			return err
		}
		rollout, err := Find(at, id)
		if err != nil {
			return err
		} else if rollout == "" {
			return fmt.Errorf("conversation %s: %w", id, fs.ErrNotExist)
		}
		if err := driver.CopyFiles(rollout, filepath.Join(dir, filepath.Base(rollout))); err != nil {
			return err
		}
		meta, err := sessionMeta(rollout)
		if err != nil {
			return err
		}
		id = meta.Get("history_base.thread_id").String()
	}
	return nil
}

// sessionMeta returns the payload of a rollout's first line.
func sessionMeta(rollout string) (gjson.Result, error) {
	file, err := os.Open(rollout)
	if err != nil {
		return gjson.Result{}, err
	}
	defer file.Close()
	line, _ := bufio.NewReader(file).ReadBytes('\n') // a rollout may end there
	return gjson.GetBytes(line, "payload"), nil
}

// Import implements driver.Porter.
func (Driver) Import(_ context.Context, at driver.Place, _, dir string) error {
	rollouts, err := fs.Glob(os.DirFS(dir), "rollout-????-??-??T*.jsonl")
	if err != nil {
		return err
	}
	for _, name := range rollouts {
		day := strings.TrimPrefix(name, "rollout-")[:len("2006-01-02")]
		if strings.Trim(day, "0123456789-") != "" {
			return fmt.Errorf("%q is not a rollout's name", name)
		}
		to := filepath.Join(Home(at), "sessions", strings.ReplaceAll(day, "-", "/"), name)
		if err := driver.MergeFiles(filepath.Join(dir, name), to); err != nil {
			return err
		}
	}
	return nil
}

// LoggedOut implements driver.Porter. Codex says "Not logged in" even when a
// key or another provider makes a login needless.
func (Driver) LoggedOut(ctx context.Context, at driver.Place) bool {
	config, _ := os.ReadFile(filepath.Join(Home(at), "config.toml"))
	otherProvider := bytes.Contains(config, []byte("model_provider")) || slices.ContainsFunc(at.Argv, func(word string) bool {
		return word == "--oss" || word == "-p" || strings.HasPrefix(word, "--profile") || strings.Contains(word, "model_provider")
	})
	if otherProvider || at.Getenv("OPENAI_API_KEY") != "" || at.Getenv("CODEX_API_KEY") != "" {
		return false
	}
	answer, err := at.Subcommand(ctx, "login", "status").CombinedOutput()
	return err != nil && bytes.Contains(answer, []byte("Not logged in"))
}
