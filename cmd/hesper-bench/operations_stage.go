package main

import (
	"bufio"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"hesper/node/nodetest"
)

// stage is two paired machines, of which home holds everything that is timed.
type stage struct {
	*bench
	scale       int
	home, other *nodetest.Machine
	ways        []way
	members     map[string]*mcpClient
	corpus      *corpus
	// files are those of the repository, and lines their comments.
	files, lines []string
	vars         map[string]string
	deleted      int
}

// A member of the team says that it is idle, ignores what it is told, and calls tools for the benchmark.
const memberProgram = `#!/bin/sh
[ -n "$HESPER_AGENT_ID" ] || exit 0
printf '\033]7501;state=idle\033\\'
cat </dev/tty >/dev/null &
exec hesperctl mcp <"$HOME/$HESPER_AGENT_ID.in" >"$HOME/$HESPER_AGENT_ID.out"
`

func (b *bench) newStage(scale int) *stage {
	lab := nodetest.New(b)
	s := &stage{bench: b, scale: scale, home: lab.Machine("home"), other: lab.Machine("other"), corpus: newCorpus(), members: map[string]*mcpClient{}}
	repo := s.home.Project("repo")
	s.copySource(repo, 400*scale)
	s.vars = map[string]string{"dir": repo, "spare": s.home.Project("spare"), "file": filepath.Join(repo, s.files[0]), "ask": "@esc touch " + s.home.Path("made")}
	s.commit()
	s.home.Git(repo, "gc", "--quiet")
	s.other.Git(s.other.Home, "clone", "--quiet", repo, "projects/repo")
	s.other.Trust(s.other.Path("projects/repo"))
	b.check(s.corpus.fill(s.home.Home, 300*scale, 100_000))
	s.home.WriteFile("member", memberProgram)
	s.home.WriteFile(".config/hesper/profiles.json", fmt.Sprintf(`{"codex": {"kind": "codex", "argv": [%q]}}`, s.home.Path("member")))
	for _, m := range []*nodetest.Machine{s.home, s.other} {
		m.InstallAgents()
		m.StartDaemon("--allow-shell")
	}
	lab.Pair(s.home, s.other)
	s.ways = b.ways(s.home, s.other)
	s.populate()
	return s
}

var comment = regexp.MustCompile(`(?m)^\s*// ([A-Za-z][\w ,.()-]{40,})$`)

// copySource fills a folder with a random choice of Go's own source files.
func (s *stage) copySource(dir string, count int) {
	root, err := exec.Command(nodetest.Tool(s, "go"), "env", "GOROOT").Output()
	s.check(err)
	source := os.DirFS(filepath.Join(strings.TrimSpace(string(root)), "src"))
	s.check(fs.WalkDir(source, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.HasSuffix(path, ".go") {
			s.files = append(s.files, path)
		}
		return err
	}))
	rand.Shuffle(len(s.files), func(i, j int) { s.files[i], s.files[j] = s.files[j], s.files[i] })
	s.files = s.files[:count]
	for _, path := range s.files {
		text, err := fs.ReadFile(source, path)
		s.check(err)
		s.check(os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		s.check(os.WriteFile(filepath.Join(dir, path), text, 0o644))
		for _, match := range comment.FindAllSubmatch(text, 20) {
			s.lines = append(s.lines, string(match[1]))
		}
	}
}

func (s *stage) populate() {
	repeat := func(usually int, steps ...step) {
		for range usually * s.scale {
			for _, st := range steps {
				s.take(st.aside(), s.ways[0])
			}
		}
	}
	s.home.Ctl("projects", "add", s.vars["dir"])
	for i := range 10 * s.scale {
		s.home.Ctl("projects", "add", s.home.Project(fmt.Sprint("project", i)))
	}
	repeat(20, call("agents.new", "", `"kind":"shell","project":"repo","task":"cat $source"`).keep("shell=id"))
	repeat(10, call("drafts.save", "", `"new":{"task":"$text"}`))
	for _, m := range gjson.Get(s.home.Ctl("team", "up", "--kind", "codex", "--project", "repo", "--json"), "members").Array() {
		id := m.Get("agent").Str
		s.members[m.Get("name").Str] = &mcpClient{b: s.bench, in: s.fifo(s.home, id+".in"), out: bufio.NewReader(s.fifo(s.home, id+".out"))}
	}
	s.wakeTeam()
	repeat(500, call("team.post", "", `"kind":"status","text":"$text"`))
	repeat(20, newTicket, spec, call("tickets.drop", "", ticket+`,"text":"$line"`))
	for _, m := range []*nodetest.Machine{s.home, s.other} {
		for page := ""; gjson.Get(page, "conversations").Int() < int64(300*s.scale) || gjson.Get(page, "pending").Int() > 0; time.Sleep(time.Second) {
			page = m.Ctl("history", "stats", "--json")
		}
	}
}

func (s *stage) wakeTeam() {
	for _, id := range gjson.Get(s.home.Ctl("team", "ls", "--json"), `0.members.#(state=="asleep")#.agent`).Array() {
		s.home.Ctl("resume", id.Str)
	}
}

// take makes a step, and says how long it took through which interface, if it counts.
func (s *stage) take(st step, w way) (took time.Duration, via string) {
	if st.act != nil {
		st.act(s)
		return 0, ""
	}
	switch {
	case st.member != "":
		w.name, w.call = "MCP", s.members[st.member].callTool
	case st.local && !w.offers(st):
		w.name, w.call = "", through(s.ways[0].socket)
	case !w.offers(st):
		w.name, w.call = "", through(w.socket)
	}
	words, params := strings.Fields(st.command), os.Expand(st.params, s.value)
	for i := range words {
		words[i] = os.Expand(words[i], s.value)
	}
	start := time.Now()
	result, err := w.call(st, words, params)
	if took = time.Since(start); err != nil {
		s.Fatalf("%s, %s: %v", st.name, w.name, err)
	}
	for pair := range strings.FieldsSeq(st.keeps) {
		name, path, _ := strings.Cut(pair, "=")
		if s.vars[name] = gjson.Get(result, path).Str; s.vars[name] == "" {
			s.Fatalf("%s, %s: no %s in %.500s", st.name, w.name, path, result)
		}
	}
	return took, w.name
}

func pick[T any](from []T) T { return from[rand.IntN(len(from))] }

// value is a variable, of which some are drawn anew at each use.
func (s *stage) value(name string) string {
	switch name {
	case "word":
		return s.corpus.vocabulary[rand.IntN(2000)]
	case "line":
		return pick(s.lines)
	case "text":
		return strings.Join(s.lines[rand.IntN(len(s.lines)-10):][:1+rand.IntN(10)], " ")
	case "source":
		return pick(s.files)
	case "past":
		return sessionID(100 + rand.IntN(200*s.scale))
	case "doomed":
		s.deleted++
		return sessionID(s.deleted)
	}
	return s.vars[name]
}

// edit changes a few lines in each of some files of $dir.
func (s *stage) edit() {
	for _, i := range rand.Perm(len(s.files))[:20*s.scale] {
		path := filepath.Join(s.vars["dir"], s.files[i])
		lines := strings.SplitAfter(s.home.ReadFile(path), "\n")
		for range 1 + rand.IntN(5) {
			at := rand.IntN(len(lines))
			lines = slices.Replace(lines, at, at+1, "// "+pick(s.lines)+"\n", strings.Replace(lines[at], "e", "a", 1))
		}
		s.check(os.WriteFile(path, []byte(strings.Join(lines, "")), 0o644))
	}
	time.Sleep(50 * time.Millisecond) // the time of a brand new file is not trusted
}

func (s *stage) commit() {
	s.home.Git(s.vars["dir"], "add", ".")
	s.home.Git(s.vars["dir"], "-c", "gc.auto=0", "commit", "--quiet", "--message", pick(s.lines))
}
