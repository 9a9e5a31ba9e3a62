// Package walltest runs the TypeScript under app/wall/page/tests and bench with
// Node. Scripts that drive a browser run on a lab's machine, and reach the lab
// through page/tests/lab.ts.
package walltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"

	esbuild "github.com/evanw/esbuild/pkg/api"

	"hesper/node/nodetest"
)

// Dir returns the page's folder, or skips if its packages are not installed.
func Dir(t nodetest.T) string {
	t.Helper()
	dir := filepath.Join(nodetest.Checkout(t), "app/wall/page")
	if _, err := os.Stat(filepath.Join(dir, "../dist/page/index.html")); err != nil {
		nodetest.Skip(t, "the page is not bundled; run `make wall-page`")
	}
	return dir
}

// Compile bundles a script, named from the page's folder, into one file.
// Scripts for Node leave its packages out, and are placed where it finds them.
func Compile(t nodetest.T, script string, platform esbuild.Platform) string {
	t.Helper()
	dir := Dir(t)
	out, err := os.MkdirTemp(filepath.Join(dir, "node_modules"), ".script-")
	if err != nil {
		t.Fatalf("compile %s: %v", script, err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(out) })
	result := esbuild.Build(esbuild.BuildOptions{
		AbsWorkingDir: dir, EntryPoints: []string{script}, Outfile: filepath.Join(out, "script.mjs"),
		Bundle: true, Write: true, Format: esbuild.FormatESModule, Platform: platform, Sourcemap: esbuild.SourceMapInline,
		External: []string{"playwright-core", "axe-core"},
		Alias:    map[string]string{"restty/internal": filepath.Join(dir, "../dist/lib/restty/internal.js")},
	})
	if len(result.Errors) > 0 {
		t.Fatalf("compile %s: %v", script, esbuild.FormatMessages(result.Errors, esbuild.FormatMessagesOptions{}))
	}
	return filepath.Join(out, "script.mjs")
}

// Unit runs a script that needs no lab.
func Unit(t nodetest.T, script string, args ...string) {
	t.Helper()
	cmd := exec.Command(nodetest.Tool(t, "node"), "--enable-source-maps", "--test-reporter=spec", Compile(t, script, esbuild.PlatformNode))
	cmd.Dir, cmd.Args = Dir(t), append(cmd.Args, args...)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

// Stage is two machines, "laptop" with the browser and "studio". Both allow
// shells, and have the agent CLIs and the projects "api" and "site".
type Stage struct {
	Lab            *nodetest.Lab
	Laptop, Studio *nodetest.Machine

	t    nodetest.T
	mu   sync.Mutex // guards heal
	heal func()
}

// NewStage starts the machines, not yet paired.
func NewStage(t nodetest.T) *Stage {
	t.Helper()
	Dir(t)
	nodetest.Chromium(t)
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	s := &Stage{Lab: lab, t: t, Laptop: lab.Node("laptop", "--allow-shell"), Studio: lab.Node("studio", "--allow-shell")}
	for _, m := range []*nodetest.Machine{s.Laptop, s.Studio} {
		m.InstallAgents()
		for _, name := range []string{"api", "site"} {
			// With one date the first commits are equal, which makes the two copies one project.
			const date = "2026-01-01T12:00:00Z"
			m.Run("env", "GIT_COMMITTER_DATE="+date, "git", "-C", m.Project(name), "commit", "--quiet", "--amend", "--no-edit", "--date", date)
		}
	}
	return s
}

// Run runs a script on the laptop, and returns what it printed. env is NAME=VALUE pairs.
func (s *Stage) Run(script string, env ...string) string {
	s.t.Helper()
	listener := s.Laptop.Listen("127.0.0.1:0")
	server := &http.Server{Handler: http.HandlerFunc(s.serve), ReadHeaderTimeout: time.Minute}
	go server.Serve(listener) //nolint:errcheck // ends with Close
	defer server.Close()

	cmd := s.Laptop.Command(nodetest.Tool(s.t, "node"), "--enable-source-maps", "--test-reporter=spec", Compile(s.t, script, esbuild.PlatformNode))
	cmd.Dir = Dir(s.t)
	cmd.Env = append(append(cmd.Env, "LAB=http://"+listener.Addr().String(), "CHROMIUM="+nodetest.Chromium(s.t),
		"ONLY="+os.Getenv("ONLY"), "PATIENCE="+os.Getenv("PATIENCE")), env...)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		s.t.Fatalf("%s failed:\n%s%s", script, out, exit.Stderr)
	} else if err != nil {
		s.t.Fatalf("%s: %v", script, err)
	}
	return string(out)
}

func (s *Stage) serve(w http.ResponseWriter, r *http.Request) {
	var call struct {
		Machine, Do string
		Args        []string
	}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	m := s.Laptop
	if call.Machine == "studio" {
		m = s.Studio
	}
	out, err := s.do(m, call.Do, call.Args)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprint(w, out)
}

func (s *Stage) do(m *nodetest.Machine, action string, args []string) (string, error) {
	if action == "run" {
		result := m.Exec(m.Command(args[0], args[1:]...))
		if result.Code != 0 {
			return "", errors.New(result.String())
		}
		return result.Stdout, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch action {
	case "path":
		return m.Path(args[0]), nil
	case "write":
		m.WriteFile(args[0], args[1])
	case "project":
		return m.Project(args[0]), nil
	case "pair":
		s.Lab.Pair(s.Laptop, s.Studio)
	case "kill":
		m.KillDaemon()
	case "start":
		m.StartDaemon()
	case "cut":
		s.heal = s.Lab.Isolate(m)
	case "heal":
		s.heal()
	default:
		return "", fmt.Errorf("the lab cannot %q", action)
	}
	return "", nil
}
