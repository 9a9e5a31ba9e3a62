package driver

import (
	"bytes"
	"cmp"
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
)

// Denied is what an agent is told when a request is denied without a message.
const Denied = "The user denied this request."

var patchedFile = regexp.MustCompile(`(?m)^\*\*\* (?:Add|Update|Delete) File: (.+)$`)

// Describe puts a tool call into words: a title, all that a person needs to
// judge it, and text that its dialog will show.
func Describe(tool string, input json.RawMessage) (title, detail, needle string) {
	var in struct {
		Command, Description, Content, Diff, URL, Plan, Filepath string

		Path      string `json:"file_path"`
		Old       string `json:"old_string"`
		New       string `json:"new_string"`
		NoSandbox bool   `json:"dangerouslyDisableSandbox"`
	}
	// Fields of the same name mean something else in the tools of MCP servers.
	known := json.Unmarshal(input, &in) == nil && !strings.Contains(tool, "__")
	path := cmp.Or(in.Path, in.Filepath)
	switch {
	case !known:
	case tool == "apply_patch":
		var files []string
		for _, match := range patchedFile.FindAllStringSubmatch(in.Command, -1) {
			files, needle = append(files, match[1]), cmp.Or(needle, filepath.Base(match[1]))
		}
		return "Edit: " + strings.Join(files, ", "), in.Command, needle
	case in.Command != "":
		if in.NoSandbox {
			tool += " outside the sandbox"
		}
		return tool + ": " + in.Command, strings.TrimSpace(in.Command + "\n\n" + in.Description), in.Command
	case path != "":
		change := cmp.Or(in.Diff, in.Content, prefixLines("-", in.Old)+prefixLines("+", in.New))
		return tool + ": " + path, strings.TrimSpace(path + "\n\n" + change), filepath.Base(path)
	case in.URL != "":
		return tool + ": " + in.URL, in.URL, ""
	case in.Plan != "":
		return "Start on this plan", in.Plan, ""
	}
	var pretty bytes.Buffer
	if json.Indent(&pretty, input, "", "  ") != nil {
		return tool, string(input), ""
	}
	return tool, pretty.String(), ""
}

func prefixLines(prefix, text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(prefix + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
}
