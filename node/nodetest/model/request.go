package model

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// Request is one model call, reduced to what both APIs have in common.
type Request struct {
	// Prompts holds every user message of the conversation, oldest first,
	// without the context that CLIs add. Prompt is the newest.
	Prompts []string
	Prompt  string
	// Arg is the rest of the line after the directive.
	Arg string
	// Results holds what tools have returned since Prompt. Its length is the
	// number of the step that is due.
	Results []string
	// Tools names the tools on offer.
	Tools []string
	// Dir is the working folder that the CLI told the model about.
	Dir    string
	Model  string
	Header http.Header
	// Body is the request as it was sent, system prompt included.
	Body string

	stream     bool
	namespaces map[string]string // by tool name
}

func (r Request) offers(tool string) bool { return slices.Contains(r.Tools, tool) }

var (
	addedContext = regexp.MustCompile(`(?s)<system-reminder>.*?</system-reminder>|<environment_context>.*?</environment_context>|<subagent_notification>.*?</subagent_notification>`)
	workingDir   = regexp.MustCompile(`(?:[Ww]orking directory: |<cwd>)(/[^"\\<]*)`)
)

func parseRequest(body []byte, header http.Header) Request {
	r := Request{Body: string(body), Header: header, Dir: ".", namespaces: map[string]string{}}
	root := gjson.Parse(r.Body)
	r.Model, r.stream = root.Get("model").Str, root.Get("stream").Bool()
	if dirs := workingDir.FindAllStringSubmatch(r.Body, -1); dirs != nil {
		r.Dir, _, _ = strings.Cut(dirs[len(dirs)-1][1], " (")
	}
	for _, tool := range root.Get("tools").Array() {
		name := tool.Get("name").Str
		if tool.Get("type").Str != "namespace" {
			r.Tools = append(r.Tools, name)
			continue
		}
		for _, inner := range tool.Get("tools.#.name").Array() {
			r.Tools = append(r.Tools, inner.Str)
			r.namespaces[inner.Str] = name
		}
	}
	for _, item := range append(root.Get("messages").Array(), root.Get("input").Array()...) {
		r.read(item)
	}
	return r
}

func (r *Request) read(item gjson.Result) {
	if strings.HasSuffix(item.Get("type").Str, "_output") {
		r.Results = append(r.Results, textOf(item.Get("output")))
		return
	}
	if item.Get("role").Str != "user" {
		return
	}
	content := item.Get("content")
	for _, block := range content.Array() {
		if block.Get("type").Str == "tool_result" {
			r.Results = append(r.Results, textOf(block.Get("content")))
		}
	}
	if prompt := strings.TrimSpace(addedContext.ReplaceAllString(textOf(content), "")); prompt != "" {
		r.Prompts, r.Prompt, r.Results = append(r.Prompts, prompt), prompt, nil
	}
}

// textOf reads content that is either a string or a list of blocks.
func textOf(content gjson.Result) string {
	if !content.IsArray() {
		return content.Str
	}
	var parts []string
	for _, text := range content.Get("#.text").Array() {
		parts = append(parts, text.Str)
	}
	return strings.Join(parts, "\n")
}
