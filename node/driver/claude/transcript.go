package claude

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/transcript"
)

// Transcripts implements [driver.Chronicler].
func (Driver) Transcripts(at driver.Place) transcript.Store {
	return transcripts(filepath.Join(ConfigDir(at), "projects"))
}

// transcripts is the folder of PROJECT/ID.jsonl and PROJECT/ID/subagents/NAME.jsonl.
// A subagent's conversation is called ID.NAME.
type transcripts string

func (t transcripts) Roots() []string { return []string{string(t)} }

func (t transcripts) Sources(ctx context.Context, path string) ([]transcript.Source, error) {
	return transcript.Files(ctx, path, func(path string) string {
		rest, isLines := strings.CutSuffix(strings.TrimPrefix(path, string(t)+"/"), ".jsonl")
		id := ""
		switch parts := strings.Split(rest, "/"); {
		case len(parts) == 2:
			id = parts[1]
		case len(parts) > 3 && parts[2] == "subagents":
			id = parts[1] + "." + parts[len(parts)-1]
		}
		if !isLines || !driver.ValidConversation(id) {
			return ""
		}
		return id
	})
}

func (transcripts) Read(ctx context.Context, src transcript.Source, from transcript.Cursor, opts transcript.Options) (*transcript.Piece, error) {
	p, err := transcript.ReadLines(ctx, src.Path, from, opts, &recordParser{Calls: map[string]toolCall{}})
	if parent, _, isSubagent := strings.Cut(src.Conversation, "."); err == nil && isSubagent {
		p.SubagentOf = parent
	}
	return p, err
}

// InUse reads the files in which Claude Code lists its processes. They outlive
// a crash, so the process must also be older than its file.
func (t transcripts) InUse(ctx context.Context, src transcript.Source) bool {
	sessions := filepath.Join(filepath.Dir(string(t)), "sessions")
	files, _ := os.ReadDir(sessions)
	return slices.ContainsFunc(files, func(file os.DirEntry) bool {
		data, _ := os.ReadFile(filepath.Join(sessions, file.Name()))
		info, err := file.Info()
		if err != nil || transcript.Value(data).Get("sessionId").Text() != src.Conversation {
			return false
		}
		born, err := (&process.Process{Pid: int32(transcript.Value(data).Get("pid").Int())}).CreateTimeWithContext(ctx)
		return err == nil && time.UnixMilli(born).Before(info.ModTime().Add(2*time.Second))
	})
}

func (transcripts) Remove(_ context.Context, src transcript.Source) error {
	return errors.Join(os.RemoveAll(src.Path), os.RemoveAll(strings.TrimSuffix(src.Path, ".jsonl")))
}

type recordParser struct {
	// Calls wait for their results, by tool_use id.
	Calls map[string]toolCall `json:"calls"`
	// Each block of a message repeats its usage so far.
	Message string     `json:"message,omitempty"`
	Spent   api.Tokens `json:"spent,omitzero"`
	// Named says that the person chose the title.
	Named bool `json:"named,omitempty"`
	// Dir is where the last prompt was given. Other records follow the shell's cd.
	Dir string `json:"dir,omitempty"`
}

type toolCall struct {
	Type       api.EntryType `json:"type"`
	Text       string        `json:"text"`
	Wrote      string        `json:"wrote,omitempty"`
	Background bool          `json:"background,omitempty"`
}

// maxCalls bounds the calls whose results never came.
const maxCalls = 256

func (r *recordParser) Record(p *transcript.Piece, record transcript.Object) {
	switch kind := record.Get("type").Text(); kind {
	case "user":
		r.locate(p, record)
		r.user(p, record)
	case "assistant":
		p.See(record.Get("timestamp").Time())
		r.assistant(p, record)
	case "attachment":
		if a := record.Get("attachment"); a.Get("type").Text() == "queued_command" {
			p.See(record.Get("timestamp").Time())
			addPrompt(p, textOf(a.Get("prompt")))
		}
	case "system":
		if record.Get("subtype").Text() == "compact_boundary" {
			p.Add(api.EntryNote, "The conversation was compacted.")
		}
	case "custom-title":
		p.Title, r.Named = record.Get("customTitle").Text(), true
	case "ai-title", "summary":
		if !r.Named {
			p.Title = cmp.Or(record.Get("aiTitle").Text(), record.Get("summary").Text())
		}
	case "mode", "permission-mode", "atis-latch", "last-prompt", "tools-used", "call-started", "cost-state",
		"queue-operation", "progress", "tag", "agent-name", "agent-color", "pr-link":
	default:
		if !strings.HasPrefix(kind, "api-request") && !strings.HasPrefix(kind, "file-history") {
			p.Unreadable.Unknown++
		}
	}
}

func (r *recordParser) locate(p *transcript.Piece, record transcript.Object) {
	p.See(record.Get("timestamp").Time())
	p.Branch = cmp.Or(record.Get("gitBranch").Text(), p.Branch)
	if dir := record.Get("cwd").Text(); dir != "" && (r.Dir == "" || !strings.HasPrefix(dir, r.Dir+"/")) && record.Get("toolUseResult") == nil {
		r.Dir = dir
		p.Enter(dir)
	}
}

func (r *recordParser) user(p *transcript.Piece, record transcript.Object) {
	if record.Get("isMeta").True() || record.Get("isCompactSummary").True() {
		return
	}
	content := record.Get("message", "content")
	texts := []string{content.Text()}
	for item := range content.Items() {
		switch block := item.Object(); block.Get("type").Text() {
		case "text":
			texts = append(texts, block.Get("text").Text())
		case "tool_result":
			r.result(p, block, record)
		}
	}
	addPrompt(p, strings.Join(texts, "\n"))
}

var (
	pasteTag     = regexp.MustCompile(`</?pasted_content[^>]*>`)
	reminder     = regexp.MustCompile(`(?s)<system-reminder>.*?</system-reminder>`)
	slashCommand = regexp.MustCompile(`(?s)^(?:<command-message>.*?</command-message>\s*)?<command-name>(.*?)</command-name>(?:.*<command-args>(.*)</command-args>)?`)
	harnessText  = regexp.MustCompile(`^<(task-notification|local-command-std(out|err)|local-command-caveat|bash-std(out|err))>`)
	exitStatus   = regexp.MustCompile(`^Exit code (\d{1,3})\b`)
)

// addPrompt tells what a person said from what the CLI says in their place.
func addPrompt(p *transcript.Piece, text string) {
	if strings.Contains(text, "</pasted_content") || strings.Contains(text, "</system-reminder>") {
		text = reminder.ReplaceAllString(pasteTag.ReplaceAllString(text, ""), "")
	}
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "[Request interrupted by user") {
		p.Add(api.EntryNote, "Interrupted.")
	} else if !strings.HasPrefix(text, "<") {
		p.Add(api.EntryPrompt, text)
	} else if command, typed := strings.CutPrefix(text, "<bash-input>"); typed {
		p.Add(api.EntryCommand, strings.TrimSuffix(command, "</bash-input>"))
	} else if m := slashCommand.FindStringSubmatch(text); m != nil && m[2] == "" {
		p.Add(api.EntryNote, m[1])
	} else if m != nil {
		p.Add(api.EntryPrompt, m[1]+" "+m[2])
	} else if !harnessText.MatchString(text) {
		p.Add(api.EntryPrompt, text)
	}
}

// textOf reads content that is a string or a list of blocks.
func textOf(content transcript.Value) string {
	texts := []string{content.Text()}
	for block := range content.Items() {
		texts = append(texts, block.Get("text").Text())
	}
	return strings.TrimSpace(strings.Join(texts, "\n"))
}

func (r *recordParser) assistant(p *transcript.Piece, record transcript.Object) {
	message := record.Get("message").Object()
	if record.Get("isApiErrorMessage").True() {
		p.Add(api.EntryNote, textOf(message.Get("content")))
		return
	}
	if model := message.Get("model").Text(); model != "" && model != "<synthetic>" {
		p.Model = model
	}
	p.Add(api.EntryAnswer, message.Get("content").Text())
	for item := range message.Get("content").Items() {
		switch block := item.Object(); block.Get("type").Text() {
		case "text":
			p.Add(api.EntryAnswer, block.Get("text").Text())
		case "tool_use":
			if len(r.Calls) >= maxCalls {
				clear(r.Calls)
			}
			r.Calls[block.Get("id").Text()] = readCall(block.Get("name").Text(), block.Get("input"), p.Options.Wrote)
		}
	}
	r.spend(p, cmp.Or(message.Get("id").Text(), record.Get("uuid").Text()), message.Get("usage").Object())
}

func (r *recordParser) spend(p *transcript.Piece, id string, usage transcript.Object) {
	if id != r.Message {
		r.Message, r.Spent = id, api.Tokens{}
	}
	more := api.Tokens{
		Input:      max(0, usage.Get("input_tokens").Int()-r.Spent.Input),
		Output:     max(0, usage.Get("output_tokens").Int()-r.Spent.Output),
		CacheRead:  max(0, usage.Get("cache_read_input_tokens").Int()-r.Spent.CacheRead),
		CacheWrite: max(0, usage.Get("cache_creation_input_tokens").Int()-r.Spent.CacheWrite),
	}
	if more != (api.Tokens{}) {
		p.Spend(fmt.Sprint(id, "/", r.Spent.Total()), more)
		r.Spent = r.Spent.Plus(more)
	}
}

func readCall(tool string, input transcript.Value, wrote bool) toolCall {
	switch tool {
	case "Bash":
		return toolCall{Type: api.EntryCommand, Text: input.Get("command").Text(), Background: input.Get("run_in_background").True()}
	case "Write", "Edit", "MultiEdit", "NotebookEdit":
		fields := input.Object()
		call := toolCall{Type: api.EntryEdit, Text: cmp.Or(fields.Get("file_path").Text(), fields.Get("notebook_path").Text())}
		if wrote {
			call.Wrote = fields.Get("content").Text() + fields.Get("new_string").Text() + fields.Get("new_source").Text()
			for edit := range fields.Get("edits").Items() {
				call.Wrote += edit.Get("new_string").Text() + "\n"
			}
		}
		return call
	}
	return toolCall{Type: api.EntryTool, Text: transcript.Describe(tool, input)}
}

func (r *recordParser) result(p *transcript.Piece, block, record transcript.Object) {
	id := block.Get("tool_use_id").Text()
	call, known := r.Calls[id]
	if !known {
		return
	}
	delete(r.Calls, id)
	failed := block.Get("is_error").True()
	if failed && call.Type == api.EntryEdit {
		call = toolCall{Type: api.EntryTool, Text: "Edit " + call.Text}
	}
	entry := p.Add(call.Type, call.Text)
	entry.Failed, entry.Wrote = failed, call.Wrote
	if call.Type != api.EntryCommand {
		return
	}
	if failed {
		if m := exitStatus.FindStringSubmatch(textOf(block.Get("content"))); m != nil {
			status, _ := strconv.Atoi(m[1]) // it is digits
			entry.Exited(status)
		}
		return
	}
	// Claude Code also reports success for what it left running, and for a
	// status that it takes to be harmless.
	outcome := record.Get("toolUseResult").Object()
	if !call.Background && !outcome.Get("interrupted").True() && outcome.Get("backgroundTaskId") == nil && outcome.Get("returnCodeInterpretation") == nil {
		entry.Exited(0)
	}
}
