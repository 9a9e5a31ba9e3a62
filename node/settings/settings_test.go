package settings

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"hesper/node/api"
)

func save(t *testing.T, paths api.Paths, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(paths.Config, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func folders(t *testing.T) api.Paths { return api.Paths{Config: t.TempDir(), State: t.TempDir()} }

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := "{\n  // depth\n  \"maxAgentDepth\": 5, /* é */\n}\n// end"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for _, content := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n"), wide} {
		paths := folders(t)
		save(t, paths, "settings.json", content)
		s := Open(paths, false)
		if got := s.Get(); got.MaxAgentDepth != 5 || got.MaxAgentChildren != 8 || len(s.Problems()) > 0 {
			t.Errorf("%q gave %+v, %v", content, got, s.Problems())
		}
	}
}

func TestABrokenFileNamesItsLineAndChangesNothing(t *testing.T) {
	for content, want := range map[string]string{
		"{\n\"maxAgentDepth\": 1\n\"allowShell\": true}":      "line 3",
		"{\n\n\"allowShel\": true}":                           `line 3: there is no setting "allowShel"`,
		"{\n\"allowShell\": \"true\"}":                        "line 2: allowShell needs",
		"{\"allowShell\": false,\n\"allowShell\": true}":      "line 2: allowShell is set twice",
		"{\"allowShell\": true,\n\"maxTransferMB\": -1}":      "line 2: maxTransferMB cannot be negative",
		"{\n\"sleepAfter\": \"soon\"}":                        "line 2",
		"{\"defaults\": {\n\n\"kind\": \"cloud\"}}":           `line 3: the kind "cloud"`,
		"{\n\"terminal\": {\"font\": \"Caf\xe9\"}}":           "line 2: the text is not UTF-8",
		strings.Repeat(" ", maxFile) + `{"allowShell": true}`: "over the limit",
	} {
		paths := folders(t)
		save(t, paths, "settings.json", `{"maxAgentDepth": 5}`)
		running := Open(paths, false)
		running.Get()
		save(t, paths, "settings.json", content)
		for _, s := range []*Store{running, Open(paths, false)} {
			if problems := s.Problems(); len(problems) != 1 || !strings.Contains(problems[0], want) {
				t.Errorf("%.60q gave %q, want %q", content, problems, want)
			}
			if got := s.Get(); got.MaxAgentDepth != 5 || got.AllowShell {
				t.Errorf("%.60q put %+v in force", content, got)
			}
		}
	}
}

func TestProfiles(t *testing.T) {
	paths := folders(t)
	save(t, paths, "profiles.json", `{"work": {"kind": "claude", "env": {"CLAUDE_CONFIG_DIR": "~/work"}},
		"bold": {"kind": "codex", "argv": ["codex", "-c", "approval_policy=\"never\""]}}`)
	save(t, paths, "settings.json", `{"defaults": {"kinds": {"claude": "work"}}}`)
	s := Open(paths, false)
	if p, err := s.ProfileFor(api.Claude); err != nil || p.Name != "work" || p.Argv[0] != "claude" {
		t.Fatalf("got %+v, %v", p, err)
	}
	var unattended []string
	for _, p := range s.Profiles() {
		if p.Unattended() {
			unattended = append(unattended, p.Name)
		}
	}
	if got := strings.Join(unattended, " "); got != "bold claude-auto-rc claude-unattended codex-unattended shell" {
		t.Fatalf("unattended: %s", got)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte("{\"maxAgentDepth\": 2, // c\n\"defaults\": {\"kinds\": {\"a/~\": \"x\"}},}"))
	f.Add([]byte("\xff\xfe{\x00}\x00"))
	f.Fuzz(func(t *testing.T, content []byte) {
		s := defaultSettings()
		if Decode(content, &s, checkSettings) == nil && checkSettings(&s) != nil {
			t.Fatalf("accepted %+v", s)
		}
	})
}
