//go:build long

package setup_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"hesper/node/nodetest"
)

const strangerID = 54321

// stranger is a user who is not root, with only the system's folders on PATH.
type stranger struct {
	*nodetest.Machine
	t *testing.T
}

func newStranger(t *testing.T, lab *nodetest.Lab, name string) stranger {
	s := stranger{lab.Machine(name), t}
	s.Setenv("PATH", "/usr/bin:/bin")
	s.Setenv("HESPER_NO_AUTOSTART", "")
	s.WriteFile(".profile", "PATH=$HOME/.local/bin:$PATH\n")
	s.Link(filepath.Join(lab.Dir, "claude"))
	s.Trust(s.Path("projects/api"))
	return s
}

func (s stranger) own() { s.Run("chown", "-hR", fmt.Sprint(strangerID, ":", strangerID), s.Home) }

func (s stranger) start(argv ...string) *nodetest.Process {
	id := fmt.Sprint(strangerID)
	return s.Start("setpriv", append([]string{"--reuid", id, "--regid", id, "--clear-groups"}, argv...)...)
}

func (s stranger) run(argv ...string) string {
	s.t.Helper()
	result := s.start(argv...).Wait()
	if result.Code != 0 {
		s.t.Fatalf("%s: %q: %v", s.Name, argv, result)
	}
	return strings.TrimSpace(result.Stdout)
}

func (s stranger) ctl(args ...string) string {
	s.t.Helper()
	return s.run(append([]string{s.Path(".local/bin/hesperctl")}, args...)...)
}

// await waits until the agent has finished a turn with this answer.
func (s stranger) await(answer string) (agent nodetest.Agent) {
	s.t.Helper()
	nodetest.Eventually(s.t, func() error {
		var agents []nodetest.Agent
		s.start(s.Path(".local/bin/hesperctl"), "ls", "--json").ReadJSON(&agents)
		if len(agents) != 1 || agents[0].State != "done" || agents[0].Summary != answer {
			return fmt.Errorf("%s lists %+v", s.Name, agents)
		}
		agent = agents[0]
		return nil
	})
	return agent
}

func host(t *testing.T, dir string, argv ...string) {
	t.Helper()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = dir
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, said)
	}
}

// It installs what is committed. The building is done by the test's own user,
// for Go's build cache; all else by a stranger.
func TestInstallFromACloneAndFromAnArchive(t *testing.T) {
	nodetest.NeedNamespaces(t)
	if os.Getenv("NATIVE") == "" {
		nodetest.Tool(t, "zig")
	}
	lab := nodetest.New(t)
	host(t, lab.Dir, "chmod", "755", ".")
	host(t, lab.Dir, "cp", "-L", filepath.Join(nodetest.AgentCLIs(t), "claude"), ".")
	laptop, mini := newStranger(t, lab, "laptop"), newStranger(t, lab, "mini")
	dir := laptop.Project("api")
	laptop.WriteFile(filepath.Join(dir, "draft.txt"), "not committed")

	clone, archive := filepath.Join(lab.Dir, "clone"), "hesper-9.8.7-linux-"+runtime.GOARCH
	host(t, lab.Dir, "git", "clone", "--quiet", "file://"+nodetest.Checkout(t), clone)
	modules, err := exec.Command("go", "env", "GOMODCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	// A newcomer has no modules yet. They come from this user's downloads.
	t.Setenv("GOPROXY", "file://"+strings.TrimSpace(string(modules))+"/cache/download,https://proxy.golang.org")
	t.Setenv("GOMODCACHE", filepath.Join(lab.Dir, "modules"))
	t.Setenv("GOFLAGS", "-modcacherw")
	host(t, clone, "make", "install", "PREFIX="+laptop.Path(".local"))
	host(t, clone, "make", "dist", "VERSION=9.8.7", "TARGETS=linux/"+runtime.GOARCH)
	host(t, clone, "cp", "dist/"+archive+".tar.gz", "dist/SHA256SUMS", mini.Home)
	host(t, lab.Dir, "rm", "-rf", clone)
	laptop.own()
	mini.own()
	mini.run("sh", "-c", "sha256sum -c SHA256SUMS && tar xzf "+archive+".tar.gz && "+archive+"/install.sh")
	if got := mini.ctl("version"); !strings.Contains(got, " 9.8.7 ") {
		t.Fatal(got)
	}
	for _, part := range []string{"go-libp2p@", "wails/v3@", "preact@", "SIL OPEN FONT LICENSE"} {
		mini.AwaitFile(".local/share/hesper/THIRD-PARTY-NOTICES", part)
	}

	laptop.ctl("setup")
	mini.ctl("setup")
	opening := laptop.start(laptop.Path(".local/bin/hesperctl"), "pair", "--json")
	var step struct{ Invite string }
	opening.ReadJSON(&step)
	lab.ConfirmPairing(opening, mini.start(mini.Path(".local/bin/hesperctl"), "pair", step.Invite, "--json"))

	laptop.ctl("new", "@say first", "--project", dir)
	id := laptop.await("first").ID
	mini.await("first")
	laptop.ctl("move", id, "--to", "mini")
	laptop.ctl("send", id, "@say second")
	moved := mini.await("second")
	if moved.Machine != "mini" || mini.ReadFile(filepath.Join(moved.Dir, "draft.txt")) != "not committed" {
		t.Fatalf("%+v", moved)
	}
	if process, err := os.Stat(fmt.Sprint("/proc/", moved.PID)); err != nil || process.Sys().(*syscall.Stat_t).Uid != strangerID {
		t.Fatalf("the agent does not run as the stranger: %v", err)
	}

	// Writing to a running program would fail with "text file busy".
	mini.run("sh", "-c", archive+"/install.sh && rm -r "+archive)
	mini.ctl("daemon", "restart")
	mini.ctl("send", id, "@say third")
	if after := mini.await("third"); after.PID != moved.PID {
		t.Fatalf("installing again replaced the agent's process: %+v", after)
	}

	for _, s := range []stranger{laptop, mini} {
		s.openWall()
		s.ctl("setup", "--uninstall")
		s.ctl("daemon", "stop")
		s.run(s.Path(".local/share/hesper/install.sh"), "--uninstall")
		if left := s.run("find", ".local/bin", ".local/share", "-ipath", "*hesper*", "!", "-type", "d", "!", "-path", "*/claude/*"); left != "" {
			t.Errorf("uninstalling left on %s:\n%s", s.Name, left)
		}
	}
}

// openWall loads the page, and signs in with the ticket.
func (s stranger) openWall() {
	s.t.Helper()
	address, err := url.Parse(s.ctl("open", "--print-url"))
	if err != nil {
		s.t.Fatal(err)
	}
	origin := "http://" + address.Host
	client := http.Client{Transport: &http.Transport{
		DialContext: func(_ context.Context, network, to string) (net.Conn, error) { return s.Dial(network, to) },
	}}
	fetch := func(method, path, body, token string) string {
		request, _ := http.NewRequest(method, origin+path, strings.NewReader(body))
		request.Header = http.Header{"Origin": {origin}, "Authorization": {"Bearer " + token}}
		response, err := client.Do(request)
		if err != nil {
			s.t.Fatal(err)
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode >= 300 {
			s.t.Fatalf("%s: %s %v", path, response.Status, err)
		}
		return string(text)
	}
	if page := fetch(http.MethodGet, "/", "", ""); !strings.Contains(page, "<script") {
		s.t.Fatalf("the page is %q", page)
	}
	fragment, _ := url.ParseQuery(address.Fragment)
	fetch(http.MethodGet, "/private/session", "", fetch(http.MethodPost, "/ticket", fragment.Get("ticket"), ""))
}
