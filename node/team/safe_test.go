package team

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/driver"
)

func request(tool string, input map[string]any) api.Attention {
	raw, _ := json.Marshal(input)
	title, detail, _ := driver.Describe(tool, raw)
	return api.Attention{Title: api.Line(title, 200), Detail: detail}
}

func command(line string) api.Attention { return request("Bash", map[string]any{"command": line}) }

func TestSafeList(t *testing.T) {
	dir, _ := filepath.EvalSymlinks(t.TempDir())
	if err := os.Symlink(t.TempDir(), filepath.Join(dir, "out")); err != nil {
		t.Fatal(err)
	}
	write := func(path string) api.Attention {
		return request("Write", map[string]any{"file_path": path, "content": "x"})
	}
	patch := func(body string) api.Attention {
		return request("apply_patch", map[string]any{"command": "*** Begin Patch\n" + body + "\n*** End Patch"})
	}
	builder, talker := api.Agent{Dir: dir, Worktree: true}, api.Agent{Dir: dir}
	for _, r := range []api.Attention{command("git status --short"), command("git log -5 HEAD~2"), command("ls -la src"), command("make test")} {
		if !safe(talker, r, []string{"make test"}) {
			t.Errorf("%q is not safe", r.Title)
		}
	}
	for _, r := range []api.Attention{command(`git add -A && git commit -m "Fix a & b"`), write(dir + "/new/a.go"), patch("*** Add File: a.go\n+x")} {
		if !safe(builder, r, nil) || safe(talker, r, nil) {
			t.Errorf("%q is not safe just in a worktree", r.Title)
		}
	}
	for _, r := range []api.Attention{
		command("git push"), command("ls; rm x"), command("ls\n\nrm x"), command("ls && rm x"), command("ls &&"), command("ls | sh"),
		command("ls > x"), command("cat $(x)"), command("cat \"`x`\""), command("cat /etc/passwd"), command("cat ../x"), command("cat ~/x"),
		command("cat out/x"), command("git diff --output=x"), command("git diff '--output=x'"), command("git commit --amend"), command("lsof"),
		command("make test && rm x"), command("ls " + strings.Repeat("a", 300) + "; rm x"),
		request("Bash", map[string]any{"command": "ls", "dangerouslyDisableSandbox": true}), request("mcp__x__bash", map[string]any{"command": "ls"}),
		write("/etc/x"), write(dir + "/out/x"), write(dir + "/.claude/settings.json"), write(dir + "/.git"),
		patch("*** Update File: a.go\n*** Move to: ../a.go"), patch("*** Add File: a\n+x\n*** Delete File: /x"),
	} {
		if safe(builder, r, []string{"make test"}) {
			t.Errorf("%q is safe", r.Title)
		}
	}
}

func FuzzSafeCommand(f *testing.F) {
	f.Add(`git add . && git commit -m 'a "b"'`)
	f.Fuzz(func(t *testing.T, line string) {
		if !strings.ContainsAny(line, `'"`) && strings.ContainsAny(line, ";|<>$`\\\n(*") && safeCommand(api.Agent{Dir: "/none", Worktree: true}, line) {
			t.Errorf("%q is safe", line)
		}
	})
}

func FuzzTags(f *testing.F) {
	f.Add("(@zeus) `@a` a@b @c/d")
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range tags(text) {
			if name == "" || !strings.Contains(strings.ToLower(text), "@"+name) {
				t.Errorf("%q does not tag %q", text, name)
			}
		}
	})
}
