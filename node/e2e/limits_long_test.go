//go:build long && linux

package e2e

import (
	"bufio"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"hesper/node/api"
	"hesper/node/nodetest"
	"hesper/pty/sock"
)

var (
	limitTransferMB = flag.Int("transfer", 256, "the maxTransferMB of TestLimitOfATransfer")
	limitOnline     = flag.Int("online", 4, "how many machines of TestLimitOfMachines stay on; all 64 make 2,016 links")
)

func TestLimitOfMachines(t *testing.T) {
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	first := lab.Node("m0")
	pool := []*nodetest.Machine{first}
	for _, size := range []int{16, 32, api.MaxMachines} {
		limitCaps{first.Daemon().PID(): 250}.during(t, fmt.Sprint("pairing up to ", size), func() {
			for len(pool) < size {
				if len(pool) > *limitOnline {
					pool[len(pool)-1].PowerOff()
				}
				pool = append(pool, lab.Node(fmt.Sprint("m", len(pool))))
				lab.Pair(first, pool[len(pool)-1])
			}
			pool[size-1].AwaitOnline(pool[1])
		})
	}
	last := pool[len(pool)-1]
	nodetest.Await(t, "the last to control the second", func() bool { return last.Try("profiles", "--machine", "m1").Code == 0 })
	pool[1].AwaitAgent(last.NewAgent("--kind", "shell").ID, "it to be reachable", func(a nodetest.Agent) bool { return a.Reachable })

	extra := lab.Node("extra")
	opening, invite := first.OpenPairing()
	limitNamed(t, extra.Start("hesperctl", "pair", invite, "--json").Wait(), "64 machines")
	opening.Kill()
	var members []nodetest.Member
	if first.JSON(&members, "machines"); len(members) != api.MaxMachines {
		t.Errorf("the pool has %d machines", len(members))
	}
}

func TestLimitOfLiveAgents(t *testing.T) {
	m := nodetest.New(t).Node("solo")
	m.WriteFile(".config/hesper/profiles.json", `{"cat": {"kind": "shell", "argv": ["cat"]}}`)
	caps := limitCaps{m.Daemon().PID(): 200}
	var last nodetest.Agent
	for _, count := range []int{64, 186} {
		caps.during(t, fmt.Sprint(count, " more starts"), func() {
			for range count {
				last = m.NewAgent("--profile", "cat")
			}
		})
	}
	caps.during(t, "800 starts, 16 at once, for 6 places", func() {
		var all sync.WaitGroup
		var started atomic.Int32
		for range 16 {
			all.Go(func() {
				for range 50 {
					if result := m.Try("new", "--profile", "cat"); result.Code == 0 {
						started.Add(1)
					} else {
						limitNamed(t, result, "limit of 256 live agents")
					}
				}
			})
		}
		all.Wait()
		for m.Try("new", "--profile", "cat").Code == 0 { // racing starts may all have given way
			started.Add(1)
		}
		if started.Load() != 6 || len(m.Agents()) != 256 {
			t.Errorf("%d more started, and %d are listed", started.Load(), len(m.Agents()))
		}
	})
	m.Ctl("stop", last.ID)
	m.NewAgent("--profile", "cat")
	m.Refused(7, "limit of 256 live agents", "resume", last.ID)
}

func TestLimitOfATerminal(t *testing.T) {
	_, laptop, mini := attachPair(t, "--allow-shell")
	a, run := limitPuppet(mini, "shell", "--size", "1000x500")
	caps := limitCaps{limitKeeper(a): 150, mini.Daemon().PID(): 150, laptop.Daemon().PID(): 150}
	for _, rows := range []int{10_499, 200_000} {
		caps.during(t, fmt.Sprint(rows, " full rows"), func() {
			run(fmt.Sprintf(`seq -f '%%01000.0f' %d`, rows))
			for _, m := range []*nodetest.Machine{mini, laptop} {
				m.AwaitScreen(a.ID, fmt.Sprint("0", rows))
				lines := strings.Fields(m.Ctl("screen", a.ID, "--scrollback", "1000000"))
				if first, _ := strconv.Atoi(lines[0]); len(lines) < 2000 || len(lines) > 10_500 || first != rows-len(lines)+1 {
					t.Errorf("%s shows %d rows, from %d", m.Name, len(lines), first)
				}
			}
		})
	}
	caps.during(t, "every cell in its own colours, on a terminal of 3000x1500", func() {
		run(`perl -e 'printf "\e[38;2;%d;%d;9;48;2;9;%d;%dm\xc3\xa9", ($_%256, $_/256%256)x2 for 1..1000000'; printf '\r\nthe end'`)
		for _, m := range []*nodetest.Machine{mini, laptop} {
			term := attachTo(m, 3000, 1500, a.ID)
			term.Await("the end")
			term.Tmux("kill-server")
		}
	})
	run("stty size")
	mini.AwaitScreen(a.ID, "500 1000")
}

func TestLimitOfAMessage(t *testing.T) {
	_, laptop, mini := attachPair(t, "--allow-shell")
	id := attachAgent(mini, "exec cat >typed", laptop)
	laptop.AwaitScreen(id, "ready")
	caps, typed := limitCaps{mini.Daemon().PID(): 150, laptop.Daemon().PID(): 150}, ""
	for _, size := range []int{api.MaxText / 4, api.MaxText} {
		caps.during(t, fmt.Sprint("a message of ", size), func() {
			const pattern = `"<\&é>'` // it grows in JSON
			if result := limitCtl(t, laptop, limitFill(pattern, size), "send", id, "-", "--no-submit", "--wait"); result.Code != 0 {
				t.Fatal(result)
			}
			typed += strings.Repeat(pattern, size/len(pattern))
			nodetest.Await(t, "all of it", func() bool { return mini.ReadFile("typed") == typed })
		})
	}
	caps.during(t, "messages of 10 GiB", func() {
		for _, args := range [][]string{{"send", id, "-"}, {"new", "-", "--machine", "mini"}, {"drafts", "save", "-"}} {
			limitNamed(t, limitCtl(t, laptop, limitFill("x", 10<<30), args...), "1 MiB")
		}
	})
	if mini.ReadFile("typed") != typed || len(laptop.Agents()) != 1 {
		t.Error("a refused message had an effect")
	}
}

// Things that are each within their limit must not add up to a list that cannot be read.
func TestLimitOfDrafts(t *testing.T) {
	_, laptop, mini := attachPair(t)
	limitCaps{mini.Daemon().PID(): 400, laptop.Daemon().PID(): 400}.during(t, "40 drafts of 1 MiB", func() {
		saved := 0
		for range 40 {
			if result := limitCtl(t, laptop, limitFill("x", api.MaxText), "drafts", "save", "-"); result.Code == 0 {
				saved++
			} else {
				limitNamed(t, result, "8 MiB")
			}
		}
		var drafts []struct{ ID string }
		nodetest.Await(t, "every draft", func() bool { mini.JSON(&drafts, "drafts", "ls"); return len(drafts) == saved })
		if saved < 7 {
			t.Errorf("only %d were saved", saved)
		}
		mini.Ctl("drafts", "save", "shorter", "--id", drafts[0].ID)
	})
}

func TestLimitOfAnEscapeSequence(t *testing.T) {
	m := nodetest.New(t).Node("solo")
	a, run := limitPuppet(m, "shell")
	viewer := m.Start("hesperctl", "attach", a.ID)
	shows := func(text string) {
		viewer.Await(text, func() bool { return strings.Contains(viewer.Stdout(), text) })
	}
	run("echo attached")
	shows("attached")
	for _, size := range []int{limitMiB - 16, 512 * limitMiB} {
		limitCaps{limitKeeper(a): 40}.during(t, fmt.Sprint("a clipboard copy of ", size), func() {
			run(fmt.Sprintf(`printf '\033]52;c;'; head -c %d /dev/zero | tr '\0' Q; printf '\a'; echo after-%[1]d`, size))
			shows(fmt.Sprint("after-", size))
		})
		if passed := strings.Count(viewer.Stdout(), "Q"); passed != limitMiB-16 || strings.Contains(m.Ctl("screen", a.ID), "Q") {
			t.Errorf("after %d bytes the viewer has %d of them, or the screen some", size, passed)
		}
	}
}

func TestLimitOfAnAPIMessage(t *testing.T) {
	m := nodetest.New(t).Node("solo")
	unharmed := spineBystander(t, m, m)
	for size, want := range map[int]string{api.MaxMessage - 100: `"result"`, 10 << 30: "4 MiB"} {
		request := func(method string) io.Reader {
			return io.MultiReader(strings.NewReader(`{"jsonrpc":"2.0","id":1,`), limitFill(" ", size-100), strings.NewReader(`"method":"`+method+`"}`+"\n"))
		}
		limitCaps{m.Daemon().PID(): 120}.during(t, fmt.Sprint("a request of ", size), func() {
			conn := poolMust(sock.Dial(filepath.Join(m.StateDir, "hesperd.sock")))
			defer conn.Close()
			go func() { _, _ = io.Copy(conn, request("agents.list")) }()
			if answer, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(answer, want) {
				t.Errorf("the socket answers %.200s", answer)
			}
			if result := limitCtl(t, m, request("ping"), "mcp"); !strings.Contains(result.Stdout+result.Stderr, want) {
				t.Errorf("MCP answers %v", result)
			}
		})
	}
	unharmed()
}

func TestLimitOfAHookPayload(t *testing.T) {
	_, laptop, mini := attachPair(t)
	a, run := limitPuppet(mini, "claude")
	hook := func(flag, event, field string, size int) {
		mini.Run("sh", "-c", fmt.Sprintf(`{ printf '{"hook_event_name":"%s","session_id":"s","%s":"'; head -c %d /dev/zero | tr '\0' x; printf '"}'; } >payload`, event, field, size))
		run("hesper-keeper hook " + flag + " <payload")
	}
	caps := limitCaps{limitKeeper(a): 200, mini.Daemon().PID(): 400}
	turn := func(size int) {
		hook("", "UserPromptSubmit", "prompt", 1)
		hook("", "Stop", "last_assistant_message", size)
		nodetest.Eventually(t, func() error {
			if result := limitCtl(t, mini, nil, "result", a.ID); len(result.Stdout) != size+1 {
				return fmt.Errorf("the result has %d bytes: %s", len(result.Stdout), result.Stderr)
			}
			return nil
		})
	}
	for _, size := range []int{4 * limitMiB, 16*limitMiB - 100} {
		caps.during(t, fmt.Sprint("a reply of ", size), func() { turn(size) })
	}
	limitNamed(t, laptop.Try("result", a.ID), "4 MiB")
	caps.during(t, "a request of 1 GiB", func() { hook("--wait", "PermissionRequest", "tool_input", 1<<30) })
	if turn(5); laptop.AwaitState(a.ID, "done").PID != a.PID {
		t.Error("the agent was replaced")
	}
}

func TestLimitOfATranscriptLine(t *testing.T) {
	m := nodetest.New(t).Node("solo")
	for i, size := range []int{16 * limitMiB, 64*limitMiB - 1000, 1 << 30} {
		id := fmt.Sprint("00000000-0000-4000-8000-00000000000", i)
		head := fmt.Sprintf(`{"type":"user","sessionId":%q,"cwd":"/app","timestamp":"2027-01-02T12:00:00Z","message":{"role":"user","content":"`, id)
		file := poolMust(os.Create(m.Path("transcript")))
		poolMust(io.Copy(file, io.MultiReader(strings.NewReader(fmt.Sprint(head, "inside", i, " ")), limitFill(`one\ttwo `, size/9*9),
			strings.NewReader(fmt.Sprint(`"}}`, "\n", head, "behind", i, `"}}`, "\n")))))
		file.Close()
		limitCaps{m.Daemon().PID(): 500}.during(t, fmt.Sprint("a line of ", size), func() {
			m.Run("sh", "-c", "mkdir -p .claude/projects/-app && mv transcript .claude/projects/-app/"+id+".jsonl")
			nodetest.Await(t, "the line behind it", func() bool { return strings.Contains(m.Ctl("history", "search", fmt.Sprint("behind", i)), "claude") })
		})
		if found := strings.Contains(m.Ctl("history", "search", fmt.Sprint("inside", i)), "claude"); found != (size < 64*limitMiB) {
			t.Errorf("a line of %d bytes is found: %v", size, found)
		}
	}
	moveExpect(t, m.Ctl("history", "stats"), "oversized records: 3") // two were cut, and one skipped
}

func limitSum(path string) string {
	file, sum := poolMust(os.Open(path)), sha256.New()
	defer file.Close()
	poolMust(io.Copy(sum, file))
	return string(sum.Sum(nil))
}

func TestLimitOfAnAttachedFile(t *testing.T) {
	_, laptop, mini := attachPair(t, "--allow-shell")
	id := attachAgent(mini, "exec cat", laptop)
	caps := limitCaps{mini.Daemon().PID(): 100, laptop.Daemon().PID(): 100}
	for _, size := range []int{api.MaxAttachment / 4, api.MaxAttachment} {
		laptop.Run("sh", "-c", fmt.Sprint("head -c ", size, " /dev/urandom >file"))
		caps.during(t, fmt.Sprint("a file of ", size), func() {
			if path, _, _ := strings.Cut(laptop.Ctl("attach-file", id, "file"), "\n"); limitSum(path) != limitSum(laptop.Path("file")) {
				t.Error("the copy differs")
			}
		})
	}
	caps.during(t, "a file of 1 TB", func() {
		for _, size := range []string{"50000001", "1TB"} {
			laptop.Run("truncate", "-s", size, "file")
			limitNamed(t, limitCtl(t, laptop, nil, "attach-file", id, "file"), "50 MB")
		}
	})
}

func TestLimitOfATransfer(t *testing.T) {
	p := newMovePool(t)
	for _, m := range []*nodetest.Machine{p.laptop, p.mini} {
		m.WriteFile(m.ConfigDir+"/settings.json", fmt.Sprintf(`{"maxTransferMB": %d}`, *limitTransferMB))
	}
	p.clone()
	a, data := p.start(), filepath.Join(p.dir, "data")
	caps := limitCaps{p.laptop.Daemon().PID(): 150, p.mini.Daemon().PID(): 150}
	p.laptop.Run("truncate", "-s", "1TB", data)
	caps.during(t, "a move of 1 TB", func() { limitNamed(t, p.laptop.Try("move", a.ID, "--to", "mini"), "maxTransferMB") })
	if now := p.laptop.Agent(a.ID); now.PID != a.PID {
		t.Fatalf("it was stopped: %+v", now)
	}
	for i, to := range []*nodetest.Machine{p.mini, p.laptop} {
		size := []int{*limitTransferMB / 4, *limitTransferMB * 98 / 100}[i]
		p.laptop.Run("sh", "-c", fmt.Sprint("head -c ", size, "M /dev/urandom >", data))
		want := limitSum(data)
		caps.during(t, fmt.Sprint("a move of ", size, " MiB"), func() {
			if said, err := p.laptop.Command("hesperctl", "move", a.ID, "--to", to.Name).CombinedOutput(); err != nil { // it may outlast the rig's patience
				t.Fatalf("%v: %s", err, said)
			}
		})
		if data = filepath.Join(to.AwaitState(a.ID, "idle", "done").Dir, "data"); limitSum(data) != want {
			t.Error("the copy differs")
		}
	}
}

func limitRecorded(m *nodetest.Machine, folder string) (total int64) {
	paths, _ := filepath.Glob(filepath.Join(m.StateDir, "recordings", folder, "*"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			total += info.Size()
		}
	}
	return total
}

func TestLimitOfRecordings(t *testing.T) {
	m := nodetest.New(t).Node("solo")
	a, run := limitPuppet(m, "shell", "--record")
	for _, size := range []int64{40e6, 500e6} {
		limitCaps{limitKeeper(a): 40}.during(t, fmt.Sprint("output of ", size), func() {
			run(fmt.Sprintf(`head -c %d /dev/zero | tr '\0' x; echo; echo after-%[1]d`, size))
			nodetest.Await(t, "the end to be recorded", func() bool {
				return m.Exec(m.Command("grep", "-rq", fmt.Sprint("after-", size), m.StateDir+"/recordings")).Code == 0
			})
		})
		if kept := limitRecorded(m, a.ID); kept < 40e6 || kept > 50e6 {
			t.Errorf("of %d bytes, %d are kept", size, kept)
		}
	}
	// Recordings also grow while no agent changes its state, so this is done twice.
	for round := range 2 {
		for i := range 400 {
			path := fmt.Sprintf("%s/recordings/old%d-%d/0000000001.rec", m.StateDir, round, i)
			m.WriteFile(path, "")
			at := time.Now().Add(time.Duration(400*round+i)*time.Second - time.Hour)
			if os.Truncate(path, 50e6) != nil || os.Chtimes(path, at, at) != nil {
				t.Fatal("cannot write ", path)
			}
		}
		run("echo more")
		nodetest.Await(t, "20 GB to be cut to 2", func() bool { return limitRecorded(m, "*") <= 2e9 })
		if limitRecorded(m, "*") < 1.9e9 || limitRecorded(m, a.ID) < 40e6 || limitRecorded(m, fmt.Sprint("old", round, "-399")) == 0 {
			t.Error("more went than the oldest")
		}
	}
}

func TestLimitOfATree(t *testing.T) {
	m := nodetest.New(t).Node("solo")
	treePuppets(t, m)
	free, root := api.NewAgent{Profile: "free", Scratch: true}, treeRoot(t, m, "free", "--scratch")
	limitCaps{m.Daemon().PID(): 150}.during(t, "1,000 children at once, and a chain without end", func() {
		node, depth := root, 0
		for {
			next, err := node.try(m, free)
			if err != nil {
				moveExpect(t, err.Error(), "maxAgentDepth")
				break
			}
			node, depth = treeDial(t, m, next.ID), depth+1
		}
		var all sync.WaitGroup
		for range 1000 {
			all.Go(func() {
				if _, err := root.try(m, free); err != nil && !strings.Contains(err.Error(), "maxAgentChildren") {
					t.Error(err)
				}
			})
		}
		if all.Wait(); depth != 3 || len(m.Agents()) != 1+8+2 {
			t.Errorf("the tree is %d deep, with %d agents", depth, len(m.Agents()))
		}
	})
}
