package driver

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"hesper/pty/keeper"
	"hesper/pty/vt"
)

// Screen is an agent's terminal at one moment.
type Screen struct {
	// Lines are the rows, without trailing blanks. In Solid, faint text such
	// as a placeholder is blank too.
	Lines, Solid  []string
	X, Y          int // the cursor
	CursorVisible bool
	Paste         bool // the program wants pastes bracketed
	Raw           bool // it reads keys, where otherwise the terminal collects lines
	Title         string
	Output        uint64 // how much the program has written

	seq              uint64
	kitty, appCursor bool
}

func readScreen(ctx context.Context, runDir string) (*Screen, error) {
	live, err := keeper.ReadScreen(ctx, runDir, 0)
	if err != nil {
		return nil, err
	}
	if live.Final {
		return nil, keeper.ErrGone
	}
	s := newScreen(live.Terminal)
	s.seq, s.Output, s.Raw = live.Seq, live.Output, live.Raw
	return s, nil
}

func newScreen(t *vt.Terminal) *Screen {
	cursor, modes := t.Cursor(), t.Modes()
	s := &Screen{X: cursor.X, Y: cursor.Y, CursorVisible: cursor.Visible, Title: t.Title(),
		Paste: modes.BracketedPaste, kitty: modes.KittyKeyboard != 0, appCursor: modes.AppCursor}
	cols, rows := t.Size()
	for y := range rows {
		var line, solid strings.Builder
		for x := range cols {
			cell := t.Cell(x, y)
			line.WriteString(cell.Text)
			// A drawn cursor hides that the placeholder's first letter is faint.
			if cell.Attrs&vt.Faint != 0 || cell.Attrs&vt.Inverse != 0 && t.Cell(x+cell.Width, y).Attrs&vt.Faint != 0 {
				cell.Text = strings.Repeat(" ", cell.Width)
			}
			solid.WriteString(cell.Text)
		}
		s.Lines = append(s.Lines, strings.TrimRight(line.String(), " "))
		s.Solid = append(s.Solid, strings.TrimRight(solid.String(), " "))
	}
	return s
}

var (
	promptRow   = regexp.MustCompile(`^(?:│ )?[❯›>](?:[ \x{a0}](.*?))?[ │]*$`)
	promptMark  = regexp.MustCompile(`^(?:│ )?[❯›>]`)
	ruleRow     = regexp.MustCompile(`^ ?[╭╰]?[─▔━]{3}`)
	selectedRow = regexp.MustCompile(`^([ │]*[❯›>] +)(\S.*)$`)
	numberedRow = regexp.MustCompile(`^[ │]*[❯›>]? *(\d+)\. +(\S.*)$`)
	continueRow = regexp.MustCompile(`(?i)press (enter|any key)|paste (the )?code|[(\[]y/n[)\]]|(sign|log) ?in|enter to (confirm|continue)`)
)

// Prompt reads the composer of a CLI that marks it with ❯, › or > at the left
// edge, below a rule or with the cursor in it. Menus and earlier prompts use
// the same marks, but have neither.
func (s *Screen) Prompt() Composer {
	if !s.Paste {
		return Hidden
	}
	for y, line := range slices.Backward(s.Lines) {
		if !promptRow.MatchString(line) {
			continue
		}
		ruled := y > 0 && ruleRow.MatchString(s.Lines[y-1])
		focused := s.CursorVisible && s.Y >= y && strings.HasPrefix(line, "›")
		if !ruled && !focused {
			return Hidden
		}
		typed := strings.Trim(promptMark.ReplaceAllString(s.Solid[y], ""), "│ \u00a0")
		more := y+1 < len(s.Lines) && !ruleRow.MatchString(s.Lines[y+1]) && (ruled || s.Solid[y+1] != "")
		if typed != "" || more {
			return Drafted
		}
		return Empty
	}
	return Hidden
}

// Busy reports whether the title or the screen says that a turn is running.
func (s *Screen) Busy() bool {
	return spins(s.Title) || slices.ContainsFunc(s.Lines, func(line string) bool { return strings.Contains(line, " to interrupt") })
}

func spins(title string) bool {
	r, _ := utf8.DecodeRuneInString(title)
	return r >= '⠀' && r <= '⣿' || r >= '◐' && r <= '◓'
}

// AsksToContinue reports whether the screen waits for a key or a login.
func (s *Screen) AsksToContinue() bool { return slices.ContainsFunc(s.Lines, continueRow.MatchString) }

// ShowsRequest reports whether a dialog about the request is open.
func (s *Screen) ShowsRequest(r Request) bool {
	menu, found := s.Menu()
	return found && strings.Contains(Squash(menu.Text), r.needle())
}

// Menu is a dialog as the screen shows it.
type Menu struct {
	Title, Text string
	Choices     []string
	Selected    int
}

func (m Menu) identity() string { return m.Title + "\n" + strings.Join(m.Choices, "\n") }

// Menu finds the lowest list with a selected row. Without one it still returns
// the screen's text.
func (s *Screen) Menu() (menu Menu, found bool) {
	top, first := 0, len(s.Lines)
	for y, line := range slices.Backward(s.Lines) {
		if selectedRow.MatchString(line) {
			if first = menu.readNumbered(s.Lines, y); len(menu.Choices) < 2 {
				first = menu.readAligned(s.Lines, y)
			}
			break
		}
	}
	if found = len(menu.Choices) > 1; !found {
		menu, first = Menu{}, len(s.Lines)
	}
	// The dialog begins below a rule, or where the conversation's last entry ends.
	for y, line := range s.Lines[:first] {
		if ruleRow.MatchString(line) || found && (strings.HasPrefix(line, "›") || strings.HasPrefix(line, "•") || strings.HasPrefix(strings.TrimSpace(line), "▸")) {
			top = y + 1
		}
	}
	var text []string
	for y := top; y < len(s.Lines); y++ {
		line := strings.Trim(s.Lines[y], "│ ")
		if Squash(line) == "" {
			continue
		}
		text = append(text, line)
		question, _, asks := strings.Cut(line+" ", "? ")
		switch {
		case !found || y >= first || strings.HasSuffix(menu.Title, "?"):
		case asks:
			menu.Title = question + "?"
		case menu.Title == "":
			menu.Title = line
		}
	}
	menu.Text = strings.Join(text, "\n")
	return menu, found
}

// readNumbered reads a numbered list that has row y in it, and returns its first row.
func (m *Menu) readNumbered(lines []string, y int) (first int) {
	if !numberedRow.MatchString(lines[y]) {
		return y
	}
	for first = y; first > 0; first-- {
		if match := numberedRow.FindStringSubmatch(lines[first]); match != nil && match[1] == "1" {
			break
		}
	}
	for i := first; i < len(lines); i++ {
		if match := numberedRow.FindStringSubmatch(lines[i]); match != nil {
			if i == y {
				m.Selected = len(m.Choices)
			}
			m.Choices = append(m.Choices, label(match[2]))
		}
	}
	return first
}

// readAligned reads the rows around y whose text starts in the same column.
func (m *Menu) readAligned(lines []string, y int) (first int) {
	selected := selectedRow.FindStringSubmatch(lines[y])
	aligned := func(i int) bool {
		if i < 0 || i >= len(lines) {
			return false
		}
		text := strings.TrimLeft(lines[i], "│ ")
		return text != "" && utf8.RuneCountInString(lines[i])-utf8.RuneCountInString(text) == utf8.RuneCountInString(selected[1])
	}
	for first = y; aligned(first - 1); {
		first--
	}
	m.Choices, m.Selected = nil, y-first
	for i := first; i == y || aligned(i); i++ {
		m.Choices = append(m.Choices, label(strings.TrimLeft(lines[i], "│ ❯›>")))
	}
	return first
}

// label cuts a choice at the gap before its description.
func label(row string) string {
	text, _, _ := strings.Cut(row, "  ")
	return strings.TrimRight(text, "│ ")
}
