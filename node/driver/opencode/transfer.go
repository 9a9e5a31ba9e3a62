package opencode

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"hesper/node/driver"
)

// OpenCode's own export is one document whose header changes with every turn.
// Split in two, its larger part only grows.
const (
	exportedInfo     = "info.json"
	exportedMessages = "messages.jsonl"
)

type exportedSession struct {
	Info     json.RawMessage   `json:"info"`
	Messages []json.RawMessage `json:"messages"`
}

// Export implements driver.Porter.
func (d Driver) Export(ctx context.Context, at driver.Place, id, dir string) error {
	if err := driver.CheckConversation(id); err != nil {
		return err
	}
	if found, err := d.Exists(ctx, at, id); err == nil && !found {
		return fmt.Errorf("conversation %s: %w", id, fs.ErrNotExist)
	}
	if _, err := os.Stat(at.Dir); err != nil {
		at.Dir = dir
	}
	// Into a pipe, OpenCode may exit before it has written everything.
	out, err := os.CreateTemp(dir, "export")
	if err != nil {
		return err
	}
	defer os.Remove(out.Name())
	defer out.Close()
	var complaint bytes.Buffer
	cmd := at.Subcommand(ctx, "export", id)
	cmd.Stdout, cmd.Stderr = out, &complaint
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("opencode export: %w: %.300s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	text, err := os.ReadFile(out.Name())
	if err != nil {
		return err
	}
	var session exportedSession
	if err := json.Unmarshal(text, &session); err != nil {
		return fmt.Errorf("opencode export: %w", err)
	}
	var lines bytes.Buffer
	for _, message := range session.Messages {
		err = errors.Join(err, json.Compact(&lines, message), lines.WriteByte('\n'))
	}
	return errors.Join(err,
		os.WriteFile(filepath.Join(dir, exportedInfo), session.Info, 0o600),
		os.WriteFile(filepath.Join(dir, exportedMessages), lines.Bytes(), 0o600))
}

// Import implements driver.Porter. OpenCode binds the session to the folder in
// which it runs, and adds new messages to a session that it has.
func (d Driver) Import(ctx context.Context, at driver.Place, id, dir string) error {
	info, err := os.ReadFile(filepath.Join(dir, exportedInfo))
	if err != nil {
		return err
	}
	lines, err := os.ReadFile(filepath.Join(dir, exportedMessages))
	if err != nil {
		return err
	}
	file, err := os.CreateTemp("", "hesper-session-*.json")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	messages := bytes.ReplaceAll(bytes.TrimSpace(lines), []byte("\n"), []byte(","))
	_, err = fmt.Fprintf(file, `{"info":%s,"messages":[%s]}`, info, messages)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	said, err := at.Subcommand(ctx, "import", file.Name()).CombinedOutput()
	if found, unsure := d.Exists(ctx, at, id); err == nil && unsure == nil && !found {
		err = errors.New("the session is not there afterwards")
	}
	if err != nil {
		return fmt.Errorf("opencode import: %w: %.300s", err, bytes.TrimSpace(said))
	}
	return nil
}

// LoggedOut implements driver.Porter. OpenCode has models that need no login.
func (Driver) LoggedOut(context.Context, driver.Place) bool { return false }
