package codex

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hesper/node/driver"
)

// Home is the folder of Codex's settings and conversations.
func Home(at driver.Place) string { return at.Folder("CODEX_HOME", ".codex") }

// Find returns the rollout file of a conversation, or "".
func Find(at driver.Place, conversation string) (string, error) {
	if !driver.ValidConversation(conversation) {
		return "", nil
	}
	return findNewest(filepath.Join(Home(at), "sessions"), "-"+conversation+".jsonl")
}

// findNewest searches YYYY/MM/DD folders from the latest back.
func findNewest(dir, suffix string) (string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for _, entry := range slices.Backward(entries) {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			if found, err := findNewest(path, suffix); found != "" || err != nil {
				return found, err
			}
		} else if strings.HasSuffix(path, suffix) {
			return path, nil
		}
	}
	return "", nil
}

// Exists implements driver.Driver.
func (Driver) Exists(_ context.Context, at driver.Place, conversation string) (bool, error) {
	path, err := Find(at, conversation)
	if path == "" {
		return false, err
	}
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0, err
}
