package opencode

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"hesper/node/driver"
)

// OpenCode imports one document, whose header changes with every turn. Split in
// two, its larger part only grows.
const (
	exportedInfo     = "info.json"
	exportedMessages = "messages.jsonl"
)

// exportQuery gives each message as `opencode export` does.
const exportQuery = `
SELECT json_object(
	'info', json_set(m.data, '$.id', m.id, '$.sessionID', m.session_id),
	'parts', json((SELECT json_group_array(json_set(p.data, '$.id', p.id, '$.sessionID', p.session_id, '$.messageID', p.message_id) ORDER BY p.id)
		FROM part p WHERE p.message_id = m.id)))
FROM message m WHERE m.session_id = ? ORDER BY m.time_created, m.id`

// Export implements driver.Porter. It reads the database, since `opencode
// export` takes seconds and can keep an OpenCode that is starting from doing so.
func (Driver) Export(ctx context.Context, at driver.Place, id, dir string) error {
	var info object
	var lines bytes.Buffer
	err := readDatabase(ctx, Database(at), func(tx *sql.Tx) (err error) {
		if info, err = sessionInfo(tx, id); err != nil {
			return err
		}
		lines.Reset()
		var line []byte
		return eachRow(tx, exportQuery, []any{id}, []any{&line}, func() bool {
			lines.Write(append(line, '\n'))
			return true
		})
	})
	if err != nil {
		return fmt.Errorf("conversation %.80s: %w", id, err)
	}
	text, err := json.Marshal(info)
	return errors.Join(err,
		os.WriteFile(filepath.Join(dir, exportedInfo), text, 0o600),
		os.WriteFile(filepath.Join(dir, exportedMessages), lines.Bytes(), 0o600))
}

// sessionFields gives the place in an export of each column that travels. A
// version of OpenCode may lack some.
var sessionFields = map[string]string{
	"id": "id", "slug": "slug", "project_id": "projectID", "directory": "directory", "title": "title", "version": "version",
	"agent": "agent", "model": "model", "revert": "revert", "permission": "permission", "metadata": "metadata", "cost": "cost",
	"time_created": "time.created", "time_updated": "time.updated",
	"tokens_input": "tokens.input", "tokens_output": "tokens.output", "tokens_reasoning": "tokens.reasoning",
	"tokens_cache_read": "tokens.cache.read", "tokens_cache_write": "tokens.cache.write",
}

func sessionInfo(tx *sql.Tx, id string) (object, error) {
	var columns []string
	var column string
	err := eachRow(tx, "SELECT name FROM pragma_table_info('session')", nil, []any{&column}, func() bool {
		if sessionFields[column] != "" {
			columns = append(columns, column)
		}
		return true
	})
	if err != nil {
		return nil, err
	} else if len(columns) == 0 {
		return nil, fs.ErrNotExist
	}
	values := make([]any, len(columns))
	for i := range values {
		values[i] = new(any)
	}
	if err := tx.QueryRow("SELECT "+strings.Join(columns, ", ")+" FROM session WHERE id = ?", id).Scan(values...); errors.Is(err, sql.ErrNoRows) {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, err
	}
	info := object{}
	for i, column := range columns {
		value := *values[i].(*any)
		if text, ok := value.(string); ok && slices.Contains([]string{"model", "revert", "permission", "metadata"}, column) {
			value = json.RawMessage(text)
		}
		if value != nil {
			setField(info, sessionFields[column], value)
		}
	}
	return info, nil
}

func setField(in object, path string, value any) {
	name, rest, nested := strings.Cut(path, ".")
	if !nested {
		in[name] = value
		return
	}
	if in[name] == nil {
		in[name] = object{}
	}
	setField(in[name].(object), rest, value)
}

// Import implements driver.Porter. OpenCode binds the session to the folder in
// which it runs, and adds new messages to a session that it has.
func (Driver) Import(ctx context.Context, at driver.Place, id, dir string) error {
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
	_, err = fmt.Fprintf(file, `{"info":%s,"messages":[%s]}`, info, bytes.ReplaceAll(bytes.TrimSpace(lines), []byte("\n"), []byte(",")))
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	// It fails if another OpenCode opens the database at the same moment.
	var said []byte
	for range 3 {
		if said, err = at.Subcommand(ctx, "import", file.Name()).CombinedOutput(); err == nil {
			err = checkImported(ctx, at, id, bytes.Count(lines, []byte("\n")))
		}
		if err == nil {
			return nil
		}
	}
	return fmt.Errorf("opencode import: %w: %.300s", err, bytes.TrimSpace(said))
}

func checkImported(ctx context.Context, at driver.Place, id string, messages int) error {
	var found int
	err := readDatabase(ctx, Database(at), func(tx *sql.Tx) error {
		return tx.QueryRow("SELECT (SELECT count(*) FROM message WHERE session_id = s.id) FROM session s WHERE id = ?", id).Scan(&found)
	})
	if err == nil && found < messages {
		err = fmt.Errorf("only %d of %d messages arrived", found, messages)
	}
	return err
}

// LoggedOut implements driver.Porter. OpenCode has models that need no login.
func (Driver) LoggedOut(context.Context, driver.Place) bool { return false }
