package evidence

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"hesper/node/api"
	"hesper/node/driver/transcript"
	"hesper/node/review/diff"
)

func at(second int) time.Time { return time.Unix(1e9+int64(second), 0) }

func entry(kind api.EntryType, turn, second int, text string) transcript.Entry {
	return transcript.Entry{TranscriptEntry: api.TranscriptEntry{Type: kind, Turn: turn, Time: at(second), Text: text}}
}

func ran(turn, second int, line string, exit int) transcript.Entry {
	e := entry(api.EntryCommand, turn, second, line)
	e.Exited(exit)
	return e
}

func wrote(turn, second int, path, text string) transcript.Entry {
	e := entry(api.EntryEdit, turn, second, path)
	e.Wrote = text
	return e
}

func TestOutcomeIsOnlyWhatTheExitStatusShows(t *testing.T) {
	for _, c := range []struct {
		line string
		exit int
		want string
	}{
		{"go test ./...", 0, "test passed"},
		{"cd api && CI=1 timeout 60 npm run test:unit 2>&1", 1, "test failed"},
		{"go test ./... | tail -5", 0, "test unknown"},
		{"set -euo pipefail; uv run pytest -q | tail; echo ok", 0, "test passed"},
		{"cargo test || true", 0, "test unknown"},
		{"pytest; echo done", 0, "test unknown"},
		{"pytest &", 0, "test unknown"},
		{"! make test", 0, "test unknown"},
		{"if make check; then echo ok; fi", 0, "test unknown"},
		{"go build ./... && go vet ./...", 0, "lint passed, build passed"},
		{"go build ./... && go test ./...", 1, "test unknown, build unknown"},
		{"npm ci && npm test", 1, "test unknown"},
		{`/bin/bash -lc 'python3 -m pytest "a b"'`, 2, "test failed"},
		{"./gradlew clean test", 0, "test passed"},
		{"sh scripts/test.sh", 0, "test passed"},
		{"make -j4", 2, "build failed"},
		{"npx tsc --noEmit", 0, "build passed"},
		{`git commit -m "go test passes"; echo pytest; test -f x; pytest --version; make clean; command -v pytest`, 0, ""},
		{"cat >x <<EOF\ngo test\nEOF", 0, ""},
	} {
		var got []string
		for _, run := range Checks([]transcript.Entry{ran(1, 1, c.line, c.exit)}, Edits{}) {
			got = append(got, run.Kind+" "+run.Outcome)
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s, exit %d: got %q, want %q", c.line, c.exit, got, c.want)
		}
	}
}

func TestAge(t *testing.T) {
	prompt, test := entry(api.EntryPrompt, 1, 0, "go"), ran(1, 10, "go test", 0)
	for name, c := range map[string]struct {
		entries []transcript.Entry
		edits   Edits
		want    string
	}{
		"edit before":         {[]transcript.Entry{ran(1, 1, "go test", 1), wrote(1, 5, "a", ""), test}, Edits{Known: at(5)}, api.CheckCurrent},
		"edit after":          {[]transcript.Entry{test, wrote(1, 11, "a", "")}, Edits{}, api.CheckStale},
		"file changed after":  {[]transcript.Entry{test}, Edits{Known: at(11)}, api.CheckStale},
		"perhaps a deletion":  {[]transcript.Entry{test}, Edits{Possible: at(11)}, api.CheckUnknown},
		"edit earlier inline": {[]transcript.Entry{prompt, ran(1, 10, "sed -i s/a/b/ x && go test", 0)}, Edits{Known: at(5)}, api.CheckCurrent},
		"edit later inline":   {[]transcript.Entry{prompt, ran(1, 10, "go test && sed -i s/a/b/ x", 0)}, Edits{Known: at(9)}, api.CheckUnknown},
	} {
		if runs := Checks(c.entries, c.edits); len(runs) != 1 || runs[0].Age != c.want || runs[0].Outcome != api.CheckPassed {
			t.Errorf("%s: %+v", name, runs)
		}
	}
}

func TestOrigins(t *testing.T) {
	file := func(text string) diff.File {
		return diff.File{OldPath: "a.go", Path: "a.go", Hunks: []diff.Hunk{{Text: text}}}
	}
	tracer := NewTracer([]transcript.Entry{
		entry(api.EntryPrompt, 1, 0, "one"), wrote(1, 1, "a.go", "first()\n}"),
		entry(api.EntryPrompt, 2, 2, "two"), ran(2, 4, "sed -i …", 0),
		entry(api.EntryPrompt, 3, 6, "three"), wrote(3, 7, "a.go", "first()\nthird()"),
		entry(api.EntryPrompt, 4, 9, "four"), entry(api.EntryAnswer, 4, 10, "I did nothing"),
	}, []Step{
		{at(3), []diff.File{file("+first()\n+}")}}, {at(5), []diff.File{file("-gone()\n+second()")}},
		{at(8), []diff.File{file("+third()")}}, {at(11), []diff.File{file("+between()")}}, {Files: []diff.File{file("+byHand()")}},
	})
	for _, c := range []struct{ text, want string }{
		{" x\n+first()\n+}", "true written in turn 1"},
		{"+first()\n+third()", "true written in turns 1, 3"},
		{"+second()", "true appeared with turn 2"},
		{"-gone()", "true appeared with turn 2"},
		{"+third()\n+byHand()", "true partly from turn 3, partly unknown"},
		{"+between()", "false"},
		{"+byHand()", "false"},
	} {
		text, want := c.text, c.want
		f := file(text)
		origin, known := tracer.Origin(&f, f.Hunks[0])
		if got := fmt.Sprint(known, " ", origin.Text); !strings.HasPrefix(got, want) {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func FuzzChecksIn(f *testing.F) {
	f.Add(`set -eo pipefail; (cd "$x" && bash -lc 'go test | tail') || { time make; } &`)
	f.Add(`set ""; sh ""; for i in $(pytest); do :; done`)
	f.Fuzz(func(t *testing.T, line string) {
		for _, check := range checksIn(line) {
			if check.kind == "" || check.blamed && !check.provenBy0 {
				t.Errorf("%+v", check)
			}
		}
	})
}
