package history

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"hesper/node/api"
	"hesper/node/history/index"
)

// The limits of a brief. Together they keep it near 40 KB at most.
const (
	briefTask      = 6000
	briefRequests  = 25
	briefRequest   = 400
	briefFiles     = 60
	briefCommands  = 12
	briefExchanges = 3
	briefMessage   = 3000
)

func (q *queries) brief(ctx context.Context, ref api.ConversationRef) (api.Brief, error) {
	q.own.settle(ctx)
	cs, err := q.find(ctx, ref)
	if err != nil {
		return api.Brief{}, err
	}
	text, err := q.briefOf(cs)
	return api.Brief{Text: text}, err
}

func (q *queries) briefOf(cs copies) (string, error) {
	if cs.readable() == nil {
		return "", q.noText(cs.head())
	}
	// A fork may hold only what came after its original's beginning.
	chain := []*index.Copy{cs.readable()}
	for chain[0].Continues != "" && len(chain) < maxDepth {
		earlier, err := index.Read(q.index, func(v *index.View) (copies, error) { return v.Copies(chain[0].Continues) })
		if err != nil {
			return "", err
		}
		if earlier.readable() == nil {
			break
		}
		chain = slices.Insert(chain, 0, earlier.readable())
	}
	d := digest{dir: cs.head().Dir, edited: map[string]bool{}}
	for i, c := range chain {
		err := q.entries(c, 0, func(_ int, e api.TranscriptEntry) bool {
			if i+1 < len(chain) && e.Time.After(chain[i+1].Started) {
				return false
			}
			d.add(e)
			return true
		})
		if err != nil {
			return "", err
		}
	}
	return d.write(q.describe(cs, nil)), nil
}

// exchange is a prompt and how its turn ended.
type exchange struct{ prompt, answer, note string }

// digest gathers what a brief says, in memory that does not grow with the text.
type digest struct {
	dir      string
	task     string
	turns    int
	recent   []exchange
	requests []string // the prompts between the task and the recent ones
	files    []string
	edited   map[string]bool
	commands []string
}

func keepLast[T any](list []T, n int, item T) []T { return append(list[max(0, len(list)-n+1):], item) }

func (d *digest) add(e api.TranscriptEntry) {
	if e.Type == api.EntryPrompt {
		if d.turns++; d.turns == 1 {
			d.task = bothEnds(e.Text, briefTask)
		}
		if d.turns > briefExchanges+1 {
			d.requests = keepLast(d.requests, briefRequests, api.Line(d.recent[0].prompt, briefRequest))
		}
		d.recent = keepLast(d.recent, briefExchanges, exchange{prompt: bothEnds(e.Text, briefMessage)})
	}
	if len(d.recent) == 0 {
		d.recent = []exchange{{}}
	}
	switch last := &d.recent[len(d.recent)-1]; e.Type {
	case api.EntryAnswer:
		last.answer, last.note = bothEnds(e.Text, briefMessage), ""
	case api.EntryNote:
		last.note = api.Line(e.Text, briefRequest)
	case api.EntryEdit:
		path := e.Text
		if rel, err := filepath.Rel(d.dir, path); err == nil && filepath.IsLocal(rel) {
			path = rel
		}
		if !d.edited[path] {
			d.edited[path], d.files = true, keepLast(d.files, briefFiles, api.Line(path, maxName))
		}
	case api.EntryCommand:
		d.commands = keepLast(d.commands, briefCommands, fmt.Sprintf("`%s`: %s", api.Line(e.Text, 300), outcome(e)))
	}
}

func outcome(e api.TranscriptEntry) string {
	switch {
	case e.Exit != nil:
		return fmt.Sprint("exit status ", *e.Exit)
	case e.Failed:
		return "failed or refused"
	}
	return "outcome unknown"
}

// bothEnds cuts the middle out of a long text: the end often holds the conclusion.
func bothEnds(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit/2]+"\n[…]\n"+text[len(text)-limit/2:], "")
	}
	return api.Plain(text)
}

func (d *digest) write(c api.Conversation) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Continuing: %s\n\nThis is a brief of an earlier %s conversation of %s, in %s on %s", c.Title, c.Kind, plural(d.turns, "turn"), api.Line(c.Dir, maxPath), c.Machine)
	if c.Branch != "" {
		fmt.Fprintf(&b, ", on the branch %s", c.Branch)
	}
	b.WriteString(". It is made of excerpts, and the files may have changed since.\n")
	quote := func(text string) { b.WriteString("> " + strings.ReplaceAll(text, "\n", "\n> ") + "\n") }
	list := func(title string, items []string, left int) {
		if len(items) > 0 {
			fmt.Fprintf(&b, "\n## %s\n\n", title)
			if left > 0 {
				fmt.Fprintf(&b, "- (%d earlier ones left out)\n", left)
			}
			b.WriteString("- " + strings.Join(items, "\n- ") + "\n")
		}
	}
	b.WriteString("\n## The task\n\n")
	quote(cmp.Or(d.task, "(not recorded)"))
	list("Later requests", d.requests, d.turns-1-briefExchanges-len(d.requests))
	list("Files changed", d.files, len(d.edited)-len(d.files))
	list("Last commands", d.commands, 0)
	b.WriteString("\n## Where it stopped\n")
	for i, x := range d.recent {
		if isTask := d.turns-len(d.recent)+i <= 0; !isTask {
			b.WriteString("\nThe person:\n")
			quote(x.prompt)
		}
		b.WriteString("\nThe agent:\n")
		quote(cmp.Or(x.answer, "(no answer)"))
		if x.note != "" {
			b.WriteString("\nThen: " + x.note + "\n")
		}
	}
	return b.String()
}
