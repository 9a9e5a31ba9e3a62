package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Step is the model's answer to one call.
type Step struct {
	Text string
	Call Call
	// Pace is the pause before each word of Text.
	Pace time.Duration
	// Hold, if set, delays the answer until it is closed. It keeps an agent
	// at work for exactly as long as a test needs.
	Hold <-chan struct{}
	// Status refuses the call with this HTTP status.
	Status int
	// Limit refuses the call with a usage limit that ends after this long.
	Limit time.Duration
}

// Script chooses the answer to a call.
type Script func(Request) Step

func stepAt(r Request, steps ...Step) Step {
	if due := len(r.Results); due < len(steps) {
		return steps[due]
	}
	return Step{Text: "Done."}
}

func builtinScripts() map[string]Script {
	firstSteps := map[string]func(arg string) Step{
		"":      func(string) Step { return Step{Text: "Mock reply."} },
		"say":   func(arg string) Step { return Step{Text: arg} },
		"sh":    func(arg string) Step { return Step{Text: "Running it.", Call: Shell(arg)} },
		"esc":   func(arg string) Step { return Step{Text: "Running it.", Call: Escalated(arg)} },
		"write": func(arg string) Step { return Step{Text: "Writing it.", Call: Write(cmp.Or(arg, "next.go"), demoFile)} },
		"ask":   func(string) Step { return Step{Call: Ask("Which database should we use?", "SQLite", "Postgres")} },
		"agent": func(arg string) Step {
			return Step{Call: Subagent(cmp.Or(strings.ReplaceAll(arg, "%", "@"), "Look around."))}
		},
		"tool":  toolStep,
		"slow":  slowStep,
		"stall": func(string) Step { return Step{Hold: make(chan struct{})} },
		"limit": func(string) Step { return Step{Limit: time.Hour} },
	}
	for status := range errorKinds {
		firstSteps[strconv.Itoa(status)] = func(string) Step { return Step{Status: status} }
	}
	scripts := map[string]Script{"demo": demo}
	for name, first := range firstSteps {
		scripts[name] = func(r Request) Step { return stepAt(r, first(r.Arg)) }
	}
	return scripts
}

func toolStep(arg string) Step {
	name, text, _ := strings.Cut(arg, " ")
	var input any
	if err := json.Unmarshal([]byte(text), &input); err != nil {
		return Step{Text: "The input of @tool is not JSON: " + err.Error()}
	}
	return Step{Call: Tool(name, input)}
}

func slowStep(arg string) Step {
	count, err := strconv.ParseUint(arg, 10, 16)
	if err != nil {
		count = 60
	}
	words := make([]string, count)
	for i := range words {
		words[i] = fmt.Sprint("word", i)
	}
	return Step{Text: strings.Join(words, " "), Pace: 150 * time.Millisecond}
}

func demo(r Request) Step {
	const pace = 30 * time.Millisecond
	return stepAt(r,
		Step{Text: "First, what is in this project?", Call: Shell("ls -la"), Pace: pace},
		Step{Text: "The entry point should show how requests are retried.", Call: Shell("cat main.go"), Pace: pace},
		Step{Text: "There is no pause between attempts. I will add one.", Call: Write("next.go", demoFile), Pace: pace},
		Step{Text: demoReply, Pace: pace},
	)
}

const demoFile = `package main

import "time"

// nextDelay doubles the pause after each failure, up to a minute.
func nextDelay(last time.Duration) time.Duration {
	return min(max(2*last, time.Second), time.Minute)
}
`

const demoReply = "Failed requests were retried **at once**, which kept the server down.\n\n" +
	"## The change\n\n" +
	"1. `nextDelay` doubles the pause after each failure\n" +
	"2. The pause is *capped* at one minute\n\n" +
	"```go\ndelay = nextDelay(delay)\ntime.Sleep(delay)\n```\n\n" +
	"| Attempt | Before | After |\n|---|---|---|\n| 2 | 0 s | 1 s |\n| 5 | 0 s | 8 s |\n\n" +
	"More in [the guide](https://example.com/retries). Labels such as 再試行 ✅ 👩‍💻 déjà still line up."
