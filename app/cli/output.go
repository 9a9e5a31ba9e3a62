package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/clipperhouse/displaywidth"
	"golang.org/x/term"

	"hesper/node/api"
)

// style is the SGR parameters of a piece of text.
type style string

const (
	plain  style = ""
	bold   style = "1"
	dim    style = "2"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
	cyan   style = "36"
)

// cell is text with a style. The text itself can never carry an escape.
type cell struct {
	text  string
	style style
}

// output writes for people. Everything passes through api.Plain.
type output struct {
	to     io.Writer
	colour bool
	width  int // 0 if it is not a terminal
	before func()
}

func newOutput(to *os.File) output {
	width, _, err := term.GetSize(int(to.Fd()))
	return output{to: to, width: max(width, 0), colour: err == nil && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (o output) write(text string) {
	if o.before != nil {
		o.before()
	}
	_, _ = io.WriteString(o.to, text)
}

func (o output) paint(c cell) string {
	if text := api.Plain(c.text); !o.colour || c.style == plain || text == "" {
		return text
	}
	return "\x1b[" + string(c.style) + "m" + api.Plain(c.text) + "\x1b[m"
}

// line prints formatted text and a newline.
func (o output) line(format string, args ...any) { o.styled(cell{text: fmt.Sprintf(format, args...)}) }

// styled prints cells side by side, and a newline.
func (o output) styled(cells ...cell) {
	var b strings.Builder
	for _, c := range cells {
		b.WriteString(o.paint(c))
	}
	o.write(b.String() + "\n")
}

// table prints aligned rows under a header, which may be nil. On a terminal
// the last column is cut to fit.
func (o output) table(header []string, rows [][]cell) {
	if header != nil {
		top := make([]cell, len(header))
		for i, title := range header {
			top[i] = cell{title, dim}
		}
		rows = append([][]cell{top}, rows...)
	}
	var widths []int
	for _, row := range rows {
		widths = append(widths, make([]int, max(0, len(row)-len(widths)))...)
		for i := range row {
			row[i].text = api.Line(row[i].text, 1024)
			widths[i] = max(widths[i], displaywidth.String(row[i].text))
		}
	}
	var text []byte
	for _, row := range rows {
		used := 0
		for i, c := range row {
			if i == len(row)-1 && header != nil && o.width > 0 {
				c.text = displaywidth.TruncateString(c.text, max(o.width-used, 12), "…")
			}
			if text = append(text, o.paint(c)...); i < len(row)-1 {
				text = append(text, strings.Repeat(" ", widths[i]-displaywidth.String(c.text)+2)...)
			}
			used += widths[i] + 2
		}
		text = append(bytes.TrimRight(text, " "), '\n')
	}
	o.write(string(text))
}

// fields prints pairs of label and value, leaving out the empty values.
func (o output) fields(pairs ...string) {
	var rows [][]cell
	for i := 0; i+1 < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			rows = append(rows, []cell{{pairs[i], dim}, {pairs[i+1], plain}})
		}
	}
	o.table(nil, rows)
}

// ago is the time since t in its largest unit, such as "5m".
func ago(t time.Time) string {
	switch d := max(time.Since(t), 0); {
	case t.IsZero():
		return ""
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	default:
		return fmt.Sprintf("%dd", d/(24*time.Hour))
	}
}

func printError(to *os.File, e *api.Error, asJSON bool) {
	if asJSON {
		_ = json.NewEncoder(to).Encode(map[string]*api.Error{"error": e})
		return
	}
	out := newOutput(to)
	out.styled(cell{"error: ", red}, cell{e.Message, plain})
	if e.Hint != "" {
		out.styled(cell{"hint: ", dim}, cell{e.Hint, plain})
	}
}

// progress shows long work on standard error: on one line of a terminal, and
// otherwise a line for each new stage.
type progress struct {
	out   output
	quiet bool
	last  string
}

func newProgress(quiet bool) *progress { return &progress{out: newOutput(os.Stderr), quiet: quiet} }

func (p *progress) show(step api.Step) {
	text := api.Line(step.Text, 400)
	switch {
	case p.quiet:
		return
	case p.out.width > 0:
		line := text
		if step.Total > 0 {
			line = fmt.Sprintf("%3d%% %s", 100*step.Done/step.Total, text)
		}
		p.out.write("\r\x1b[K" + displaywidth.TruncateString(line, p.out.width-1, "…"))
	case text != p.last:
		p.out.line("%s", text)
	}
	p.last = text
}

func (p *progress) clear() {
	if p.out.width > 0 && p.last != "" {
		p.out.write("\r\x1b[K")
		p.last = ""
	}
}
