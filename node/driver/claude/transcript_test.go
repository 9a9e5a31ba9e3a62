package claude

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/driver/transcript"
	"hesper/node/driver/transcript/transcripttest"
)

func TestTranscriptSample(t *testing.T) {
	sample := transcripttest.Sample(t, "transcript.jsonl")
	read := transcripttest.Read(t, transcripts(""), transcripttest.File(t, sample), 0)
	read.Expect(t, transcripttest.Demo, api.Tokens{Input: 480, Output: 168, CacheRead: 3600, CacheWrite: 120})
	if wrote := read.Entries[6].Wrote; !strings.HasPrefix(wrote, "package main\n") {
		t.Errorf("the edit wrote %q", wrote)
	}
	transcripttest.Survives(t, transcripts(""), sample)
}

func transcriptLine(kind string, second int, content, extra string) string {
	return fmt.Sprintf(`{"type":%q,"timestamp":"2027-01-02T10:00:%02dZ","message":{"content":%s}%s}`+"\n", kind, second, content, extra)
}

func transcriptCall(second int, tool, input, result, extra string) string {
	return transcriptLine("assistant", second, fmt.Sprintf(`[{"type":"tool_use","id":"t","name":%q,"input":%s}]`, tool, input), "") +
		transcriptLine("user", second, `[{"type":"tool_result","tool_use_id":"t",`+result+`}]`, extra)
}

func TestTranscriptTellsPeopleFromTheHarness(t *testing.T) {
	content := string(transcripttest.Sample(t, "transcript-special-records.jsonl")) +
		transcriptLine("user", 1, `"<task-notification>done</task-notification>"`, "") +
		transcriptLine("user", 1, `"<command-name>/clear</command-name>\n<command-args></command-args>"`, "") +
		transcriptLine("user", 1, `"<command-name>/review</command-name>\n<command-args>the parser</command-args>"`, "") +
		transcriptLine("user", 1, `"<pasted_content id=\"1\">\n<b>pasted</b>\n</pasted_content id=\"1\">"`, "") +
		`{"type":"attachment","attachment":{"type":"queued_command","prompt":"and this"}}` + "\n" +
		transcriptCall(2, "Bash", `{"command":"go test"}`, `"is_error":true,"content":"Exit code 2\nFAIL"`, "") +
		transcriptCall(2, "Bash", `{"command":"rm x"}`, `"is_error":true,"content":"The user refused"`, "") +
		transcriptCall(2, "Bash", `{"command":"make"}`, `"content":""`, `,"toolUseResult":{"backgroundTaskId":"b"}`) +
		transcriptCall(2, "Edit", `{"file_path":"/a"}`, `"is_error":true,"content":"no match"`, "") +
		transcriptCall(2, "Read", `{"file_path":"/a"}`, `"content":"Exit code 1"`, "")
	transcripttest.Read(t, transcripts(""), transcripttest.File(t, []byte(content)), 0).Expect(t, `
0 answer word0 word1 word2 word3 word4 word5 w…
0 note Interrupted.
0 note Interrupted.
0 note API Error: 400 mock 400
0 note API Error: Request rejected (429) · …
0 note The conversation was compacted.
0 note /clear
1 prompt /review the parser
2 prompt <b>pasted</b>
3 prompt and this
3 command go test = 2
3 command rm x failed
3 command make
3 tool Edit /a failed
3 tool Read /a
`, api.Tokens{Input: 120, Output: 1, CacheRead: 900, CacheWrite: 30})
}

func TestWholeTranscriptHasItsSubagentsEdits(t *testing.T) {
	root := t.TempDir()
	for name, content := range map[string]string{
		"app/one.jsonl":                   transcriptLine("user", 1, `"first"`, "") + transcriptLine("user", 5, `"second"`, ""),
		"app/one/subagents/agent-a.jsonl": transcriptLine("user", 2, `"help"`, "") + transcriptCall(3, "Write", `{"file_path":"/a"}`, `"content":""`, ""),
		"app/two/subagents/agent-b.jsonl": transcriptCall(3, "Write", `{"file_path":"/b"}`, `"content":""`, ""),
	} {
		path, content := filepath.Join(root, name), strings.ReplaceAll(content, "2027", "2020")
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
			t.Fatal("cannot write", path)
		}
	}
	entries, err := transcript.Whole(t.Context(), transcripts(root), "one")
	if err != nil {
		t.Fatal(err)
	}
	transcripttest.Reading{Entries: entries}.Expect(t, "\n1 prompt first\n1 edit /a\n2 prompt second\n", api.Tokens{})
}

func FuzzTranscript(f *testing.F) {
	transcripttest.Fuzz(f, transcripts(""), transcripttest.Sample(f, "transcript.jsonl"), transcripttest.Sample(f, "transcript-special-records.jsonl"))
}
