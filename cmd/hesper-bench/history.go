package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"hesper/node/api"
	"hesper/node/nodetest"
)

var _ = register("history", `
	A daemon starts on a year of generated Claude Code and Codex transcripts, which are shaped like
	the CLIs' own and lie in the page cache: 2,000 conversations in 2 GB, then 20,000 smaller ones in about 3 GB.
	Indexing is the daemon's CPU time until nothing is pending, and memory its peak resident size.
	Searches ask for 20 results with snippets, over the local socket, and are in equal parts a rare
	word, a common word, two words, and five words from the middle of a conversation. The last kind
	is also given to "hesperctl history search" and to "rg -l -F -i", each timed from start to exit.`,
	func(b *bench) {
		size := b.count(2000, 200) * 1_000_000
		historyOf(b, b.count(2000, 200), size)
		historyOf(b, b.count(20000, 2000), size)
	})

// peakMemory returns the largest resident size that a process has had, in MB.
func peakMemory(b *bench, pid int) (kiB float64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	b.check(err)
	_, rest, _ := strings.Cut(string(status), "\nVmHWM:")
	_, err = fmt.Sscan(rest, &kiB)
	b.check(err)
	return kiB * 1024 / 1e6
}

func historyOf(b *bench, conversations, size int) {
	m, c, ctx := nodetest.New(b).Machine("solo"), newCorpus(), context.Background()
	m.Link(nodetest.Tool(b, "rg"))
	b.check(c.fill(m.Home, conversations, size/conversations))
	m.StartDaemon()
	client, pid := b.localAPI(m), m.Daemon().PID()
	search := func(query string) api.HistoryPage {
		page, err := api.HistorySearch.Call(ctx, client, api.SearchHistory{Query: query})
		b.check(err)
		return page
	}
	for search("").Pending > 0 {
		time.Sleep(250 * time.Millisecond)
	}
	of := fmt.Sprintf(", %d conversations", conversations)
	b.report(row{what: fmt.Sprintf("First indexing%s, %.1f%% of them text", of, 100*float64(c.text)/float64(c.size)), unit: "MB per CPU-second",
		ours: float64(c.size) / 1e6 / b.cpuTime(pid).Seconds(), target: target{"≥ 200", func(ours, _ float64) bool { return ours >= 200 }}})
	b.report(row{what: "Peak memory" + of, unit: "MB", ours: peakMemory(b, pid), target: atMost(150)})

	var inDaemon, ours, theirs []time.Duration
	for i := range 100 {
		phrase := c.phrases[c.rng.IntN(len(c.phrases))]
		for _, query := range []string{c.vocabulary[20000+i], c.vocabulary[i], c.words(2), phrase} {
			start := time.Now()
			page := search(query)
			if inDaemon = append(inDaemon, time.Since(start)); query == phrase && len(page.Items) == 0 {
				b.Fatalf("%q was not found", phrase)
			}
		}
	}
	b.report(row{what: "Search, p50" + of, unit: "ms", ours: millis(median(inDaemon)), target: atMost(5)})
	b.report(row{what: "Search, p95" + of, unit: "ms", ours: millis(percentile(inDaemon, 95))})
	timed := func(program string, args ...string) time.Duration {
		cmd := m.Command(program, args...)
		cmd.Stdout = io.Discard
		start := time.Now()
		b.check(m.Do(cmd.Run))
		return time.Since(start)
	}
	for _, phrase := range c.phrases[:15] {
		ours = append(ours, timed("hesperctl", "history", "search", phrase))
		theirs = append(theirs, timed("rg", "-l", "-F", "-i", phrase, ".claude/projects", ".codex/sessions"))
	}
	b.report(row{what: "hesperctl history search, p50" + of, unit: "ms", ours: millis(median(ours)), peer: "ripgrep", theirs: millis(median(theirs)), target: atMostTimes(0.1)})
	m.StopDaemon()
	b.check(os.RemoveAll(m.Home))
}

var _ = register("history-sync", `
	Two paired machines on a link with a round trip of 40 ms. A prompt is appended to a Claude Code
	transcript on one, and the other is searched every 10 ms until it finds the prompt's word.`,
	func(b *bench) {
		lab := nodetest.New(b)
		laptop, mini := lab.Machine("laptop"), lab.Machine("mini")
		mini.Slow(nodetest.Link{Delay: 20 * time.Millisecond})
		const name = ".claude/projects/-src-app/live.jsonl"
		mini.WriteFile(name, "")
		laptop.StartDaemon()
		mini.StartDaemon()
		lab.Pair(laptop, mini)
		file, err := os.OpenFile(mini.Path(name), os.O_WRONLY|os.O_APPEND, 0)
		b.check(err)
		defer func() { b.check(file.Close()) }()
		client := b.localAPI(laptop)
		var took []time.Duration
		for i := range b.count(30, 8) {
			word, start := fmt.Sprintf("word%dend", i), time.Now()
			_, err := strings.NewReplacer("$SAID", word, "$TIME", start.Format(time.RFC3339), "$DIR", "/src/app").WriteString(file, claudeLines.prompt)
			for page := (api.HistoryPage{}); len(page.Items) == 0; time.Sleep(10 * time.Millisecond) {
				if b.check(err); time.Since(start) > nodetest.Patience {
					b.Fatalf("%s never arrived", word)
				}
				page, err = api.HistorySearch.Call(context.Background(), client, api.SearchHistory{Query: word + " "})
			}
			took = append(took, time.Since(start))
		}
		b.report(row{what: "New turn searchable on another machine, p50", unit: "ms", ours: millis(median(took)), target: atMost(2000)})
		b.report(row{what: "The same, slowest", unit: "ms", ours: millis(percentile(took, 100)), target: atMost(2000)})
	})
