//go:build long && linux

package e2e

import (
	"os"
	"syscall"
	"testing"

	"hesper/node/nodetest"
	"hesper/node/workspace/gittest"
)

func init() { moveFaultsRun = func(string) bool { return true } }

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
