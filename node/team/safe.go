package team

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hesper/node/api"
)

// The safe list, which docs/team.md repeats. It guards against mistakes, and is
// not a sandbox.
var (
	readers = []string{"ls", "pwd", "cat", "head", "tail", "wc", "git status", "git diff", "git log", "git show"}
	// writers are safe only in a worktree of the member's own.
	writers = []string{"git add", "git commit"}
	// safeFlag leaves out the flags that write a file, run a program or skip a hook.
	safeFlag = regexp.MustCompile(`^(--|-[0-9]+|-[aAlmpqsuR]+|--(all|stat|short|oneline|cached|staged|name-only|name-status|porcelain|quiet|message))$`)

	// A word means the same to every shell: it is bare, or quoted with nothing to expand.
	word      = regexp.MustCompile(`^ *([\w./:,@+=-][\w./:,@+=~^-]*|&&|'[^'\\]*'|"[^"\\$` + "`" + `!]*")( |$)`)
	patchFile = regexp.MustCompile(`(?m)^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)$`)
)

// safe reports whether a request is on the safe list, or is exactly one of the
// person's own commands.
func safe(a api.Agent, request api.Attention, own []string) bool {
	tool, shown, _ := strings.Cut(request.Title, ": ")
	first, _, _ := strings.Cut(request.Detail, "\n")
	switch tool = strings.ToLower(tool); {
	case request.Clipped:
		return false
	case tool == "edit" && first == "*** Begin Patch":
		files := patchFile.FindAllStringSubmatch(request.Detail, -1)
		return a.Worktree && len(files) > 0 && !slices.ContainsFunc(files, func(m []string) bool { return !editable(a.Dir, strings.TrimSpace(m[1])) })
	case shown != first: // it has several lines, or the title is cut
		return false
	case tool == "edit" || tool == "write":
		return a.Worktree && editable(a.Dir, shown)
	case tool == "bash":
		return slices.Contains(own, shown) || safeCommand(a, shown)
	}
	return false
}

func safeCommand(a api.Agent, line string) bool {
	var words []string
	for line != "" {
		match := word.FindStringSubmatch(line)
		if match == nil {
			return false
		}
		if line = line[len(match[0]):]; match[1] == "&&" {
			return safeWords(a, words) && safeCommand(a, line)
		}
		if w := match[1]; w[0] == '\'' || w[0] == '"' {
			match[1] = w[1 : len(w)-1]
		}
		words = append(words, match[1])
	}
	return safeWords(a, words)
}

func safeWords(a api.Agent, words []string) bool {
	list := readers
	if a.Worktree {
		list = slices.Concat(readers, writers)
	}
	for _, command := range list {
		if name := strings.Fields(command); len(words) >= len(name) && slices.Equal(words[:len(name)], name) {
			return !slices.ContainsFunc(words[len(name):], func(arg string) bool {
				if strings.HasPrefix(arg, "-") {
					return !safeFlag.MatchString(arg)
				}
				_, ok := inside(a.Dir, arg)
				return !ok
			})
		}
	}
	return false
}

// editable leaves out hidden files and folders: they hold hooks, and the CLIs'
// own permissions.
func editable(dir, path string) bool {
	below, ok := inside(dir, path)
	return ok && !strings.Contains("/"+below, "/.")
}

// inside returns where a path leads below dir, with links followed.
func inside(dir, path string) (below string, ok bool) {
	if strings.HasPrefix(path, "~") || slices.Contains(strings.Split(path, "/"), "..") {
		return "", false
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	rest := ""
	for _, err := os.Lstat(path); err != nil; _, err = os.Lstat(path) {
		if path == filepath.Dir(path) {
			return "", false
		}
		path, rest = filepath.Dir(path), filepath.Join(filepath.Base(path), rest)
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", false
	}
	below, err = filepath.Rel(dir, filepath.Join(path, rest))
	return below, err == nil && filepath.IsLocal(below)
}
