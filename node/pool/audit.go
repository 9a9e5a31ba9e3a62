package pool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"gopkg.in/natefinch/lumberjack.v2"

	"hesper/node/api"
	"hesper/node/pool/trust"
)

const (
	// repeatQuiet is how long the same look or refusal is not logged again, so
	// that repeating one cannot push everything else out of the log.
	repeatQuiet = time.Minute
	maxRepeats  = 4096
	maxTail     = 10_000
)

// auditLog holds one line of JSON for each thing another machine did here. It
// names operations and agents, never their content.
type auditLog struct {
	mu     sync.Mutex
	file   *lumberjack.Logger
	recent map[api.AuditEntry]time.Time
}

func newAuditLog(path string) *auditLog {
	return &auditLog{file: &lumberjack.Logger{Filename: path, MaxSize: 5, MaxBackups: 3}, recent: map[api.AuditEntry]time.Time{}}
}

// Audit implements [api.Machines].
func (p *Pool) Audit(call api.Call, err error) {
	if err == nil && call.Op.Right == api.RightMember && call.Op.ReadOnly {
		return
	}
	entry := api.AuditEntry{MachineID: call.Caller.Machine, Caller: call.Caller.Agent, Action: call.Op.Name, Target: string(call.Agent)}
	switch params := call.Params.(type) {
	case *api.SetControl:
		entry.Target = map[bool]string{true: "allow ", false: "disallow "}[params.Allow] + params.Who
	case *api.StartAgent:
		entry.Target = string(params.ID)
	}
	p.record(entry, err, call.Op.ReadOnly)
}

// auditChanges logs who came and went, and who gained or lost control here.
func (p *Pool) auditChanges(old, now *trust.Roll) {
	if old.Statements() == 0 {
		return // the daemon is starting
	}
	for _, change := range []struct {
		action string
		roll   *trust.Roll
		is     func(api.MachineID) bool
	}{
		{"joined the pool", now, func(id api.MachineID) bool { return !old.IsMember(id) }},
		{"gained control", now, func(id api.MachineID) bool { return now.Controls(id, p.self) && !old.Controls(id, p.self) }},
		{"lost control", now, func(id api.MachineID) bool { return old.Controls(id, p.self) && !now.Controls(id, p.self) }},
		{"was revoked", old, func(id api.MachineID) bool { return now.Revoked(id) && !old.Revoked(id) }},
		{"left the pool", old, func(id api.MachineID) bool { return !now.IsMember(id) && !now.Revoked(id) }},
	} {
		for _, id := range change.roll.Members() {
			if change.is(id) {
				p.record(api.AuditEntry{MachineID: id, Action: change.action}, nil, false)
			}
		}
	}
}

func (p *Pool) record(entry api.AuditEntry, err error, onlyLooks bool) {
	entry.Machine, entry.Outcome = p.Name(entry.MachineID), cmp.Or(string(api.CodeOf(err)), "ok")
	entry.Caller, entry.Target = api.AgentID(api.Line(string(entry.Caller), 40)), api.Line(entry.Target, 80)
	a := p.audit
	a.mu.Lock()
	defer a.mu.Unlock()
	if onlyLooks || api.CodeOf(err) == api.Forbidden {
		key := entry
		if err != nil {
			key.Caller, key.Target = "", "" // the refused machine chose these
		}
		if last, ok := a.recent[key]; ok && time.Since(last) < repeatQuiet {
			return
		}
		if len(a.recent) >= maxRepeats {
			clear(a.recent)
		}
		a.recent[key] = time.Now()
	}
	entry.Time = time.Now()
	if err := json.NewEncoder(a.file).Encode(entry); err != nil {
		slog.Error("cannot write the audit log", "err", err)
	}
}

func (a *auditLog) tail(limit int) ([]api.AuditEntry, error) {
	if limit < 0 || limit > maxTail {
		return nil, api.Errorf(api.Usage, "the limit must be between 1 and %d", maxTail)
	}
	limit = cmp.Or(limit, 100)
	a.mu.Lock()
	defer a.mu.Unlock()
	dir, name := filepath.Split(a.file.Filename)
	files, err := os.ReadDir(dir) // rotated files sort before the current one
	entries := []api.AuditEntry{}
	for _, file := range slices.Backward(files) {
		if !strings.HasPrefix(file.Name(), strings.TrimSuffix(name, ".log")) || len(entries) == limit {
			continue
		}
		text, _ := os.ReadFile(filepath.Join(dir, file.Name())) // it may have been rotated away
		for len(text) > 0 && len(entries) < limit {
			start := bytes.LastIndexByte(text[:len(text)-1], '\n') + 1
			var entry api.AuditEntry
			if json.Unmarshal(text[start:], &entry) == nil {
				entries = append(entries, entry)
			}
			text = text[:start]
		}
	}
	slices.Reverse(entries)
	return entries, err
}

func (a *auditLog) close() error { return a.file.Close() }
