package main

import (
	"bufio"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// corpus writes transcripts shaped like the CLIs' own: mostly system prompts,
// bookkeeping and tool output, with prose from a Zipf vocabulary in between.
type corpus struct {
	rng        *rand.Rand
	zipf       *rand.Zipf
	vocabulary []string
	// output is escaped source code that tool results are cut from.
	output string
	// size is the bytes written, text the part of them that gets indexed.
	size, text int
	// phrases has five words from the middle of each conversation.
	phrases []string
}

func newCorpus() *corpus {
	c := &corpus{rng: rand.New(rand.NewPCG(1, 2))}
	c.zipf = rand.NewZipf(c.rng, 1.15, 2, 99999)
	for rank := range 100000 {
		word := make([]byte, 2+int(math.Log(float64(rank+1))/2)+c.rng.IntN(3))
		for i := range word {
			letters := []string{"tnsrhldcmfpgwbvk", "eaoiu"}[i%2]
			word[i] = letters[c.rng.IntN(len(letters))]
		}
		c.vocabulary = append(c.vocabulary, string(word))
	}
	var code strings.Builder
	for code.Len() < 1<<20 {
		fmt.Fprintf(&code, `\tif err := %s(%s); err != nil {\n\t\treturn fmt.Errorf(\"%s\", err)\n\t}\n// %s\n`, c.words(1), c.words(1), c.words(3), c.words(9))
	}
	c.output = code.String()
	return c
}

func (c *corpus) words(n int) string {
	words := make([]string, n)
	for i := range words {
		words[i] = c.vocabulary[c.zipf.Uint64()]
	}
	return strings.Join(words, " ")
}

// said is text that History indexes.
func (c *corpus) said(n int) string {
	text := c.words(1 + c.rng.IntN(2*n))
	c.text += len(text)
	return text
}

// bulk is about n bytes that History steps over.
func (c *corpus) bulk(n int) string {
	n = min(n/2+c.rng.IntN(n+1), len(c.output)/2)
	part := c.output[c.rng.IntN(len(c.output)-n):][:n]
	return strings.TrimRight(part[strings.IndexByte(part, ' ')+1:], `\`)
}

func sessionID(number int) string { return fmt.Sprintf("%08x-0000-4000-8000-000000000000", number) }

// conversation writes about size bytes below home, two in three as Claude Code's.
func (c *corpus) conversation(home string, number, size int, at time.Time) error {
	id, project := sessionID(number), fmt.Sprint("app", number%40)
	path, d := filepath.Join(home, ".claude/projects/-src-"+project, id+".jsonl"), claudeLines
	if number%3 == 0 {
		path, d = filepath.Join(home, ".codex/sessions", at.Format("2006/01/02"), "rollout-"+at.Format("2006-01-02T15-04-05-")+id+".jsonl"), codexLines
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, written, calls := bufio.NewWriter(file), 0, 0
	write := func(template, said, bulk string) {
		at, calls = at.Add(time.Second), calls+1
		n, _ := strings.NewReplacer("$TIME", at.UTC().Format(time.RFC3339Nano), "$ID", id, "$DIR", "/src/"+project,
			"$CALL", fmt.Sprint(number, "-", calls), "$SAID", said, "$BULK", bulk).WriteString(out, template) // Flush reports
		written += n
	}
	write(d.head, "", c.bulk(min(size/8, 100<<10)))
	for phrase := ""; written < size || phrase == ""; {
		write(d.prompt, c.said(40), "")
		for range 2 + c.rng.IntN(10) {
			write(d.answer, c.said(20), "")
			write(d.command, c.said(8), c.bulk(3000))
		}
		answer := c.said(150) + " " + c.words(5)
		if write(d.answer, answer, ""); phrase == "" && written > size/2 {
			words := strings.Fields(answer)
			phrase = strings.Join(words[len(words)-5:], " ")
			c.phrases = append(c.phrases, phrase)
		}
	}
	c.size += written
	if err := out.Flush(); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Chtimes(path, at, at)
}

// fill writes conversations of a year, whose sizes are log-normal around a mean.
func (c *corpus) fill(home string, conversations, meanSize int) error {
	for i := range conversations {
		at := time.Now().Add(-time.Duration(i+1) * (365 * 24 * time.Hour / time.Duration(conversations)))
		if err := c.conversation(home, i, int(float64(meanSize)*math.Exp(c.rng.NormFloat64()-0.5)), at); err != nil {
			return err
		}
	}
	return nil
}

type lineTemplates struct{ head, prompt, answer, command string }

const (
	claudeStart = `{"parentUuid":"$ID","isSidechain":false,`
	claudeEnd   = `"uuid":"$ID","timestamp":"$TIME","session_id":"$ID","userType":"external","entrypoint":"cli","cwd":"$DIR","sessionId":"$ID","version":"2.1.358","gitBranch":"main"}` + "\n"
	claudeModel = claudeStart + `"message":{"id":"msg_$CALL","type":"message","role":"assistant","model":"claude-opus-5-6","content":[`
	claudeUsage = `],"stop_reason":"tool_use","usage":{"input_tokens":120,"cache_creation_input_tokens":30,"cache_read_input_tokens":900,"output_tokens":42,` +
		`"output_tokens_details":{"thinking_tokens":0},"server_tool_use":{"web_search_requests":0,"web_fetch_requests":0},"service_tier":"standard",` +
		`"cache_creation":{"ephemeral_1h_input_tokens":0,"ephemeral_5m_input_tokens":0},"iterations":[],"speed":"standard"},"stop_details":null},` +
		`"apiBlockIndex":0,"requestRef":"$ID","requestedModel":"claude-opus-5-6","type":"assistant","effort":"medium",` + claudeEnd

	codexStart = `{"timestamp":"$TIME","ordinal":1,"type":`
	codexItem  = codexStart + `"event_msg","payload":{"type":"item_completed","thread_id":"$ID","turn_id":"$ID","item":`
	codexDone  = `,"started_at_ms":1798901612258,"completed_at_ms":1798901612441}}` + "\n"
	codexMeta  = `"internal_chat_message_metadata_passthrough":{"turn_id":"$ID"}},"metadata":{"history_sequence":5,"client_authored":false}}` + "\n"
	codexUsage = `{"input_tokens":1020,"cached_input_tokens":900,"cache_write_input_tokens":0,"output_tokens":42,"reasoning_output_tokens":7,"total_tokens":1062}`
)

var claudeLines = lineTemplates{
	head:   claudeStart + `"attachment":{"type":"prompt_snapshot","text":"$BULK"},"type":"attachment",` + claudeEnd,
	prompt: claudeStart + `"promptId":"$ID","type":"user","message":{"role":"user","content":"$SAID"},` + claudeEnd,
	answer: `{"type":"api-request","sessionId":"$ID","id":"$ID","timestamp":"$TIME","querySource":"repl_main_thread","thread":{"type":"none"},"keep":2,"tail":["$ID","$ID"]}` + "\n" +
		claudeModel + `{"type":"text","text":"$SAID"}` + claudeUsage,
	command: claudeModel + `{"type":"tool_use","id":"toolu_$CALL","name":"Bash","input":{"command":"$SAID","description":"Run a command"}}` + claudeUsage +
		claudeStart + `"promptId":"$ID","type":"user","message":{"role":"user","content":[{"tool_use_id":"toolu_$CALL","type":"tool_result","content":"$BULK","is_error":false}]},` +
		`"toolUseResult":{"stdout":"$BULK","stderr":"","interrupted":false},` + claudeEnd,
}

var codexLines = lineTemplates{
	head: codexStart + `"session_meta","payload":{"id":"$ID","cwd":"$DIR","base_instructions":{"text":"$BULK"},"git":{"branch":"main"}}}` + "\n",
	prompt: codexStart + `"response_item","payload":{"type":"message","role":"user","content":[{"type":"input_text","text":"$SAID"}],` + codexMeta +
		codexItem + `{"type":"UserMessage","id":"$ID","content":[{"type":"text","text":"$SAID"}]}` + codexDone,
	answer: codexItem + `{"type":"AgentMessage","id":"msg_$CALL","content":[{"type":"Text","text":"$SAID"}]}` + codexDone +
		codexStart + `"response_item","payload":{"type":"message","role":"assistant","content":[{"type":"output_text","text":"$SAID"}],` + codexMeta +
		codexStart + `"token_usage_record","payload":{"thread_id":"$ID","response_id":"resp_$CALL","usage":` + codexUsage + `,"turn_token_usage":` + codexUsage + `,"thread_token_usage":` + codexUsage + "}}\n" +
		codexStart + `"event_msg","payload":{"type":"token_count","info":{"total_token_usage":` + codexUsage + `,"last_token_usage":` + codexUsage + "}}}\n",
	command: codexStart + `"response_item","payload":{"type":"function_call","name":"exec_command","arguments":"{\"cmd\": \"$SAID\"}","call_id":"call_$CALL",` + codexMeta +
		codexItem + `{"type":"CommandExecution","id":"call_$CALL","command":["/bin/bash","-lc","$SAID"],"status":"completed","aggregated_output":"$BULK","exit_code":0}` + codexDone +
		codexStart + `"response_item","payload":{"type":"function_call_output","call_id":"call_$CALL","output":"$BULK",` + codexMeta,
}
