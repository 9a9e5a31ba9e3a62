package opencode

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/transcript"
)

// Transcripts implements [driver.Chronicler].
func (Driver) Transcripts(at driver.Place) transcript.Store { return sessionStore{at, Database(at)} }

// sessionStore reads OpenCode's database, and leaves writing it to OpenCode.
type sessionStore struct {
	at   driver.Place
	path string
}

func (s sessionStore) Roots() []string { return []string{filepath.Dir(s.path)} }

// eachRow scans rows into dest for as long as row returns true.
func eachRow(tx *sql.Tx, query string, args, dest []any, row func() bool) error {
	rows, err := tx.Query(query, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil || !row() {
			return err
		}
	}
	return rows.Err()
}

func (s sessionStore) Sources(ctx context.Context, path string) (sources []transcript.Source, err error) {
	if path != filepath.Dir(s.path) && strings.TrimSuffix(path, "-wal") != s.path {
		return nil, nil
	}
	var id string
	var updated int64
	err = readDatabase(ctx, s.path, func(tx *sql.Tx) error {
		sources = nil
		return eachRow(tx, "SELECT id, time_updated FROM session", nil, []any{&id, &updated}, func() bool {
			if driver.ValidConversation(id) {
				sources = append(sources, transcript.Source{Conversation: id, Path: s.path, Modified: time.UnixMilli(updated)})
			}
			return true
		})
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return sources, err
}

// InUse has little to go by. It takes an OpenCode in the conversation's folder
// to be in it if it was running when the conversation last changed.
func (s sessionStore) InUse(ctx context.Context, src transcript.Source) bool {
	var dir string
	var updated int64
	_ = readDatabase(ctx, s.path, func(tx *sql.Tx) error { // without them only the command line counts
		return tx.QueryRow(`SELECT directory, time_updated FROM session s WHERE id = ? AND NOT EXISTS (
			SELECT 1 FROM session WHERE directory = s.directory AND parent_id IS NULL AND time_updated > s.time_updated)`, src.Conversation).Scan(&dir, &updated)
	})
	return transcript.Running(ctx, "opencode", src, func(p *process.Process) bool {
		cwd, err := p.CwdWithContext(ctx)
		born, _ := p.CreateTimeWithContext(ctx)
		return err == nil && cwd == dir && born < updated
	})
}

func (s sessionStore) Remove(ctx context.Context, src transcript.Source) error {
	if out, err := s.at.Subcommand(ctx, "session", "delete", src.Conversation).CombinedOutput(); err != nil {
		return fmt.Errorf("opencode session delete: %w: %s", err, api.Line(string(out), 300))
	}
	return nil
}

// storedMessage is a row of the message table.
type storedMessage struct {
	id   string
	info transcript.Object
}

// Read counts its offset in messages, and stops before one that is still being written.
func (s sessionStore) Read(ctx context.Context, src transcript.Source, from transcript.Cursor, opts transcript.Options) (*transcript.Piece, error) {
	var p *transcript.Piece
	err := readDatabase(ctx, s.path, func(tx *sql.Tx) error {
		p = &transcript.Piece{Facts: transcript.Facts{Dirs: []string{""}}, Next: from, Options: opts}
		err := tx.QueryRow("SELECT title, directory, coalesce(parent_id, '') FROM session WHERE id = ?", src.Conversation).Scan(&p.Title, &p.Dirs[0], &p.SubagentOf)
		if errors.Is(err, sql.ErrNoRows) {
			return fs.ErrNotExist
		}
		if err != nil {
			return err
		}
		if strings.HasPrefix(p.Title, "New session - ") {
			p.Title = ""
		}
		messages, err := messagesFrom(tx, src.Conversation, max(0, from.Offset-1))
		switch {
		case err != nil || from.Offset == 0:
		case len(messages) > 0 && transcript.Hash([]byte(messages[0].id)) == from.Check:
			messages = messages[1:]
		default:
			p.Restarted, p.Next = true, transcript.Cursor{}
			messages, err = messagesFrom(tx, src.Conversation, 0)
		}
		if err != nil {
			return err
		}
		return readMessages(tx, p, messages)
	})
	return p, err
}

func messagesFrom(tx *sql.Tx, session string, offset int64) (messages []storedMessage, err error) {
	var id string
	var data []byte
	err = eachRow(tx, "SELECT id, data FROM message WHERE session_id = ? ORDER BY time_created, id LIMIT -1 OFFSET ?",
		[]any{session, offset}, []any{&id, &data}, func() bool {
			// A prompt's summary holds whole diffs, which need not stay in memory.
			if summary := transcript.Value(data).Get("summary"); len(summary) > 1024 {
				data = bytes.Replace(data, summary, []byte("null"), 1)
			}
			messages = append(messages, storedMessage{id, transcript.Value(data).Object()})
			return true
		})
	return messages, err
}

func (m storedMessage) byModel() bool { return m.info.Get("role").Text() == "assistant" }

func readMessages(tx *sql.Tx, p *transcript.Piece, messages []storedMessage) error {
	var size int64
	p.Next.Unfinished = false
	for i, m := range messages {
		if p.More = p.Options.Limit > 0 && size >= p.Options.Limit; p.More {
			return nil
		}
		// A prompt is whole once the model has begun on it. An answer that a
		// crash left open is whole once there is a later one.
		if m.info.Get("time", "completed") == nil && !slices.ContainsFunc(messages[i+1:], storedMessage.byModel) {
			p.Next.Unfinished = true
			return nil
		}
		var parts []transcript.Value
		var data []byte
		err := eachRow(tx, "SELECT data FROM part WHERE message_id = ? ORDER BY id", []any{m.id}, []any{&data}, func() bool {
			parts, size = append(parts, data), size+int64(len(data))
			return true
		})
		if err != nil {
			return err
		}
		readMessage(p, m, parts)
		p.Next.Offset++
		p.Next.Check = transcript.Hash([]byte(m.id))
	}
	return nil
}

func readMessage(p *transcript.Piece, m storedMessage, parts []transcript.Value) {
	if m.info.Get("role") == nil {
		p.Unreadable.Malformed++
		return
	}
	p.See(time.UnixMilli(m.info.Get("time", "created").Int()).UTC())
	var prompt []string
	for _, data := range parts {
		switch part := data.Object(); part.Get("type").Text() {
		case "text":
			switch {
			case part.Get("synthetic").True(), m.info.Get("summary").True():
			case m.byModel():
				p.Add(api.EntryAnswer, part.Get("text").Text())
			default:
				prompt = append(prompt, part.Get("text").Text())
			}
		case "tool":
			readTool(p, part.Get("tool").Text(), part.Get("state").Object())
		case "compaction":
			p.Add(api.EntryNote, "The conversation was compacted.")
		case "reasoning", "step-start", "step-finish", "patch", "snapshot", "file", "agent", "retry", "subtask":
		case "":
			p.Unreadable.Malformed++
		default:
			p.Unreadable.Unknown++
		}
	}
	p.Add(api.EntryPrompt, strings.Join(prompt, "\n"))
	if !m.byModel() {
		return
	}
	if failure := m.info.Get("error"); failure.Get("name").Text() == "MessageAbortedError" {
		p.Add(api.EntryNote, "Interrupted.")
	} else {
		p.Add(api.EntryNote, failure.Get("data", "message").Text())
	}
	p.See(time.UnixMilli(m.info.Get("time", "completed").Int()).UTC())
	p.Model = cmp.Or(m.info.Get("modelID").Text(), p.Model)
	t := m.info.Get("tokens").Object()
	tokens := api.Tokens{
		Input: t.Get("input").Int(), Output: t.Get("output").Int() + t.Get("reasoning").Int(),
		CacheRead: t.Get("cache", "read").Int(), CacheWrite: t.Get("cache", "write").Int(),
	}
	// A fork gives a message a new id, and keeps its times.
	p.Spend(fmt.Sprint(m.info.Get("time", "created").Int(), m.info.Get("time", "completed").Int(), tokens), tokens)
}

func readTool(p *transcript.Piece, tool string, state transcript.Object) {
	input, failed := state.Get("input"), state.Get("status").Text() != "completed"
	p.See(time.UnixMilli(state.Get("time", "end").Int()).UTC())
	edited := func(path string, wrote ...transcript.Value) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(strings.Join(p.Dirs, ""), path)
		}
		entry := p.Add(api.EntryEdit, path)
		for _, text := range wrote {
			if p.Options.Wrote {
				entry.Wrote += text.Text()
			}
		}
	}
	switch files := state.Get("metadata", "files"); {
	case tool == "bash":
		entry := p.Add(api.EntryCommand, input.Get("command").Text())
		entry.Failed = failed
		if status, known := state.Get("metadata", "exit").Number(); known {
			entry.Exited(int(status))
		}
	case !failed && (tool == "write" || tool == "edit" || tool == "multiedit"):
		edited(input.Get("filePath").Text(), input.Get("content"), input.Get("newString"))
	case !failed && tool == "apply_patch" && files != nil:
		for file := range files.Items() {
			edited(cmp.Or(file.Get("movePath").Text(), file.Get("filePath").Text()))
		}
	default:
		p.Add(api.EntryTool, transcript.Describe(tool, input)).Failed = failed
	}
}
