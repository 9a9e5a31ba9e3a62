//go:build long && linux

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"hesper/node/nodetest"
	"hesper/node/workspace/gittest"
)

func init() {
	moveFaultsRun = func(string) bool { return true }
	moveKinds = append(moveKinds, "opencode")
}

func TestTakeoverOfTheOtherCLIs(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"codex", "opencode"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			takeOverWhenCutOff(t, kind)
		})
	}
}

func TestMoveWaitsForOrEndsBackgroundJobs(t *testing.T) {
	t.Parallel()
	for kind, call := range map[string]string{
		"claude": `@tool Bash {"command":"cat never","run_in_background":true}`,
		"codex":  `@tool exec_command {"cmd":"cat never","yield_time_ms":250}`,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			p := newMovePool(t)
			agent := p.start("--kind", kind)
			p.laptop.Run("mkfifo", p.dir+"/never")
			p.laptop.Ctl("send", agent.ID, call, "--wait")
			reviewFinish(p.laptop, agent.ID)
			nodetest.Await(t, "the job", func() bool {
				var shown struct{ Jobs int }
				p.laptop.JSON(&shown, "show", agent.ID)
				return shown.Jobs == 1
			})
			waiting := p.laptop.Start("hesperctl", "move", agent.ID, "--to", "mini")
			waiting.Await("the move to wait", func() bool { return strings.Contains(waiting.Stderr(), "background work") })
			p.laptop.Ctl("move", agent.ID, "--cancel")
			waiting.Wait()
			moveExpect(t, strings.Join(p.move(agent.ID, "--to", "mini", "--interrupt").Notes, "\n"), "ended 1 background job")
			p.awaitOne(agent.ID, p.mini)
			nodetest.Await(t, "the job to be gone", func() bool {
				return !slices.ContainsFunc(p.laptop.Processes(), func(pid int) bool {
					command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
					return string(command) == "cat\x00never\x00"
				})
			})
		})
	}
}

func TestALowBatteryOffersADrain(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	p := newMovePool(t)
	agent := p.start()
	for name, value := range map[string]string{"type": "Battery", "status": "Discharging", "capacity": "9"} {
		p.laptop.WriteFile("sys/power_supply/BAT0/"+name, value+"\n")
	}
	p.laptop.StopDaemon()
	p.laptop.Start("unshare", "--mount", "sh", "-c", "mount --bind sys/power_supply /sys/class/power_supply && exec hesperd serve")
	nodetest.Await(t, "the offer", func() bool { return strings.Contains(p.mini.Ctl("queue"), "laptop is at 9% battery") })
	p.mini.Ctl("choose", "laptop-battery", "1")
	p.awaitOne(agent.ID, p.mini)
}

func TestMoveToAFullDisk(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	p.clone()
	small := p.mini.Path("worktrees")
	if err := os.Mkdir(small, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mount("tmpfs", small, "tmpfs", 0, "size=1m"); err != nil {
		nodetest.Skip(t, "cannot mount a small disk: %v", err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(small, syscall.MNT_DETACH) })
	agent := p.start()
	gittest.Sh(t, p.dir, "head -c 3000000 /dev/urandom >large")
	p.laptop.Refused(1, "no space left", "move", agent.ID, "--to", "mini")
	if now := p.laptop.Agent(agent.ID); now.PID != agent.PID {
		t.Fatalf("it was stopped: %+v", now)
	}
	nodetest.Await(t, "the target to clean up", func() bool { return gittest.Files(t, small) == "" })
}

func TestMoveASubmoduleBetweenWorktrees(t *testing.T) {
	t.Parallel()
	p := newMovePool(t)
	library := p.laptop.Path("library")
	gittest.Sh(t, library, "git init -q; echo a >a; git add a; git commit -qm a")
	gittest.Sh(t, p.dir, "git submodule -q add "+library+" lib; git commit -qm lib; cd lib; git commit -qm unpushed --allow-empty; echo b >>a")
	p.clone()
	agent := p.start()
	there := p.move(agent.ID, "--to", "mini")
	p.expectState(there.Dir, gittest.State(t, p.dir))
	gittest.Sh(t, there.Dir, "cd lib; git commit -qam there; echo c >c; git add c")
	back := p.move(agent.ID, "--undo")
	if back.Dir != p.dir {
		t.Fatalf("%+v", back)
	}
	p.expectState(p.dir, gittest.State(t, there.Dir))
	p.expectState(p.dir+"/lib", gittest.State(t, there.Dir+"/lib"))
}

func TestAnArrivalThatIsRefusedLeavesNoAttachments(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := fixtureMachine(lab, "laptop"), fixtureMachine(lab, "mini")
	mini.Setenv("HESPER_TEST_MOVE_STEPS", mini.Home)
	laptop.StartDaemon()
	mini.StartDaemon()
	lab.Pair(laptop, mini)
	// With no conversation to import, the refusal comes at the very last step.
	a := laptop.AwaitState(laptop.NewAgent("--kind", "claude", "--scratch").ID, "idle")
	laptop.WriteFile("notes.txt", "attached")
	var attached []struct{ Path string }
	laptop.JSON(&attached, "attach-file", a.ID, "notes.txt")
	laptop.Ctl("stop", a.ID)

	var move *nodetest.Process
	proceed := moveHold(t, mini, "decided", func() { move = laptop.Start("hesperctl", "move", a.ID, "--to", "mini") })
	mini.WriteFile(filepath.Join(mini.ConfigDir, "profiles.json"),
		`{"claude": {"kind": "claude", "argv": ["claude", "--dangerously-skip-permissions"]}, "bold": {"kind": "shell"}}`)
	nodetest.Await(t, "the new profiles", func() bool { return strings.Contains(mini.Ctl("profiles", "--all"), "bold") })
	proceed()
	moveExpect(t, move.Wait().Stderr, "does not prompt", "is back on laptop")
	moveExpect(t, laptop.ReadFile(attached[0].Path), "attached")
	if left, _ := filepath.Glob(mini.StateDir + "/attachments/*"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
