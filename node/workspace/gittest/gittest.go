// Package gittest makes and compares git working trees for tests.
package gittest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// T is the part of testing.TB that property tests offer too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Env keeps git from this machine's configuration, and names an author.
var Env = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=2",
	"GIT_CONFIG_KEY_0=init.defaultBranch", "GIT_CONFIG_VALUE_0=main",
	"GIT_CONFIG_KEY_1=protocol.file.allow", "GIT_CONFIG_VALUE_1=always",
	"GIT_AUTHOR_NAME=Test", "GIT_AUTHOR_EMAIL=test@example.com",
	"GIT_COMMITTER_NAME=Test", "GIT_COMMITTER_EMAIL=test@example.com",
}

// Sh runs a shell script in dir, which it creates, and returns the trimmed output.
func Sh(t T, dir, script string) string {
	t.Helper()
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatalf("%v", err)
	}
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), Env...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", script, err, out, &stderr)
	}
	return strings.TrimSpace(string(out))
}

// Messy is a script that makes a repository with one of each kind of uncommitted work.
const Messy = `git init -q
mkdir src; for f in kept both gone unstaged-gone renamed tool; do echo $f >src/$f; done
printf '.env\n*.log\n' >.gitignore; echo .env >.worktreeinclude
git add .; git commit -qm first
echo staged >>src/both; git add src/both; echo unstaged >>src/both
git rm -q src/gone; rm src/unstaged-gone; git mv src/renamed src/moved; chmod +x src/tool
printf 'crlf\r\n\0' >'new file'; ln -s src/kept link; echo later >intended; git add -N intended
echo SECRET=1 >.env; chmod 600 .env
`

// State describes a working tree: HEAD, git status, the staged diff and Files.
func State(t T, dir string) string {
	t.Helper()
	return Sh(t, dir, `export GIT_OPTIONAL_LOCKS=0; git rev-parse -q --verify HEAD || true
git status --porcelain=v2 -uall; git diff --cached --binary`) + "\n" + Files(t, dir)
}

// Files lists the mode and content hash of every file outside .git.
func Files(t T, dir string) string {
	t.Helper()
	var list strings.Builder
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == ".git" && entry.IsDir():
			return fs.SkipDir
		case entry.Name() == ".git" || entry.IsDir():
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		target, err := os.Readlink(path)
		content := []byte(target)
		if info.Mode().IsRegular() {
			content, err = os.ReadFile(path)
		}
		fmt.Fprintf(&list, "%q %v %.6x\n", strings.TrimPrefix(path, dir), info.Mode(), sha256.Sum256(content))
		return err
	})
	if err != nil {
		t.Fatalf("%v", err)
	}
	return list.String()
}
