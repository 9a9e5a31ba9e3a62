package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/creack/pty"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/claude"
	"hesper/node/nodetest"
	"hesper/node/workspace/gittest"
)

var _ = register("move", `
	An idle Claude Code agent has 50 changed files in its worktree, and the other machine has a clone. The pause runs from
	stopping the agent until Claude reports itself idle on the other machine. By hand that is: stop it, commit, push over ssh, copy the
	transcript and add a worktree in one more ssh command, and resume. The two alternate.
	The second move takes the agent back after 50 more changes and one more turn. Its size is all that the machine sent
	meanwhile, counted at the network interface; the difference is the patch and the transcript's new lines, through gzip.`,
	func(b *bench) {
		for _, files := range b.treeSizes() {
			m := newMoveBench(b, files)
			var ours, theirs []time.Duration
			var sent, allowed []float64
			for range b.count(5, 1) {
				var there api.Moved
				m.laptop.JSON(&there, "move", m.start().ID, "--to", "mini")
				ours, theirs = append(ours, time.Duration(there.PausedMS)*time.Millisecond), append(theirs, m.byHand(m.start()))
				size, difference := m.moveBack(there)
				sent, allowed = append(sent, size/1024), append(allowed, 2*difference/1024+64)
			}
			b.report(row{
				what: fmt.Sprintf("Pause of a move, %d files, p50", files), unit: "ms", ours: millis(median(ours)),
				peer: "by hand", theirs: millis(median(theirs)), target: atMostTimes(0.5),
			})
			b.report(row{
				what: fmt.Sprintf("Sent by a second move, %d files, p50", files), unit: "KB", ours: median(sent),
				peer: "twice the difference + 64", theirs: median(allowed), target: atMostTimes(1),
			})
		}
	})

type moveBench struct {
	*bench
	laptop, mini *nodetest.Machine
	tree         sourceTree
	ssh          string
}

const moveProject = "projects/app"

func newMoveBench(b *bench, files int) moveBench {
	lab := nodetest.New(b)
	m := moveBench{bench: b, laptop: lab.Node("laptop"), mini: lab.Node("mini")}
	lab.Pair(m.laptop, m.mini)
	for _, machine := range []*nodetest.Machine{m.laptop, m.mini} {
		machine.InstallAgents()
		machine.Trust(machine.Path(moveProject))
	}
	m.tree = b.sourceTree(m.laptop.Path(moveProject), files)
	m.mini.Git(m.mini.Home, "clone", "-q", "-c", "gc.auto=0", m.laptop.Path(moveProject), moveProject)
	m.ssh = strings.Join(m.mini.ServeSSH(m.laptop), " ")
	return m
}

// start returns an agent that has finished a turn in a worktree with changes.
func (m moveBench) start() nodetest.Agent {
	agent := m.laptop.NewAgent("@say hello", "--project", m.laptop.Path(moveProject), "--worktree", "--kind", "claude")
	agent = m.laptop.AwaitState(agent.ID, "done")
	m.tree.change(agent.Dir)
	m.settleIndex(agent.Dir)
	return agent
}

func transcriptOf(machine *nodetest.Machine, dir, session string) string {
	return filepath.Join(claude.ProjectDir(driver.Place{Env: machine.Env(), Dir: dir}), session+".jsonl")
}

func (m moveBench) byHand(agent nodetest.Agent) time.Duration {
	dir := m.mini.Path("by-hand/" + agent.Branch)
	transcript := transcriptOf(m.mini, dir, agent.Session)
	start := time.Now()
	m.laptop.Ctl("stop", agent.ID)
	m.laptop.Run("sh", "-ec", fmt.Sprintf(`cd %[1]s; git add -A; git commit -qm wip
		GIT_SSH_COMMAND='%[2]s' git push -q box:%[3]s HEAD
		%[2]s box 'mkdir -p %[4]s; cat >%[5]s; git -C %[3]s worktree add -q %[6]s %[7]s' <%[8]s`,
		agent.Dir, m.ssh, m.mini.Path(moveProject), filepath.Dir(transcript), transcript, dir, agent.Branch, transcriptOf(m.laptop, agent.Dir, agent.Session)))
	resume := m.mini.Command("claude", "--resume", agent.Session)
	resume.Dir = dir
	var terminal *os.File
	m.check(m.mini.Do(func() (err error) {
		terminal, err = pty.StartWithSize(resume, &pty.Winsize{Cols: 120, Rows: 40})
		return err
	}))
	defer terminal.Close()
	giveUp := time.AfterFunc(nodetest.Patience, func() { _ = resume.Process.Kill() })
	defer giveUp.Stop()
	await := func(text string) {
		for seen, chunk := []byte{}, make([]byte, 4096); !bytes.Contains(seen, []byte(text)); {
			n, err := terminal.Read(chunk)
			m.check(err)
			seen = append(seen, chunk[:n]...)
		}
	}
	// Claude reports its state to a terminal that answers its query.
	await("\x1b]7501;?")
	_, err := terminal.WriteString("\x1b]7501;?\x1b\\\x1b[?62c")
	m.check(err)
	await("state=idle")
	took := time.Since(start)
	m.check(resume.Process.Kill())
	_ = resume.Wait() // it was killed
	return took
}

// moveBack returns the bytes that the mini sent to undo a move, and the size of the difference.
func (m moveBench) moveBack(there api.Moved) (sent, difference float64) {
	id, transcript := string(there.ID), transcriptOf(m.mini, there.Dir, there.Session)
	before := len(m.mini.ReadFile(transcript))
	tracked := gittest.Sh(m, there.Dir, "git stash create")
	m.tree.change(there.Dir)
	m.mini.Ctl("send", id, "@say again")
	m.mini.AwaitAgent(id, "answers", func(a nodetest.Agent) bool { return a.Summary == "again" })
	m.settleIndex(there.Dir)
	sent = -m.transmitted()
	m.mini.Ctl("move", id, "--undo")
	sent += m.transmitted()
	m.laptop.Ctl("stop", id)
	difference, err := strconv.ParseFloat(gittest.Sh(m, there.Dir, fmt.Sprintf("(git diff -U0 %s; tail -c +%d %s) | gzip | wc -c", tracked, before+1, transcript)), 64)
	m.check(err)
	return sent, difference
}

// transmitted counts the bytes that have left the mini's network interfaces.
func (m moveBench) transmitted() (total float64) {
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/dev", m.mini.Daemon().PID()))
	m.check(err)
	for line := range strings.Lines(string(table)) {
		if name, counters, ok := strings.Cut(line, ":"); ok && strings.TrimSpace(name) != "lo" {
			sent, err := strconv.ParseFloat(strings.Fields(counters)[8], 64)
			m.check(err)
			total += sent
		}
	}
	return total
}
