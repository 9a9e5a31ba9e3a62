// Package model is a scripted stand-in for the Anthropic Messages and OpenAI
// Responses APIs, good enough to drive the real agent CLIs with no key and no
// network.
//
// The last directive in the newest user prompt picks what the model does:
//
//	@sh CMD          run a command (Codex runs it in its sandbox, without asking)
//	@esc CMD         run a command that every CLI asks permission for
//	@write [NAME]    write a file
//	@ask             ask a question with the choices SQLite and Postgres
//	@agent [PROMPT]  start a subagent; % in PROMPT stands for @
//	@tool NAME JSON  call any tool
//	@say TEXT        reply with TEXT
//	@demo            three tool calls and a long Markdown reply
//	@slow [WORDS]    stream a reply slowly
//	@stall           say nothing until the client hangs up
//	@limit           refuse with a usage limit that ends in an hour
//	@400, @529, ...  refuse with that HTTP status
//
// A tool call is followed by the reply "Done.", and a prompt without a
// directive gets "Mock reply.". [Server.Script] adds directives.
package model

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Server answers model calls and records them. It is safe for concurrent use.
type Server struct {
	mu       sync.Mutex
	scripts  map[string]Script
	requests []Request
}

// New returns a server that knows the built-in directives.
func New() *Server { return &Server{scripts: builtinScripts()} }

// Script makes the directive @name play steps, one for each model call of the
// turn. End with a step that has no Call, or the turn ends with "Done.".
func (s *Server) Script(name string, steps ...Step) {
	s.ScriptFunc(name, func(r Request) Step { return stepAt(r, steps...) })
}

// ScriptFunc makes the directive @name ask script for each step, so that a
// step can depend on what earlier tools returned. The empty name stands for
// prompts without a directive.
func (s *Server) ScriptFunc(name string, script Script) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[name] = script
}

// Requests returns the calls of agents' turns so far, oldest first. It leaves
// out the side calls that CLIs make for titles and summaries.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Last returns the newest of Requests whose prompt contains text.
func (s *Server) Last(text string) (Request, bool) {
	for _, r := range slices.Backward(s.Requests()) {
		if strings.Contains(r.Prompt, text) {
			return r, true
		}
	}
	return Request{}, false
}

// ServeHTTP answers POST /v1/messages and POST /v1/responses.
func (s *Server) ServeHTTP(w http.ResponseWriter, hr *http.Request) {
	path := hr.URL.Path
	if strings.HasSuffix(path, "/count_tokens") {
		writeJSON(w, http.StatusOK, object{"input_tokens": 100})
		return
	}
	anthropic := strings.HasSuffix(path, "/messages")
	if hr.Method != http.MethodPost || !anthropic && !strings.HasSuffix(path, "/responses") {
		writeJSON(w, http.StatusNotFound, object{})
		return
	}
	body, err := io.ReadAll(hr.Body)
	if err != nil || !json.Valid(body) {
		writeJSON(w, http.StatusBadRequest, apiError("invalid_request_error", "the body is not JSON"))
		return
	}
	r := parseRequest(body, hr.Header)
	step := s.choose(r)
	if step.Hold != nil {
		select {
		case <-step.Hold:
		case <-hr.Context().Done():
			return
		}
	}
	out := reply{w: w, gone: hr.Context().Done(), request: r, step: step}
	switch {
	case step.Limit > 0:
		refuseOverLimit(w, anthropic, step.Limit)
	case step.Status != 0:
		refuse(w, step.Status)
	case !anthropic:
		out.responses()
	case r.stream:
		out.messages()
	default:
		out.wholeMessage()
	}
}

var directive = regexp.MustCompile(`(?:^|\s)@([\w-]+)`)

func (s *Server) choose(r Request) Step {
	if len(r.Tools) <= 1 {
		if strings.Contains(r.Prompt, "JSON") {
			return Step{Text: `{"title":"Mock title"}`}
		}
		return Step{Text: "Mock summary."}
	}
	s.mu.Lock()
	script := s.scripts[""]
	// A directive owns the rest of its line, so that its argument can be a
	// prompt with a directive of its own.
	for line := range strings.Lines(r.Prompt) {
		for _, at := range directive.FindAllStringSubmatchIndex(line, -1) {
			if found, ok := s.scripts[line[at[2]:at[3]]]; ok {
				script, r.Arg = found, strings.TrimSpace(line[at[3]:])
				break
			}
		}
	}
	s.requests = append(s.requests, r)
	s.mu.Unlock()
	return script(r)
}

type object = map[string]any

func newID(prefix string) string { return prefix + rand.Text() }

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("model: a script's value is not JSON: %v", err))
	}
	return string(data)
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, encode(v))
}

func apiError(kind, message string) object {
	return object{"type": "error", "error": object{"type": kind, "message": message}}
}

var errorKinds = map[int]string{
	400: "invalid_request_error",
	401: "authentication_error",
	403: "permission_error",
	429: "rate_limit_error",
	500: "api_error",
	503: "api_error",
	529: "overloaded_error",
}

func refuse(w http.ResponseWriter, status int) {
	writeJSON(w, status, apiError(errorKinds[status], fmt.Sprintf("mock %d", status)))
}

func refuseOverLimit(w http.ResponseWriter, anthropic bool, wait time.Duration) {
	reset := time.Now().Add(wait).Unix()
	for name, value := range (object{
		"x-should-retry":                                   false,
		"retry-after":                                      int(wait.Seconds()),
		"anthropic-ratelimit-unified-status":               "rejected",
		"anthropic-ratelimit-unified-reset":                reset,
		"anthropic-ratelimit-unified-representative-claim": "five_hour",
		"x-codex-primary-used-percent":                     100,
		"x-codex-primary-window-minutes":                   300,
		"x-codex-primary-reset-at":                         reset,
	}) {
		w.Header().Set(name, fmt.Sprint(value))
	}
	kind := "usage_limit_reached"
	if anthropic {
		kind = "rate_limit_error"
	}
	writeJSON(w, http.StatusTooManyRequests, object{"type": "error", "error": object{
		"type": kind, "message": "Usage limit reached", "plan_type": "plus", "resets_at": reset,
	}})
}
