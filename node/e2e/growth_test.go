package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"hesper/node/nodetest"
)

func TestOldCopiesAndLongLogsAreCleared(t *testing.T) {
	t.Parallel()
	lab := nodetest.New(t)
	laptop, mini := lab.Machine("laptop"), lab.Machine("mini")
	state := func(name string) string { return filepath.Join(laptop.StateDir, name) }
	awaitCount := func(pattern string, want int) {
		nodetest.Await(t, "the right number of "+pattern, func() bool { return len(poolMust(filepath.Glob(state(pattern)))) == want })
	}
	const day = 24 * time.Hour
	ages := map[string]time.Duration{"move/conversations/old": 15 * day, "move/conversations/young": 13 * day, "transfers/old": 2 * day, "transfers/young": day / 2}
	for name, age := range ages {
		laptop.WriteFile(state(name), "a copy")
		if err := os.Chtimes(state(name), time.Time{}, time.Now().Add(-age)); err != nil {
			t.Fatal(err)
		}
	}
	for _, log := range []string{"hesperd", "audit"} {
		laptop.WriteFile(state(log+".log"), strings.Repeat("\n", 5<<20))
		for _, month := range []string{"01", "02", "03"} {
			laptop.WriteFile(state(log+"-2020-"+month+"-01T00-00-00.000.log"), "")
		}
	}
	for session, age := range map[string]time.Duration{"0": 15 * day, "1": 13 * day} {
		f := &histFile{m: mini, session: "00000000-0000-4000-8000-00000000000" + session, dir: "/app"}
		then := time.Now().Add(-age)
		mini.WriteFile(f.path(), `{"parentUuid":null,"type":"user","timestamp":"`+then.UTC().Format(time.RFC3339)+`","cwd":"/app","message":{"content":"heron"}}`+"\n")
		if err := os.Chtimes(f.path(), then, then); err != nil {
			t.Fatal(err)
		}
	}
	laptop.WriteFile(".config/hesper/settings.json", `{"historyMirrorDays": 30}`)
	laptop.StartDaemon()
	mini.StartDaemon()
	lab.Pair(laptop, mini)
	awaitCount("history/mirrors/*/*", 2)
	laptop.WriteFile(".config/hesper/settings.json", `{}`)
	for pattern, want := range map[string]int{
		"history/mirrors/*/*": 1, "history/mirrors/*/*/*1.jsonl": 1, "hesperd*.log": 3, "audit*.log": 4, "*-2020-01-*.log": 0,
		"transfers/old": 0, "transfers/young": 1, "move/conversations/old": 0, "move/conversations/young": 1,
	} {
		awaitCount(pattern, want)
	}
	histAwait(t, laptop, 2, "heron")
}
