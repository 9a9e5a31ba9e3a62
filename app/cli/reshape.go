package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func reshapeCommands() []*cli.Command {
	return []*cli.Command{{Name: "wall", Usage: "have an agent change the wall, and go back", Subcommands: []*cli.Command{
		{Name: "edit", Usage: "start an agent on the wall's own source", ArgsUsage: "TASK|-", Action: action(1, 1, editWall), Flags: []cli.Flag{
			&cli.StringFlag{Name: "kind", Usage: "`K` is claude, codex or opencode"}, &cli.StringFlag{Name: "profile", Usage: "use the profile `P`"}}},
		{Name: "changes", Usage: "list the changes to the wall", Action: action(0, 0, func(s *session) error {
			return call(s, api.WallChanges, api.None{}, s.out.wallEdits)
		})},
		{Name: "keep", Usage: "give the previewed wall your rights", Action: action(0, 0, func(s *session) error {
			edits, err := api.WallChanges.Call(s.ctx, s, api.None{})
			if err != nil {
				return err
			}
			return call(s, api.WallKeep, api.KeepWall{Version: edits.Preview}, s.out.wallEdits)
		})},
		{Name: "undo", Usage: "revert a change: by default all that is not kept, or else the latest", ArgsUsage: "[CHANGE]", Action: action(0, 1, func(s *session) error {
			return call(s, api.WallUndo, api.UndoWall{Change: s.arg(0)}, s.out.wallEdits)
		})},
		{Name: "reset", Usage: "go back to the stock wall; the edits stay in git", Action: action(0, 0, func(s *session) error {
			return call(s, api.WallReset, api.None{}, s.out.wallEdits)
		})},
		{Name: "stock", Usage: "print an address of the stock wall, whatever has been kept", Action: action(0, 0, func(s *session) error {
			address, err := api.WallOpen.Call(s.ctx, s, api.OpenWall{})
			if address.URL = strings.Replace(address.URL, "/#", "/stock/index.html#", 1); err != nil {
				return err
			}
			return s.print(address, func() { s.out.line("%s", address.URL) })
		})},
		{Name: "guard", Hidden: true, ArgsUsage: "KIND", Action: action(1, 1, guardWall)},
	}}}
}

func editWall(s *session) error {
	task, err := s.text(0)
	if err != nil {
		return err
	}
	return call(s, api.WallEdit, api.EditWall{Task: task, Kind: api.Kind(s.String("kind")), Profile: s.String("profile")}, func(a api.Agent) {
		s.out.styled(cell{string(a.ID), bold}, cell{"  is editing " + a.Dir + ". `hesperctl open` shows the preview.", plain})
	})
}

func (o output) wallEdits(edits api.WallEdits) {
	var rows [][]cell
	for _, c := range edits.Changes {
		state := map[bool]cell{true: {"kept", green}, false: {"not kept", yellow}}[c.Kept]
		rows = append(rows, []cell{{c.ID, bold}, state, {ago(c.Time), dim}, {c.Subject, plain}, {strings.Join(c.Files, " "), dim}})
	}
	if rows == nil {
		o.line("The wall is as it came.")
	} else {
		o.table([]string{"CHANGE", "STATE", "AGE", "WHAT", "FILES"}, rows)
	}
	if edits.Problem != "" {
		o.styled(cell{edits.Problem, red})
	}
}

var patchedPath = regexp.MustCompile(`(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)`)

// fileUse reads a PreToolUse hook of any of the CLIs. It has no paths for a tool
// that is not a file tool.
func fileUse(hook io.Reader) (use api.WallToolUse, err error) {
	var payload struct {
		Tool  string         `json:"tool_name"`
		Input map[string]any `json:"tool_input"`
	}
	err = json.NewDecoder(hook).Decode(&payload)
	tool := strings.ToLower(payload.Tool)
	use.Writes = slices.Contains([]string{"write", "edit", "multiedit", "notebookedit", "apply_patch", "patch"}, tool)
	if err != nil || !use.Writes && !slices.Contains([]string{"read", "grep", "glob", "ls", "list", "view_image"}, tool) {
		return use, err
	}
	for _, field := range slices.Sorted(maps.Keys(payload.Input)) {
		text, _ := payload.Input[field].(string)
		if strings.HasSuffix(strings.ToLower(field), "path") || tool == "glob" && field == "pattern" {
			use.Paths = append(use.Paths, text)
		} else if strings.HasSuffix(tool, "patch") {
			for _, match := range patchedPath.FindAllStringSubmatch(text, -1) {
				use.Paths = append(use.Paths, match[1])
			}
		}
		use.Detail += fmt.Sprintf("%s:\n%v\n\n", field, payload.Input[field])
	}
	if use.Writes && len(use.Paths) == 0 {
		err = fmt.Errorf("%s names no file", payload.Tool)
	}
	return use, err
}

// guardWall is the hook of an editing agent. Any failure refuses the tool.
func guardWall(s *session) error {
	use, err := fileUse(os.Stdin)
	if err == nil && len(use.Paths) > 0 {
		_, err = api.WallGuard.Call(s.ctx, s, use)
	}
	if err != nil {
		return api.Errorf(api.Usage, "%s", err.Error()) // the CLIs take status 2 for a refusal
	}
	if use.Writes && api.Kind(s.arg(0)) == api.Claude {
		s.out.line(`{"hookSpecificOutput":{"hookEventName":"PreToolUse","permissionDecision":"allow"}}`)
	}
	return nil
}
