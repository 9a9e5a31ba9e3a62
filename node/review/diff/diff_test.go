package diff

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/workspace"
	"hesper/node/workspace/gittest"
)

// between returns the diff of what one script makes of another's files.
func between(t *testing.T, dir, before, after string) (workspace.Repo, []File) {
	t.Helper()
	from := gittest.Sh(t, dir, "git init -q\n"+before+"\ngit add -A; git write-tree")
	to := gittest.Sh(t, dir, after+"\ngit add -A; git write-tree")
	repo, err := workspace.Find(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	files, err := Between(t.Context(), repo, from, to, 3)
	if err != nil {
		t.Fatal(err)
	}
	return repo, files
}

func TestEveryKindOfChangeByRisk(t *testing.T) {
	t.Parallel()
	repo, files := between(t, t.TempDir(),
		`seq 40 >old.go; seq 9 >a_test.go; echo x >tool; echo x >retyped; printf 'a\0' >blob; echo one >README.md; echo v1 >go.sum`,
		`echo 41 >>old.go; mv old.go 'new "name".go'; seq 3 >a_test.go; chmod +x tool; rm retyped; ln -s tool retyped; printf 'b\0c' >blob
		echo two >README.md; echo v2 >go.sum; echo KEY=1 >.env; : >empty; seq 300000 >huge; echo 'diff --git a/x b/x' >'line
break'`)
	var got []string
	for _, f := range files {
		line := fmt.Sprintf("%q %v", f.Path, f.Risks)
		for _, h := range f.Hunks {
			line += " | " + h.Summary + strings.SplitAfter(h.Header, " @@")[0]
		}
		got = append(got, line)
		for want, keep := range map[workspace.Object]bool{f.Old: false, f.New: true} {
			if _, o, err := f.With(t.Context(), repo, func(Hunk) bool { return keep }); o != want && f.Old != f.New || err != nil {
				t.Errorf("%s with hunks %v is %v, %v", f.Path, keep, o, err)
			}
		}
	}
	want := []string{
		`".env" [secrets] | @@ -0,0 +1 @@`,
		`"a_test.go" [tests removed] | @@ -1,9 +1,3 @@`,
		`"retyped" [symbolic link] | 2 bytes → symbolic link`,
		`"tool" [executable] | made executable`,
		`"line\nbreak" [] | @@ -0,0 +1 @@`,
		`"new \"name\".go" [] | renamed from old.go | @@ -38,3 +38,4 @@`,
		`"blob" [] | binary, 2 bytes → 3 bytes`,
		`"empty" [] | empty file`,
		`"huge" [] | too large to show, 2.0 MB`,
		`"README.md" [] | @@ -1 +1 @@`,
		`"go.sum" [] | @@ -1 +1 @@`,
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

// Git is the judge: any hunks, made by With, equal those hunks made by `git apply`.
func TestChosenHunksMatchGitApply(t *testing.T) {
	t.Parallel()
	random, dir := rand.New(rand.NewPCG(7, 1)), t.TempDir()
	for i := range 25 {
		var old, current strings.Builder
		for n := range 60 {
			line := fmt.Sprint([]string{"", "+", "-", "@@ -", `\ `, "\xff"}[random.IntN(6)], n, []string{"\n", "\r\n"}[i%2])
			old.WriteString(line)
			current.WriteString([]string{"", line + "\n", "new" + line, line}[min(random.IntN(30), 3)])
		}
		for name, text := range map[string]string{"old": old.String(), "new": current.String()} {
			if random.IntN(2) == 0 {
				text = strings.TrimSuffix(text, "\n")
			}
			if err := os.WriteFile(filepath.Join(dir, fmt.Sprintf("%d.%s", i, name)), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	repo, files := between(t, dir, `for f in *.old; do cp $f ${f%.old}; done`, `for f in *.new; do cp $f ${f%.new}; done`)
	var patch strings.Builder
	made := map[string]string{}
	for _, f := range files {
		chosen := slices.DeleteFunc(slices.Clone(f.Hunks), func(Hunk) bool { return random.IntN(2) == 0 })
		for _, h := range chosen {
			if h == chosen[0] {
				fmt.Fprintf(&patch, "--- a/%s\n+++ b/%[1]s\n", f.Path)
			}
			fmt.Fprintf(&patch, "%s\n%s\n", h.Header, h.Text)
		}
		_, o, err := f.With(t.Context(), repo, func(h Hunk) bool { return slices.Contains(chosen, h) })
		if err != nil {
			t.Fatal(err)
		}
		made[f.Path] = o.ID
	}
	if err := os.WriteFile(filepath.Join(dir, "patch"), []byte(patch.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	versions, err := repo.Versions(t.Context(), "", gittest.Sh(t, dir, `for f in *.old; do cp $f ${f%.old}; done; git apply --whitespace=nowarn patch; git add -A; git write-tree`))
	if err != nil || len(made) < 20 {
		t.Fatal(len(made), err)
	}
	for path, id := range made {
		if versions[1][path].ID != id {
			t.Errorf("%s differs from what git made of it", path)
		}
	}
}

func TestPagesFitOneMessage(t *testing.T) {
	t.Parallel()
	_, files := between(t, t.TempDir(), "", `for i in 1 2 3 4 5 6; do yes "$(printf '"\t\033\377%.0s' $(seq 100))$i" | head -1500 >$i; done
		yes | head -200000 >many-lines`)
	var paths []string
	pages := 0
	for from := 0; from != 0 || pages == 0; pages++ {
		var page []api.DiffFile
		page, from = Page(files, from, true)
		if raw, err := api.Marshal(page); len(raw) > 7<<19 || err != nil {
			t.Errorf("a page has %d bytes: %v", len(raw), err)
		}
		for _, f := range page {
			paths = append(paths, f.Path)
			if h := f.Hunks[0]; strings.Contains(h.Text, "\x1b") || (f.Path == "many-lines") != strings.HasPrefix(h.Summary, "too large") {
				t.Errorf("%s: %q %.40q", f.Path, h.Summary, h.Text)
			}
		}
	}
	if len(paths) != 7 || pages < 3 {
		t.Errorf("%d pages have %q", pages, paths)
	}
}

func TestChangedWords(t *testing.T) {
	for text, want := range map[string]string{
		"-retry(3, time.Second)\n+retry(5, time.Minute)":           "3 Second 5 Minute",
		"-a := load(path)\n+// new\n+a := load(path, mode)":        ", mode",
		"-one thing entirely\n+quite another matter":               "",
		"-😀 naïve 日本語です x\n+😀 naïve 日本人です x":                       "語 人",
		"-the same line\r\n+the same line":                         "␍",
		" context\r\n-x = one + 1\r\n+x = one + 2\r":               "1 2",
		"-if admin { run() }\n+if admin \u202e{ run() }":           "\ufffd",
		"-last line a\n\\ No newline at end of file\n+last line b": "a b",
	} {
		text = printable(text)
		lines, spans := strings.Split(text, "\n"), changedWords(text)
		slices.SortFunc(spans, slices.Compare)
		var got []string
		for _, span := range spans {
			got = append(got, string([]rune(lines[span[0]])[span[1]:span[2]]))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: marked %q, want %q", text, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(":100644 100644 a b R90\x00x\x00y\x00\x00diff --git a/x b/y\n@@ -1,2 +1 @@ f\n-a b\n+a c\n\\ No newline\n", false)
	f.Add(":100644 120000 a b T\x00x\x00\x00diff --git a/x b/x\ndiff --git a/x b/x\nBinary files ", true)
	f.Fuzz(func(t *testing.T, out string, cut bool) {
		files, _ := parse(out, cut)
		for i := range files {
			files[i].finish(nil)
			for _, h := range files[i].public(true).Hunks {
				lines := strings.Split(h.Text, "\n")
				for _, span := range h.Words {
					if span[1] < 1 || span[1] >= span[2] || span[2] > len([]rune(lines[span[0]])) {
						t.Errorf("%v is outside %q", span, h.Text)
					}
				}
			}
		}
	})
}
