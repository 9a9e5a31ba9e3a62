package codex

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/shirou/gopsutil/v4/process"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/transcript"
)

// Transcripts implements [driver.Chronicler].
func (Driver) Transcripts(at driver.Place) transcript.Store { return rollouts(Home(at)) }

// rollouts is Codex's home folder.
type rollouts string

func (r rollouts) Roots() []string {
	return []string{filepath.Join(string(r), "sessions"), filepath.Join(string(r), "archived_sessions")}
}

var rolloutName = regexp.MustCompile(`^rollout-.*-([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl$`)

func (rollouts) Sources(ctx context.Context, path string) ([]transcript.Source, error) {
	return transcript.Files(ctx, path, func(path string) string {
		if m := rolloutName.FindStringSubmatch(filepath.Base(path)); m != nil {
			return m[1]
		}
		return ""
	})
}

func (rollouts) Read(ctx context.Context, src transcript.Source, from transcript.Cursor, opts transcript.Options) (*transcript.Piece, error) {
	return transcript.ReadLines(ctx, src.Path, from, opts, &rolloutParser{Calls: map[string]string{}})
}

func (rollouts) InUse(ctx context.Context, src transcript.Source) bool {
	return transcript.Running(ctx, "codex", src, func(p *process.Process) bool {
		files, _ := p.OpenFilesWithContext(ctx)
		return slices.ContainsFunc(files, func(f process.OpenFilesStat) bool { return f.Path == src.Path })
	})
}

// Remove refuses a rollout that a fork still reads its beginning from.
func (r rollouts) Remove(ctx context.Context, src transcript.Source) error {
	for _, root := range r.Roots() {
		others, err := r.Sources(ctx, root)
		if err != nil {
			return err
		}
		for _, other := range others {
			if head, err := r.Read(ctx, other, transcript.Cursor{}, transcript.Options{Limit: 1}); err == nil && head.Continues == src.Conversation {
				return api.Errorf(api.Busy, "the Codex conversation %s is a fork that cannot be resumed without this file", other.Conversation)
			}
		}
	}
	return os.RemoveAll(src.Path)
}

// rolloutParser reads two generations of rollout. The newer has finished items
// and usage records; the older has only messages, raw calls and running totals.
type rolloutParser struct {
	Begun   bool   `json:"begun,omitempty"`
	Items   bool   `json:"items,omitempty"`
	Records bool   `json:"records,omitempty"`
	Dir     string `json:"dir,omitempty"`
	Total   int64  `json:"total,omitempty"`
	// Calls are command lines and patches that wait for their output, by call id.
	Calls map[string]string `json:"calls"`
}

// maxCalls bounds the calls whose output never came.
const maxCalls = 64

func (r *rolloutParser) Record(p *transcript.Piece, record transcript.Object) {
	payload := record.Get("payload")
	switch record.Get("type").Text() {
	case "session_meta":
		if !r.Begun { // an older fork repeats its parent's
			p.See(record.Get("timestamp").Time())
			r.begin(p, payload.Object())
		}
	case "turn_context":
		fields := payload.Object()
		r.Dir = cmp.Or(fields.Get("cwd").Text(), r.Dir)
		p.Enter(r.Dir)
		p.Model = cmp.Or(fields.Get("model").Text(), p.Model)
	case "token_usage_record":
		fields := payload.Object()
		r.Records = true
		p.See(record.Get("timestamp").Time())
		p.Spend(cmp.Or(fields.Get("response_id").Text(), string(record.Get("timestamp"))), tokensOf(fields.Get("usage")))
	case "event_msg":
		r.event(p, record, payload.Object())
	case "response_item":
		if !r.Items {
			p.See(record.Get("timestamp").Time())
			r.call(p, payload.Object())
		}
	case "compacted":
		p.Add(api.EntryNote, "The conversation was compacted.")
	case "world_state":
	default:
		p.Unreadable.Unknown++
	}
}

func (r *rolloutParser) begin(p *transcript.Piece, meta transcript.Object) {
	r.Begun, r.Dir = true, meta.Get("cwd").Text()
	p.Enter(r.Dir)
	p.Branch = meta.Get("git", "branch").Text()
	p.Continues = meta.Get("history_base", "thread_id").Text()
	p.SubagentOf = cmp.Or(meta.Get("parent_thread_id").Text(), meta.Get("source", "subagent", "thread_spawn", "parent_thread_id").Text())
}

func tokensOf(usage transcript.Value) api.Tokens {
	u := usage.Object()
	read, written := u.Get("cached_input_tokens").Int(), u.Get("cache_write_input_tokens").Int()
	return api.Tokens{Input: max(0, u.Get("input_tokens").Int()-read-written), Output: u.Get("output_tokens").Int(), CacheRead: read, CacheWrite: written}
}

func (r *rolloutParser) event(p *transcript.Piece, record, event transcript.Object) {
	at := record.Get("timestamp").Time()
	switch kind := event.Get("type").Text(); {
	case kind == "item_completed":
		p.See(at)
		r.item(p, event.Get("item").Object())
	case kind == "user_message" && !r.Items:
		p.See(at)
		p.Add(api.EntryPrompt, event.Get("message").Text())
	case kind == "agent_message" && !r.Items:
		p.See(at)
		p.Add(api.EntryAnswer, event.Get("message").Text())
	case kind == "token_count" && !r.Records:
		total := event.Get("info", "total_token_usage")
		if n := total.Get("total_tokens").Int(); n != 0 && n != r.Total {
			r.Total = n
			p.See(at)
			last := event.Get("info", "last_token_usage")
			p.Spend(string(total)+string(last), tokensOf(last))
		}
	case kind == "turn_aborted":
		p.Add(api.EntryNote, "Interrupted.")
	case kind == "task_complete":
		p.Add(api.EntryNote, event.Get("error", "message").Text())
	case kind == "thread_name_updated":
		p.Title = event.Get("thread_name").Text()
	}
}

func (r *rolloutParser) item(p *transcript.Piece, item transcript.Object) {
	failed := item.Get("status") != nil && item.Get("status").Text() != "completed"
	switch item.Get("type").Text() {
	case "UserMessage":
		r.Items = true
		p.Add(api.EntryPrompt, joinText(item.Get("content")))
	case "AgentMessage":
		r.Items = true
		p.Add(api.EntryAnswer, joinText(item.Get("content")))
	case "Plan":
		p.Add(api.EntryAnswer, item.Get("text").Text())
	case "CommandExecution":
		entry := p.Add(api.EntryCommand, commandLine(item.Get("command")))
		entry.Failed = failed
		if status, known := item.Get("exit_code").Number(); known && status >= 0 {
			entry.Exited(int(status))
		}
	case "FileChange":
		for key, change := range item.Get("changes").Fields() {
			wrote := ""
			if p.Options.Wrote && change.Get("type").Text() != "delete" {
				wrote = change.Get("content").Text() + addedLines(change.Get("unified_diff").Text())
			}
			r.edit(p, cmp.Or(change.Get("move_path").Text(), transcript.Value(`"`+string(key)+`"`).Text()), wrote, failed)
		}
	case "McpToolCall":
		p.Add(api.EntryTool, transcript.Describe(item.Get("server").Text()+"."+item.Get("tool").Text(), item.Get("arguments"))).Failed = failed
	case "WebSearch":
		p.Add(api.EntryTool, "WebSearch "+item.Get("query").Text())
	}
}

func (r *rolloutParser) edit(p *transcript.Piece, path, wrote string, failed bool) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(r.Dir, path)
	}
	if failed {
		p.Add(api.EntryTool, "Edit "+path).Failed = true
	} else if entry := p.Add(api.EntryEdit, path); p.Options.Wrote {
		entry.Wrote = wrote
	}
}

func joinText(content transcript.Value) string {
	var texts []string
	for part := range content.Items() {
		texts = append(texts, part.Get("text").Text())
	}
	return strings.Join(texts, "\n")
}

// commandLine reads a string, or an argv without the shell that wraps it.
func commandLine(command transcript.Value) string {
	var argv []string
	for word := range command.Items() {
		argv = append(argv, word.Text())
	}
	if len(argv) == 3 && (argv[1] == "-lc" || argv[1] == "-c") {
		return argv[2]
	}
	return command.Text() + strings.Join(argv, " ")
}

func addedLines(diff string) string {
	var added strings.Builder
	for line := range strings.Lines(diff) {
		if text, isAdded := strings.CutPrefix(line, "+"); isAdded && !strings.HasPrefix(text, "++ ") {
			added.WriteString(text)
		}
	}
	return added.String()
}

var (
	exitStatus  = regexp.MustCompile(`(?m)^(?:Exit code: |Process exited with code )(\d{1,3})$`)
	patchedFile = regexp.MustCompile(`(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)$`)
)

// call reads the raw calls and outputs of an older rollout.
func (r *rolloutParser) call(p *transcript.Piece, item transcript.Object) {
	id := item.Get("call_id").Text()
	if len(r.Calls) >= maxCalls {
		clear(r.Calls)
	}
	switch item.Get("type").Text() {
	case "function_call":
		arguments := transcript.Value(item.Get("arguments").Text()).Object()
		if line := cmp.Or(commandLine(arguments.Get("command")), arguments.Get("cmd").Text()); line != "" {
			r.Calls[id] = line
		}
	case "custom_tool_call":
		if item.Get("name").Text() == "apply_patch" {
			r.Calls[id] = item.Get("input").Text()
		}
	case "function_call_output", "custom_tool_call_output":
		if text, waiting := r.Calls[id]; waiting {
			delete(r.Calls, id)
			r.output(p, text, item.Get("output").Text())
		}
	}
}

func (r *rolloutParser) output(p *transcript.Piece, call, output string) {
	status, known := transcript.Value(output).Get("metadata", "exit_code").Number()
	header, _, _ := strings.Cut(output[:min(len(output), 300)], "Output:")
	if m := exitStatus.FindStringSubmatch(header); m != nil {
		status, _ = strconv.ParseInt(m[1], 10, 64) // it is digits
		known = true
	}
	if !strings.HasPrefix(call, "*** Begin Patch") {
		if entry := p.Add(api.EntryCommand, call); known {
			entry.Exited(int(status))
		}
		return
	}
	bodies := patchedFile.Split(call, -1)
	for i, m := range patchedFile.FindAllStringSubmatch(call, -1) {
		r.edit(p, m[1], addedLines(bodies[i+1]), !known || status != 0)
	}
}
