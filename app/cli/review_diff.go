package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"hesper/node/api"
)

// wholeDiff is all pages of a diff, with its evidence.
type wholeDiff struct {
	api.Diff
	Evidence *api.Evidence `json:"evidence,omitempty"`
}

func showDiff(s *session) error {
	var whole wholeDiff
	params := api.DiffRequest{Target: s.target(), Words: (s.out.colour || s.Bool("json")) && !s.Bool("stat"), Remember: true}
	var evidence errgroup.Group
	if !s.Bool("no-evidence") {
		evidence.Go(func() error {
			found, err := api.ReviewEvidence.Call(s.Context.Context, s, s.target())
			whole.Evidence = &found
			return err
		})
	}
	for more := true; more; more = params.From != 0 {
		page, err := api.ReviewDiff.Call(s.ctx, s, params)
		if err != nil {
			return err
		}
		page.Files = slices.Insert(page.Files, 0, whole.Files...)
		whole.Diff, params.From, params.Version = page, page.Next, page.Version
	}
	if err := evidence.Wait(); err != nil {
		whole.Evidence = &api.Evidence{Unknown: err.Error()}
	} else if whole.Evidence != nil && whole.Evidence.Version != whole.Version {
		whole.Evidence = &api.Evidence{Unknown: "the files are changing"}
	}
	return s.print(whole, func() { s.out.diff(whole, s.Bool("stat")) })
}

func (o output) diff(d wholeDiff, filesOnly bool) {
	if len(d.Files) == 0 {
		o.line("Nothing to review.")
		o.notes(d.Notes)
		if d.Uncommitted {
			o.line("Commits on %s still hold changes that were rejected or undone. `hesperctl review accept` commits their removal.", d.Branch)
		} else if d.MergeInto != "" {
			o.line("`hesperctl review merge` brings %s to %s.", d.Branch, d.MergeInto)
		}
		return
	}
	title := describeSize(d.Size)
	if d.Branch != "" {
		title += " on " + d.Branch
	}
	o.styled(cell{title, bold}, cell{"  version " + d.Version, dim})
	o.notes(d.Notes)
	if d.Evidence != nil {
		o.evidence(*d.Evidence)
	}
	var text strings.Builder
	var rows [][]cell
	for _, f := range d.Files {
		heading := []cell{
			{api.Line(f.Path, 4096), bold}, {f.Status, plain}, {fmt.Sprintf("+%d -%d", f.Added, f.Removed), dim}, {strings.Join(f.Risks, ", "), yellow},
		}
		if rows = append(rows, heading); filesOnly {
			continue
		}
		text.WriteString("\n" + o.spaced(heading...))
		for _, h := range f.Hunks {
			origin := ""
			if d.Evidence != nil {
				origin = cmp.Or(d.Evidence.Origins[h.ID].Text, "origin unknown")
			}
			text.WriteString(o.spaced(cell{"hunk " + h.ID, cyan}, cell{api.Line(h.Header+h.Summary, 4096), cyan}, cell{origin, dim}))
			o.hunk(&text, h)
		}
	}
	if filesOnly {
		o.line("")
		o.table(nil, rows)
	}
	o.write(text.String())
}

// spaced is a line of the cells that have text.
func (o output) spaced(cells ...cell) string {
	var painted []string
	for _, c := range cells {
		if c.text != "" {
			painted = append(painted, o.paint(c))
		}
	}
	return strings.Join(painted, "  ") + "\n"
}

func (o output) hunk(to *strings.Builder, h api.Hunk) {
	if h.Text == "" {
		return
	} else if !o.colour {
		to.WriteString(api.Plain(h.Text))
		to.WriteByte('\n')
		return
	}
	marks := map[int][][]int{}
	for _, span := range h.Words {
		if len(span) == 3 {
			marks[span[0]] = append(marks[span[0]], span[1:])
		}
	}
	colours := map[string]style{"+": green, "-": red, `\`: dim}
	for i, line := range strings.Split(h.Text, "\n") {
		colour, runes, done := colours[line[:min(1, len(line))]], []rune(line), 0
		for _, span := range marks[i] {
			if start, end := span[0], span[1]; done <= start && start <= end && end <= len(runes) {
				to.WriteString(o.paint(cell{string(runes[done:start]), colour}) + o.paint(cell{string(runes[start:end]), colour + ";7"}))
				done = end
			}
		}
		to.WriteString(o.paint(cell{string(runes[done:]), colour}) + "\n")
	}
}

func (o output) evidence(e api.Evidence) {
	switch {
	case e.Unknown != "":
		o.line("Whether tests ran is unknown: %s.", e.Unknown)
	case len(e.Checks) == 0:
		o.styled(cell{"The transcript shows no test, build or lint command.", yellow})
	}
	outcomes := map[string]style{api.CheckPassed: green, api.CheckFailed: red, api.CheckUnknown: yellow}
	ages := map[string]cell{
		api.CheckCurrent: {"after the last edit", plain},
		api.CheckStale:   {"before the last edit", yellow},
		api.CheckUnknown: {"unknown if after the last edit", yellow},
	}
	var rows [][]cell
	for _, run := range e.Checks {
		rows = append(rows, []cell{{run.Kind, dim}, {run.Outcome, outcomes[run.Outcome]}, ages[run.Age], {run.Command, plain}, {run.Why, dim}})
	}
	o.table(nil, rows)
	number := func(turn string) int { n, _ := strconv.Atoi(turn); return n }
	rows = nil
	for _, turn := range slices.SortedFunc(maps.Keys(e.Prompts), func(a, b string) int { return number(a) - number(b) }) {
		rows = append(rows, []cell{{"turn " + turn, dim}, {api.Line(e.Prompts[turn], 100), plain}})
	}
	o.table(nil, rows)
}
