package setup_test

import (
	"os"
	"strings"
	"testing"

	"hesper/node/nodetest"
)

func TestInstallScriptReplacesByRenameAndRemovesOnlyItsOwn(t *testing.T) {
	script, err := os.ReadFile("release/install.sh")
	if err != nil {
		t.Fatal(err)
	}
	for _, programs := range []string{"bin", "Hesper.app/Contents/MacOS"} {
		m := nodetest.New(t).Machine("laptop")
		m.Setenv("PREFIX", "~/my tools")
		m.WriteFile("my tools/bin/other", "theirs")
		for _, name := range []string{"install.sh", "LICENSE", "THIRD-PARTY-NOTICES", "hesper.png"} {
			m.WriteFile("archive/"+name, string(script))
		}
		install := func(program string) nodetest.Result {
			m.WriteFile("archive/"+programs+"/hesperctl", "#!/bin/sh\n"+program)
			return m.Exec(m.Command(m.Path("archive/install.sh")))
		}
		if result := install("echo one"); result.Code != 0 {
			t.Fatal(result)
		}
		m.Run("ln", "-L", "my tools/bin/hesperctl", "running")
		if result := install("echo two"); !strings.Contains(result.Stdout, "daemon restart") {
			t.Fatal(result)
		}
		if result := install("exit 126"); result.Code == 0 || !strings.Contains(result.Stderr, "do not run on this") {
			t.Fatal(result)
		}
		if old, now := m.Run("./running"), m.Run(m.Path("my tools/bin/hesperctl")); old != "one" || now != "two" {
			t.Errorf("%s: the old program says %q, and the new one %q", programs, old, now)
		}
		m.Setenv("PREFIX", "")
		m.Run(m.Path("my tools/share/hesper/install.sh"), "--uninstall")
		if left := m.Run("find", ".", "(", "-path", "./my*", "-o", "-path", "./App*", ")", "!", "-type", "d"); left != "./my tools/bin/other" {
			t.Errorf("%s: uninstalling left %q", programs, left)
		}
	}
}
