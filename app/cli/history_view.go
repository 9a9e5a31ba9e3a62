package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"hesper/node/api"
)

func conversationMachine(c api.Conversation) cell {
	if !c.Reachable {
		return cell{c.Machine + " (off)", yellow}
	}
	return cell{c.Machine, plain}
}

func conversationAge(c api.Conversation) cell {
	if c.Live {
		return cell{"live", green}
	}
	return cell{ago(c.Updated), dim}
}

// conversations prints a table, with each snippet under its row.
func (o output) conversations(items []api.Conversation) {
	if len(items) == 0 {
		return
	}
	var rows [][]cell
	for _, c := range items {
		if c.SubagentOf != "" {
			c.Title = "(subagent) " + c.Title
		}
		rows = append(rows, []cell{{c.ID, bold}, conversationAge(c), conversationMachine(c), {string(c.Kind), plain}, {c.Project, plain}, {c.Title, plain}})
	}
	var table, all strings.Builder
	into := o
	into.to, into.before = &table, nil
	into.table([]string{"ID", "AGE", "MACHINE", "KIND", "PROJECT", "TITLE"}, rows)
	for i, line := range strings.SplitAfter(table.String(), "\n") {
		if all.WriteString(line); i > 0 && i <= len(items) && items[i-1].Snippet != "" {
			all.WriteString("    " + o.highlight(items[i-1].Snippet, items[i-1].Matches) + "\n")
		}
	}
	o.write(all.String())
}

func (o output) highlight(text string, matches []string) (painted string) {
	if o.width > 0 {
		text = displaywidth.TruncateString(text, max(o.width-4, 20), "…")
	}
	for {
		at, first := len(text), ""
		for _, match := range matches {
			if i := strings.Index(text, match); match != "" && i >= 0 && i < at {
				at, first = i, match
			}
		}
		painted += o.paint(cell{text[:at], dim}) + o.paint(cell{first, yellow})
		if text = text[at+len(first):]; text == "" {
			return painted
		}
	}
}

func (o output) pendingConversations(n int) {
	if n > 0 {
		o.styled(cell{fmt.Sprintf("Still indexing or copying: %d to go.", n), yellow})
	}
}

func (o output) conversationDetails(c api.Conversation) {
	var marks []string
	for _, mark := range []struct {
		is   bool
		text string
	}{{c.Live, "live"}, {c.Archived, "archived"}, {c.Private, "private"}, {c.Mirrored, "mirrored here"}, {c.Missing, "the CLI's file is gone"}} {
		if mark.is {
			marks = append(marks, mark.text)
		}
	}
	const minute = "2006-01-02 15:04"
	o.fields("id", c.ID, "title", c.Title, "machine", conversationMachine(c).text, "kind", strings.TrimSpace(string(c.Kind)+" "+c.Model),
		"project", c.Project, "folder", c.Dir, "branch", c.Branch, "session", c.Session, "agent", string(c.Agent), "subagent of", c.SubagentOf,
		"time", c.Started.Local().Format(minute)+" to "+c.Updated.Local().Format(minute),
		"turns", strconv.Itoa(c.Turns), "tokens", tokenCount(c.Tokens.Total()), "state", strings.Join(marks, ", "))
}

func (o output) transcript(entries []api.TranscriptEntry) {
	indent := func(text, with string) string { return with + strings.ReplaceAll(text, "\n", "\n"+with) }
	for _, e := range entries {
		ending := cell{}
		if e.Failed && e.Exit != nil {
			ending = cell{fmt.Sprintf("  (exit status %d)", *e.Exit), red}
		} else if e.Failed {
			ending = cell{"  (failed or refused)", red}
		}
		switch e.Type {
		case api.EntryPrompt:
			o.styled(cell{"\n" + indent(e.Text, "> ") + "\n", cyan})
		case api.EntryAnswer:
			o.line("%s", e.Text)
		case api.EntryCommand:
			o.styled(cell{indent("$ "+e.Text, "  "), dim}, ending)
		case api.EntryEdit:
			o.styled(cell{"  edited " + e.Text, green})
		case api.EntryTool:
			o.styled(cell{"  " + e.Text, dim}, ending)
		default:
			o.styled(cell{indent(e.Text, "  "), yellow})
		}
	}
}

func (o output) pastTree(nodes []api.PastAgent) {
	var rows [][]cell
	for _, n := range nodes {
		rows = append(rows, []cell{{n.ID, bold}, {string(n.Agent), plain}, conversationAge(n.Conversation), conversationMachine(n.Conversation),
			{strings.Repeat("· ", n.Depth) + n.Name, plain}, {n.Title, dim}})
	}
	o.table([]string{"ID", "AGENT", "AGE", "MACHINE", "NAME", "TITLE"}, rows)
	for _, n := range nodes {
		for _, note := range n.Notes {
			o.styled(cell{n.ID + ": " + note, yellow})
		}
	}
}

// tokenCount writes a number with its thousands set apart.
func tokenCount(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", tokenCount(n/1000), n%1000)
}

// shownDays keeps the table of days to a screen; --json has them all.
const shownDays = 14

func (o output) historyTotals(t api.HistoryTotals) {
	var rows [][]cell
	add := func(s api.TokenSum, as style) {
		rows = append(rows, []cell{{s.Name, as}, {strconv.Itoa(s.Conversations), as}, {tokenCount(s.Tokens.Input), as}, {tokenCount(s.Tokens.Output), as},
			{tokenCount(s.Tokens.CacheRead), as}, {tokenCount(s.Tokens.CacheWrite), as}, {tokenCount(s.Tokens.Total()), as}})
	}
	add(api.TokenSum{Name: "all", Conversations: t.Conversations, Tokens: t.Tokens}, bold)
	for i, sums := range [][]api.TokenSum{t.Projects, t.Machines, t.Kinds, t.Days[max(0, len(t.Days)-shownDays):]} {
		if len(sums) > 0 {
			rows = append(rows, nil, []cell{{[]string{"PROJECT", "MACHINE", "KIND", "LAST DAYS"}[i], dim}})
		}
		for _, s := range sums {
			add(s, plain)
		}
	}
	o.table([]string{"", "CONVERSATIONS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "TOTAL"}, rows)

	var lost []string
	u := t.Unreadable
	for i, n := range []int{u.Malformed, u.Unknown, u.Oversized, u.InvalidUTF8, u.Rewritten, u.Removed, u.Failed} {
		if n > 0 {
			lost = append(lost, fmt.Sprintf("%s: %d", []string{"torn or malformed lines", "unknown records", "oversized records", "records with invalid UTF-8",
				"rewritten files", "removed files", "unreadable files"}[i], n))
		}
	}
	if lost != nil {
		o.styled(cell{"\nIn this machine's transcripts, " + strings.Join(lost, "; ") + ".", dim})
	}
	o.pendingConversations(t.Pending)
}
