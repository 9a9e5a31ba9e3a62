package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
	"hesper/node/workspace/gittest"
)

type reviewed struct {
	api.Diff
	Evidence api.Evidence
}

func reviewDiff(m *nodetest.Machine, id string) (d reviewed) {
	m.JSON(&d, "review", "diff", id)
	return d
}

// hunk returns the id of the hunk that has a text.
func (d reviewed) hunk(t *testing.T, text string) string {
	t.Helper()
	for _, f := range d.Files {
		for _, h := range f.Hunks {
			if strings.Contains(h.Text+h.Summary, text) {
				return h.ID
			}
		}
	}
	t.Fatalf("no hunk has %q: %+v", text, d.Files)
	return ""
}

func reviewList(m *nodetest.Machine) (items []api.Reviewable) {
	m.JSON(&items, "review", "ls")
	return items
}

// reviewFinish allows all that an agent asks for, until its turn is over.
func reviewFinish(m *nodetest.Machine, id string) nodetest.Agent {
	for {
		m.Ctl("wait", id, "--until", "settled", "--timeout", "2m")
		if a := m.Agent(id); a.State == "approval" {
			m.Ctl("approve", id)
		} else if a.State != "working" {
			return a
		}
	}
}

// reviewExpect runs a script in a folder, and compares what it prints.
func reviewExpect(t *testing.T, dir, script, want string) {
	t.Helper()
	if got := strings.Join(strings.Fields(gittest.Sh(t, dir, script)), " "); got != want {
		t.Errorf("%s\n got: %s\nwant: %s", script, got, want)
	}
}

// reviewShell prepares a project with the lines 1 to 40 committed in list, and
// starts a shell there, whose work the test then does.
func reviewShell(t *testing.T, m *nodetest.Machine, name, before string, flags ...string) nodetest.Agent {
	t.Helper()
	dir := m.Project(name)
	gittest.Sh(t, dir, "seq 40 >list; git add list; git commit -qm list\n"+before)
	a := m.NewAgent(append([]string{"true", "--kind", "shell", "--project", dir}, flags...)...)
	m.AwaitState(a.ID, "done")
	return a
}

// reviewChanged is a script that prints the lines of list that git finds changed.
func reviewChanged(revisions string) string {
	return "git diff -U0 " + revisions + " -- list | grep '^[-+][^-+]'"
}

func TestReviewOfARemoteAgent(t *testing.T) {
	t.Parallel()
	lab, laptop, mini := histPair(t)
	dir := mini.Project("app")
	mini.WriteFile("projects/app/test.sh", "#!/bin/sh\ngrep -q two list\n")
	gittest.Sh(t, dir, "seq 40 >list; git add .; git commit -qm list")
	lab.Model.Script("work", model.Step{Call: model.Write("new.txt", "a fresh file\n")},
		model.Step{Call: model.Shell("sed -i 's/^2$/two/; s/^20$/twenty/' list")}, model.Step{Call: model.Shell("./test.sh")})
	a := laptop.NewAgent("@work", "--machine", "mini", "--project", dir, "--branch", "fix", "--kind", "claude")
	a = reviewFinish(laptop, a.ID)
	// The CLI's transcript and the turn's checkpoint both follow the end of the turn.
	nodetest.Eventually(t, func() error {
		if d := reviewDiff(laptop, a.ID); len(d.Evidence.Checks) != 1 || d.Evidence.Checks[0].Outcome != "passed" || d.Evidence.Checks[0].Age != "current" {
			return fmt.Errorf("evidence: %+v", d.Evidence)
		}
		return nil
	})
	nodetest.Await(t, "the first turn's checkpoint", func() bool {
		var list []api.Checkpoint
		mini.JSON(&list, "checkpoints", "ls", a.ID)
		return list[0].Reason == "turn"
	})
	laptop.Ctl("send", a.ID, "@sh sed -i 's/^39$/last/' list")
	reviewFinish(laptop, a.ID)
	laptop.Refused(7, "has changed", "review", "accept", a.ID)
	if items := reviewList(laptop); len(items) != 1 || items[0].Machine != "mini" || items[0].DiffSize != (api.DiffSize{Files: 2, Added: 4, Removed: 3}) {
		t.Fatalf("%+v", items)
	}
	var d reviewed
	nodetest.Await(t, "the second turn's checkpoint", func() bool {
		d = reviewDiff(laptop, a.ID)
		return d.Evidence.Origins[d.hunk(t, "+last")].Text == "appeared with turn 2"
	})
	if d.Evidence.Origins[d.hunk(t, "+a fresh")].Text != "written in turn 1" || d.Evidence.Checks[0].Age != "stale" || d.Evidence.Prompts["1"] != "@work" {
		t.Errorf("evidence: %+v", d.Evidence)
	}
	t.Log(laptop.Ctl("review", "diff", a.ID))

	laptop.Ctl("review", "accept", a.ID, "--hunk", d.hunk(t, "+two"), "-m", "Spell out two")
	reviewExpect(t, a.Dir, "git log --format=%s main..fix; "+reviewChanged("main fix")+"; git status -s", "Spell out two -2 +two M list ?? new.txt")

	var done api.Decided
	laptop.JSON(&done, "review", "reject", a.ID, "--hunk", d.hunk(t, "+twenty"))
	reviewExpect(t, a.Dir, reviewChanged("HEAD"), "-39 +last")
	restored := strings.TrimSpace(laptop.Ctl("checkpoints", "restore", done.Checkpoint, "--machine", "mini"))
	reviewExpect(t, restored, "grep twenty list", "twenty")
	laptop.Ctl("review", "reject", a.ID, "--undo")
	reviewExpect(t, a.Dir, reviewChanged("HEAD"), "-20 +twenty -39 +last")

	laptop.Refused(3, "no line 99", "review", "send-back", a.ID, "--note", "list:99 beyond the end")
	laptop.Refused(3, "but 3 in all", "review", "send-back", a.ID, "--note", "main.go:9 in a file that has not changed")
	for _, path := range []string{"missing", ".", "../list", "*"} {
		laptop.Refused(3, "there is no file", "review", "send-back", a.ID, "--note", path+":1 nowhere")
	}
	laptop.Refused(2, "PATH:LINE", "review", "send-back", a.ID, "--note", "list without a line")
	laptop.Ctl("review", "send-back", a.ID, "--note", "list:20 Keep digits, here: 20")
	histHeard(t, lab, "list:20\n> twenty\nKeep digits, here: 20")
	laptop.Ctl("wait", a.ID, "--until", "done", "--timeout", "2m")

	mini.PowerOff()
	laptop.AwaitOffline(mini)
	if items := reviewList(laptop); len(items) != 1 || items[0].Added != 3 || items[0].Stale != "mini is offline" {
		t.Errorf("%+v", items)
	}
	laptop.Refused(4, "mini", "review", "accept", a.ID)
}

func TestReviewDecisions(t *testing.T) {
	t.Parallel()
	m := nodetest.New(t).Node("solo", "--allow-shell")

	// What was there before is neither shown, committed nor lost.
	a := reviewShell(t, m, "dirty", "sed -i 's/^10$/staged/' list; git add list; sed -i 's/^30$/mine/' list; echo mine >notes; chmod 600 list")
	if d := reviewDiff(m, a.ID); len(d.Files) != 0 || len(reviewList(m)) != 0 {
		t.Errorf("%+v", d)
	}
	m.Refused(3, "nothing to accept", "review", "accept", a.ID)
	gittest.Sh(t, a.Dir, "sed -i 's/^2$/two/; s/^20$/twenty/; s/^mine$/ours/' list")
	d := reviewDiff(m, a.ID)
	m.Refused(3, "no hunk", "review", "accept", a.ID, "--hunk", "0000000000")
	m.Refused(7, "overlap uncommitted work", "review", "accept", a.ID)
	m.Refused(2, "would run the notes", "review", "send-back", a.ID, "--note", "list:1 touch oops")
	m.Ctl("review", "accept", a.ID, "--hunk", d.hunk(t, "+two")[:5])
	m.Ctl("review", "reject", a.ID, "--hunk", d.hunk(t, "+ours"))
	reviewExpect(t, a.Dir, reviewChanged("HEAD^ HEAD")+"; echo /; "+reviewChanged("--cached")+"; echo /; "+reviewChanged("")+"; cat notes; find list -perm 600",
		"-2 +two / -10 +staged / -20 +twenty -30 +mine mine list")
	m.Ctl("review", "reject", a.ID, "--undo")
	m.Refused(3, "no rejection", "review", "reject", a.ID, "--undo")
	m.Ctl("review", "accept", a.ID, "--with-earlier")
	reviewExpect(t, a.Dir, reviewChanged("HEAD^ HEAD")+"; git status -s", "-20 +twenty -30 +ours M list ?? notes")

	// The agent's own commits are reviewed too, and no rejected line is merged.
	a = reviewShell(t, m, "commits", "", "--branch", "work")
	main := m.Path("projects/commits")
	gittest.Sh(t, a.Dir, `sed -i 's/^2$/draft/; s/^20$/bad/' list; git mv README.md READ.md; git commit -qam wip
		sed -i 's/^draft$/two/' list; printf '\0\1' >blob; git rm -q main.go`)
	gittest.Sh(t, main, "echo meanwhile >other; git add other; git commit -qm other; echo unsaved >>other")
	d = reviewDiff(m, a.ID)
	m.Refused(7, "not accepted", "review", "merge", a.ID)
	m.Ctl("review", "accept", a.ID, "--hunk", d.hunk(t, "+two"))
	reviewExpect(t, a.Dir, reviewChanged("HEAD^ HEAD"), "-draft +two")
	m.KillDaemon()
	m.StartDaemon()
	m.Ctl("review", "reject", a.ID, "--hunk", d.hunk(t, "+bad"), "--hunk", "main.go")
	m.Refused(7, "not accepted", "review", "merge", a.ID)
	var done api.Decided
	if m.JSON(&done, "review", "accept", a.ID); done.MergeInto != "main" || done.Left.Files != 0 || done.Hunks != 2 {
		t.Errorf("%+v", done)
	}
	reviewExpect(t, a.Dir, "git status -s", "")
	m.Ctl("review", "merge", a.ID)
	reviewExpect(t, main, "LC_ALL=C ls; "+reviewChanged("HEAD^ HEAD")+"; git status -s", "READ.md blob list main.go other -2 +two M other")
	gittest.Sh(t, main, "sed -i 's/^5$/left/' list; git commit -qm left list")
	gittest.Sh(t, a.Dir, "sed -i 's/^5$/right/' list")
	m.Ctl("review", "accept", a.ID, "--if-version", reviewDiff(m, a.ID).Version)
	m.Refused(7, "conflicts with main in list", "review", "merge", a.ID)
	reviewExpect(t, main, "git status -s", "M other")
	m.Ctl("rm", "--force", a.ID)
	nodetest.Await(t, "the review's refs to go", func() bool { return !strings.Contains(m.Git(main, "for-each-ref"), "/accepted") })

	// A checkout with CRLF keeps it, and a file that is only ignored now is not written over.
	a = reviewShell(t, m, "crlf", "git config core.autocrlf true; rm list; git checkout -q list; echo old >local")
	gittest.Sh(t, a.Dir, "sed -i 's/^20/twenty/; s/^39/last/' list; echo local >.gitignore; echo new >local")
	d = reviewDiff(m, a.ID)
	m.Refused(7, "nothing was rejected", "review", "reject", a.ID, "--hunk", "local", "--hunk", "list")
	m.Ctl("review", "reject", a.ID, "--hunk", d.hunk(t, "-20\n+twenty\n"))
	reviewExpect(t, a.Dir, `grep -c "$(printf '\r')" list; cat local; `+reviewChanged("HEAD"), "40 new -39 +last")

	// A diff of several messages arrives whole.
	a = reviewShell(t, m, "large", "")
	gittest.Sh(t, a.Dir, `for i in 1 2 3 4 5 6; do yes "$i$(seq -s x 300)" | head -800 >part$i; done`)
	if d = reviewDiff(m, a.ID); len(d.Files) != 6 || slices.ContainsFunc(d.Files, func(f api.DiffFile) bool { return len(f.Hunks[0].Text) < 800_000 }) {
		t.Errorf("%d files of %+v", len(d.Files), d.Size)
	}
	if err := os.RemoveAll(a.Dir); err != nil {
		t.Fatal(err)
	}
	m.Refused(3, "is gone", "review", "diff", a.ID)
}

func TestReviewFollowsAMove(t *testing.T) {
	t.Parallel()
	_, laptop, mini := histPair(t)
	dir := laptop.Project("app")
	gittest.Sh(t, dir, "seq 40 >list; git add .; git commit -qm list; echo mine >notes")
	a := laptop.NewAgent("@sh sed -i 's/^2$/two/; s/^20$/twenty/' list", "--project", dir, "--kind", "claude")
	reviewFinish(laptop, a.ID)
	laptop.Ctl("review", "accept", a.ID, "--hunk", reviewDiff(laptop, a.ID).hunk(t, "+two"))
	mini.Trust(mini.Path("projects/app"))
	laptop.Ctl("move", a.ID, "--to", "mini")
	if d := reviewDiff(laptop, a.ID); d.Size != (api.DiffSize{Files: 1, Added: 1, Removed: 1}) || len(d.Notes) > 0 {
		t.Errorf("%+v", d)
	}
}
