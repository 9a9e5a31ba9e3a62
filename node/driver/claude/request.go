package claude

import (
	"cmp"
	"encoding/json"
	"strings"

	"hesper/node/api"
	"hesper/node/driver"
)

// suggestion is a permission that Claude Code offers to remember.
type suggestion struct {
	Type     string `json:"type"`
	Behavior string `json:"behavior,omitempty"`
	Rules    []rule `json:"rules,omitempty"`
	Where    string `json:"destination"`
}

type rule struct {
	Tool    string `json:"toolName"`
	Content string `json:"ruleContent,omitempty"`
}

// kept is what a request keeps for its answer.
type kept struct {
	Input json.RawMessage `json:",omitempty"`
	Rules []rule          `json:",omitempty"`
}

func request(h driver.HookEvent, suggestions []suggestion, hook uint64) driver.Request {
	r := driver.Request{Signal: h.Signal(), Hook: hook, Owner: h.Subagent}
	r.Title, r.Detail, r.Needle = driver.Describe(h.Tool, h.Input)
	var keep kept
	switch h.Tool {
	case "AskUserQuestion":
		if r.Questions, keep.Input = h.Questions(), h.Input; len(r.Questions) > 0 {
			r.Needle = r.Questions[0].Text
		}
	case "ExitPlanMode":
		// A tool that asks the person is allowed only together with its input.
		keep.Input = h.Input
	default:
		keep.Rules = alwaysRules(h, suggestions)
	}
	var shown []string
	for _, rule := range keep.Rules {
		if rule.Content == "" {
			shown = append(shown, rule.Tool)
		} else {
			shown = append(shown, rule.Tool+"("+rule.Content+")")
		}
	}
	if len(shown) > 0 {
		r.Always = strings.Join(shown, ", ") + " in this session"
	}
	r.Data, _ = json.Marshal(keep) // both fields came from JSON
	return r
}

// alwaysRules picks what always-allow grants: the rules that Claude Code
// suggests, or else this very command or file. Its suggestions to switch mode
// or to open a whole folder reach much further, and are left out.
func alwaysRules(h driver.HookEvent, suggestions []suggestion) (rules []rule) {
	for _, s := range suggestions {
		if s.Type == "addRules" && s.Behavior == "allow" {
			rules = append(rules, s.Rules...)
		}
	}
	var input struct {
		Command string
		Path    string `json:"file_path"`
	}
	if len(rules) > 0 || json.Unmarshal(h.Input, &input) != nil {
		return rules
	}
	switch {
	case h.Tool == "Bash" && input.Command != "" && !strings.ContainsAny(input.Command, "*\n"):
		return []rule{{Tool: "Bash", Content: input.Command}}
	case (h.Tool == "Write" || h.Tool == "Edit") && strings.HasPrefix(input.Path, "/") && !strings.ContainsAny(input.Path, `*?[\`):
		return []rule{{Tool: "Edit", Content: "/" + input.Path}}
	}
	return nil
}

// Decide implements driver.Dialect.
func (Driver) Decide(_ *driver.Machine, r driver.Request, answer api.Answer) (driver.Input, error) {
	if r.Hook == 0 {
		return byKey(r, answer)
	}
	var keep kept
	if err := json.Unmarshal(r.Data, &keep); err != nil {
		return driver.Input{}, err
	}
	decision, input := object{"behavior": "allow"}, object{}
	if keep.Input != nil {
		if err := json.Unmarshal(keep.Input, &input); err != nil {
			return driver.Input{}, err
		}
		decision["updatedInput"] = input
	}
	switch answer.Decision {
	case api.Deny:
		decision = object{"behavior": "deny", "message": cmp.Or(answer.Message, driver.Denied)}
	case api.Always:
		decision["updatedPermissions"] = []suggestion{{Type: "addRules", Behavior: "allow", Rules: keep.Rules, Where: "session"}}
	case api.Choose:
		answers := object{}
		for i, label := range r.Labels() {
			answers[r.Questions[i].Text] = label
		}
		input["answers"] = answers
	case api.Allow:
	}
	reply, err := json.Marshal(object{"hookSpecificOutput": object{"hookEventName": "PermissionRequest", "decision": decision}})
	return driver.Input{Hook: r.Hook, Reply: reply}, err
}

// byKey answers in the dialog. Its first choice allows once; the others move
// between versions, so Esc is the only sure refusal.
func byKey(r driver.Request, answer api.Answer) (driver.Input, error) {
	switch {
	case answer.Decision == api.Deny:
		return driver.Input{Keys: driver.Escape, Then: answer.Message, Halts: r.Owner == ""}, nil
	case answer.Decision == api.Allow && !strings.Contains(string(r.Data), `"Input"`):
		return driver.Input{Keys: "1"}, nil
	}
	return driver.Input{}, api.Errorf(api.Failed, "this request can be answered only in the terminal").WithHint("use `hesperctl attach`")
}
