package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hesper/node/api"
	"hesper/node/nodetest"
)

// histFile is a Claude Code conversation that Hesper did not start.
type histFile struct {
	t            *testing.T
	m            *nodetest.Machine
	session, dir string
	turns        int
}

func histWrite(t *testing.T, m *nodetest.Machine, session, dir string, prompts ...string) *histFile {
	f := &histFile{t: t, m: m, session: session, dir: dir}
	m.WriteFile(f.path(), f.lines(prompts...))
	return f
}

func (f *histFile) path() string {
	return f.m.Path(".claude/projects/" + strings.ReplaceAll(f.dir, "/", "-") + "/" + f.session + ".jsonl")
}

// lines gives each prompt an answer of 10 output tokens.
func (f *histFile) lines(prompts ...string) (lines string) {
	for _, prompt := range prompts {
		f.turns++
		quoted, _ := json.Marshal(prompt)
		now := time.Now().UTC().Format(time.RFC3339Nano)
		lines += fmt.Sprintf(`{"parentUuid":null,"type":"user","timestamp":%q,"cwd":%q,"gitBranch":"main","message":{"content":%s}}`+"\n", now, f.dir, quoted)
		lines += fmt.Sprintf(`{"type":"assistant","timestamp":%q,"message":{"id":"%s-%d","content":[{"type":"text","text":"Done."}],"usage":{"output_tokens":10}}}`+"\n", now, f.session, f.turns)
	}
	return lines
}

func (f *histFile) append(text string) {
	file, err := os.OpenFile(f.path(), os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		_, err = file.WriteString(text)
	}
	if err != nil || file.Close() != nil {
		f.t.Fatal(err)
	}
}

// histAwait waits until a search finds n conversations that all pass the checks, and returns the first.
func histAwait(t *testing.T, m *nodetest.Machine, n int, query string, checks ...func(api.Conversation) bool) (first api.Conversation) {
	t.Helper()
	nodetest.Eventually(t, func() error {
		var page api.HistoryPage
		if err := m.TryJSON(&page, "history", "search", "--", query); err != nil {
			return err
		}
		good := len(page.Items) == n && page.Pending == 0
		for _, item := range page.Items {
			for _, check := range checks {
				good = good && check(item)
			}
			first = page.Items[0]
		}
		if !good {
			return fmt.Errorf("%s finds for %q: %+v", m.Name, query, page)
		}
		return nil
	})
	return first
}

func histMirrored(c api.Conversation) bool { return c.Mirrored }

// histAwaitGone waits until no file of a machine's History holds a word.
func histAwaitGone(t *testing.T, m *nodetest.Machine, word string) {
	t.Helper()
	nodetest.Eventually(t, func() error {
		return filepath.WalkDir(filepath.Join(m.StateDir, "history"), func(path string, _ os.DirEntry, _ error) error {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), word) {
				return fmt.Errorf("%s holds %q", path, word)
			}
			return nil
		})
	})
}

func histStats(m *nodetest.Machine, flags ...string) (totals api.HistoryTotals) {
	m.JSON(&totals, append([]string{"history", "stats"}, flags...)...)
	return totals
}

func TestHistoryFollowsFilesThroughDamage(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo")
	histAwait(t, m, 0, "")
	f := histWrite(t, m, "first", m.Project("app"), "Fix the \x1b[2J login", "then the café")
	c := histAwait(t, m, 1, "cafe")
	if c.Project != "app" || c.Branch != "main" || c.Turns != 2 || c.Kind != api.Claude || c.Snippet != "then the café" {
		t.Errorf("%+v", c)
	}
	if out := m.Ctl("history", "search", "login") + m.Ctl("history", "show", "first") + m.Ctl("history", "brief", c.ID[:5]); strings.Contains(out, "\x1b") || strings.Count(out, "then the café") != 2 {
		t.Errorf("printed %q", out)
	}

	f.append("not json\n{\"type\":\"novel\"}\n" + strings.Replace(f.lines("bad BYTE here"), "BYTE", "\xff", 1) + `{"type":"user","mess`)
	histAwait(t, m, 1, "bad here")
	if got := histStats(m); got.Unreadable != (api.Unreadable{Malformed: 2, Unknown: 1, InvalidUTF8: 1}) || got.Tokens.Output != 30 {
		t.Errorf("%+v", got)
	}
	m.WriteFile(f.path(), f.lines("written anew"))
	histAwait(t, m, 1, "anew")
	histAwait(t, m, 0, "cafe")

	gone := histWrite(t, m, "second", "/gone/elsewhere", "cleared out by its CLI")
	histAwait(t, m, 2, "")
	if err := os.RemoveAll(filepath.Dir(gone.path())); err != nil {
		t.Fatal(err)
	}
	histAwait(t, m, 1, "cleared", func(c api.Conversation) bool { return c.Missing })
	m.Refused(3, "no longer has the CLI's file", "history", "resume", "second")
	if got := histStats(m, "--project", f.dir, "--since", "1d"); got.Unreadable != (api.Unreadable{Rewritten: 1, Removed: 1}) || got.Tokens.Output != 10 {
		t.Errorf("%+v", got)
	}

	m.Ctl("history", "archive", "first")
	m.StopDaemon()
	m.WriteFile(filepath.Join(m.StateDir, "history/index.db"), strings.Repeat("damage", 5000))
	m.StartDaemon()
	histAwait(t, m, 1, "", func(c api.Conversation) bool { return c.Session == "second" })
	m.Ctl("history", "archive", "--undo", "first")
	histAwait(t, m, 1, "anew", func(c api.Conversation) bool { return !c.Missing })

	m.Refused(3, `no conversation "nothing"`, "history", "show", "nothing")
	m.Refused(2, "is not a time", "history", "search", "--since", "soon")
	m.Refused(2, "not one of", "history", "search", "--kind", "cloud")
	m.Refused(3, "elsewhere", "history", "search", "--machine", "elsewhere")
	m.Refused(3, "no recording", "history", "replay", "first", "--terminal")
	m.Refused(3, "no checkpoint", "history", "restore", "first")
	m.Refused(2, "which CLI", "history", "continue-as", "first")
	m.Refused(2, "is a shell", "history", "continue-as", "first", "--profile", "shell")
}

func TestHistoryDeletionReachesAMachineThatWasOff(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	lab.Pair(laptop, mini)
	long := make([]string, 400)
	for i := range long {
		long[i] = fmt.Sprint("step ", i, strings.Repeat(" filler", 40))
	}
	secret := histWrite(t, mini, "secret", "/src/app", long...)
	histWrite(t, mini, "secret/subagents/agent-1", "/src/app", "helps with zqxhunter")
	filed := histWrite(t, mini, "filed", "/src/app", "with its file")
	histWrite(t, mini, "kept", "/src/app", "a kept one")
	histAwait(t, laptop, 1, "step 200 filler")
	secret.append(secret.lines("the password is zqxhunter"))
	histAwait(t, laptop, 1, "password", histMirrored)
	histAwait(t, laptop, 2, "zqxhunter")
	if a, b := histStats(laptop), histStats(mini); a.Tokens != b.Tokens || a.Tokens.Output != 4040 {
		t.Errorf("%+v and %+v", a, b)
	}

	mini.StopDaemon()
	laptop.Ctl("history", "delete", "secret")
	laptop.Ctl("history", "delete", "filed", "--file")
	histAwait(t, laptop, 1, "")
	mini.StartDaemon()
	for _, m := range []*nodetest.Machine{mini, laptop} {
		histAwait(t, m, 1, "")
		histAwaitGone(t, m, "xhunter")
	}
	nodetest.Await(t, "the file to go", func() bool { _, err := os.Stat(filed.path()); return os.IsNotExist(err) })

	mini.StopDaemon()
	secret.append(secret.lines("zqxhunter again"))
	if err := os.RemoveAll(filepath.Join(mini.StateDir, "history")); err != nil {
		t.Fatal(err)
	}
	mini.StartDaemon()
	histAwait(t, mini, 1, "kept", func(c api.Conversation) bool { return !c.Missing })
	histAwait(t, mini, 0, "zqxhunter")
}

func TestHistoryKeepsToExclusionsAndRights(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini, guest := lab.Node("laptop"), lab.Node("mini"), lab.Node("guest")
	lab.Pair(laptop, mini)
	client := mini.Project("client")
	mini.Git(client, "worktree", "add", "-q", mini.Path("elsewhere"))
	histWrite(t, mini, "open", mini.Project("app"), "open title", "zqxopen text")
	diary := histWrite(t, mini, "diary", mini.Project("diary"), "zqxdiary")
	diary.append((&histFile{dir: "/tmp"}).lines("it stays private in another folder"))
	histWrite(t, mini, "work", mini.Path("elsewhere"), "zqxclient")
	histAwait(t, laptop, 3, "", histMirrored)

	mini.WriteFile(".config/hesper/settings.json", `{"historyExclude": ["~/projects/client"], "historyPrivate": ["diary"]}`)
	histAwait(t, laptop, 1, "")
	histAwait(t, mini, 2, "")
	histAwait(t, mini, 1, "zqxdiary", func(c api.Conversation) bool { return c.Private })
	histAwaitGone(t, mini, "xclient")
	histAwaitGone(t, laptop, "xclient")
	histAwaitGone(t, laptop, "xdiary")

	lab.Pair(mini, guest, "--no-history")
	mini.Ctl("machines", "disallow", "laptop")
	histAwaitGone(t, laptop, "xopen")
	mini.WriteFile(".config/hesper/settings.json", `{}`)
	histAwait(t, laptop, 3, "", func(c api.Conversation) bool { return !c.HasText })
	laptop.Refused(5, "does not share the text", "history", "show", "open")
	laptop.Refused(5, "does not control mini", "history", "delete", "open")
	laptop.Refused(5, "mini", "history", "fork", "open", "--machine", "laptop")
	mini.Ctl("machines", "allow", "laptop")
	histAwait(t, laptop, 1, "zqxopen")
	histAwait(t, guest, 0, "")

	histAwait(t, laptop, 3, "", histMirrored)
	laptop.Ctl("machines", "revoke", "mini")
	laptop.Ctl("history", "delete", "diary")
	histAwait(t, laptop, 2, "", histMirrored, func(c api.Conversation) bool { return c.HasText && c.Machine == "mini" })
	laptop.WriteFile(".config/hesper/settings.json", `{"historyMirrorDays": 0}`)
	nodetest.Await(t, "the mirrors to go", func() bool {
		left, _ := filepath.Glob(filepath.Join(laptop.StateDir, "history/mirrors/*/*"))
		return len(left) == 0
	})
}

func TestHistoryReplaysATerminalThatWasRecorded(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop"), lab.Node("mini")
	lab.Pair(laptop, mini)
	for _, flags := range [][]string{{"--name", "unrecorded"}, {"--name", "recorded", "--record"}} {
		a := mini.NewAgent(append([]string{`clear; echo "日本語 $((6*7))"`, "--kind", "shell", "--scratch"}, flags...)...)
		mini.AwaitScreen(a.ID, "日本語 42")
		mini.Ctl("rm", a.ID, "--force")
	}
	c := histAwait(t, laptop, 1, "", func(c api.Conversation) bool { return c.Title == "recorded" })
	if cast := laptop.Ctl("history", "replay", c.ID, "--cast", "-"); !strings.HasPrefix(cast, `{"version":2,"width":120,"height":40,`) || !strings.Contains(cast, "日本語 42") {
		t.Errorf("the asciicast is %q", cast)
	}
	if start := laptop.Ctl("history", "replay", c.ID, "--at", "0s"); strings.Contains(start, "42") {
		t.Errorf("the start is %q", start)
	}
	player := laptop.Terminal(130, 45, laptop.Home, "hesperctl", "history", "replay", c.ID, "--terminal")
	player.Await("ended")
	player.Await("日本語 42")
	player.Press("Space", "Left")
	if screen := player.Await("paused"); strings.Contains(screen, "日本語 42") {
		t.Errorf("after seeking back:\n%s", screen)
	}
}

func TestHistoryFollowsAStoppedAgentThatMoves(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := fixtureMachine(lab, "laptop"), fixtureMachine(lab, "mini")
	laptop.StartDaemon()
	mini.StartDaemon()
	lab.Pair(laptop, mini)
	a := laptop.AwaitState(laptop.NewAgent("echo osprey", "--kind", "claude", "--scratch").ID, "done")
	laptop.Ctl("stop", a.ID)
	for _, to := range []string{"mini", "laptop"} {
		laptop.Ctl("move", a.ID, "--to", to)
		for _, m := range []*nodetest.Machine{laptop, mini} {
			histAwait(t, m, 1, "osprey", func(c api.Conversation) bool { return c.Machine == to })
		}
	}
}
