package vt

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"hesper/node/nodetest"
)

// judge is a tmux server of the test's own.
type judge struct {
	t        *testing.T
	dir      string
	sessions int
}

func newJudge(t *testing.T) *judge {
	nodetest.Tool(t, "tmux")
	j := &judge{t: t, dir: t.TempDir()}
	j.write("tmux.conf", []byte("set -g status off\nset -g exit-empty off\nset -g history-limit 10000\n"+
		"set -g scroll-on-clear off\nset -g default-terminal xterm-256color\nset -g default-shell /bin/sh\n"))
	j.tmux("start-server")
	t.Cleanup(func() { j.tmux("kill-server") })
	return j
}

func (j *judge) write(name string, data []byte) {
	if err := os.WriteFile(filepath.Join(j.dir, name), data, 0o600); err != nil {
		j.t.Fatal(err)
	}
}

func (j *judge) tmux(args ...string) string {
	j.t.Helper()
	cmd := exec.Command("tmux", append([]string{"-u", "-S", "socket", "-f", "tmux.conf"}, args...)...)
	cmd.Dir, cmd.Env = j.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + j.dir, "LANG=C.UTF-8"}
	out, err := cmd.Output()
	if err != nil {
		j.t.Fatalf("tmux %v: %v", args, err)
	}
	return string(out)
}

// start runs a shell command in a new session, which later commands address.
func (j *judge) start(cols, rows int, command string) {
	if j.sessions++; j.sessions > 1 {
		j.tmux("kill-session")
	}
	j.tmux("new-session", "-d", "-x", strconv.Itoa(cols), "-y", strconv.Itoa(rows), "-c", j.dir, command)
}

func (j *judge) show(cols, rows int, output []byte) {
	j.write("output", append(bytes.Clone(output), "\x1b]2;shown\a"...))
	j.start(cols, rows, "stty raw -echo; cat output; exec cat >/dev/null")
	nodetest.Await(j.t, "tmux to show the output", func() bool { return j.tmux("display", "-p", "#{pane_title}") == "shown\n" })
}

// cursorFormat keeps tmux's cursor on the screen while a wrap is pending.
const cursorFormat = "#{?#{==:#{cursor_x},#{pane_width}},#{e|-:#{pane_width},1},#{cursor_x}} #{cursor_y} #{cursor_flag} #{alternate_on}"

// tmuxOverline is how capture-pane spells SGR 53.
var tmuxOverline = regexp.MustCompile(`([[;])5:3([;m])`)

// compare checks text, cursor and styles against what tmux shows.
func (j *judge) compare(term *Terminal) error {
	cols, rows := term.Size()
	parts := strings.Split(j.tmux("display", "-p", cursorFormat, ";",
		"capture-pane", "-p", ";", "capture-pane", "-peN"), "\n")
	text, styled := parts[1:1+rows], parts[1+rows:1+2*rows]
	if want := strings.TrimRight(strings.Join(text, "\n"), "\n"); term.Text() != want {
		return fmt.Errorf("we show\n%s\n--- and tmux\n%s", term.Text(), want)
	}
	c, flag := term.Cursor(), map[bool]int{true: 1}
	if got := fmt.Sprint(c.X, c.Y, flag[c.Visible], flag[term.Modes().AltScreen]); got != parts[0] {
		return fmt.Errorf("our cursor and screen are %s, and tmux's %s", got, parts[0])
	}
	theirs := New(cols, rows, Options{})
	for y, line := range styled {
		feed(theirs, fmt.Sprintf("\x1b[%dH%s", y+1, tmuxOverline.ReplaceAllString(line, "${1}53$2")))
		// The capture leaves out the erased cells that end a row.
		for x := range theirs.row().cells {
			got, want := term.Cell(x, y), theirs.Cell(x, y)
			if x == cols-1 && want.Text == " " {
				break // top erases after a full row, which takes this cell everywhere but in tmux
			}
			if got.Link, want.Link = "", ""; got != want {
				return fmt.Errorf("cell %d,%d is %+v, and tmux's %+v", x, y, got, want)
			}
		}
	}
	return nil
}

// check has tmux judge the terminal on output, and then on its own redraw.
func (j *judge) check(cols, rows int, output []byte) {
	j.t.Helper()
	term := feed(New(cols, rows, Options{}), output)
	j.show(cols, rows, output)
	if err := j.compare(term); err != nil {
		j.t.Fatalf("after %.2000q:\n%v", output, err)
	}
	j.show(cols, rows, term.AppendRedraw(nil, MaxScrollback))
	if err := j.compare(term); err != nil {
		j.t.Fatalf("after the redraw of %.2000q:\n%v", output, err)
	}
}

func recording(t testing.TB, name string) []byte {
	packed, err := os.ReadFile(filepath.Join("testdata", name+".raw.gz"))
	if err != nil {
		t.Fatal(err)
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	output, err := io.ReadAll(r)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

func TestRecordingsMatchTmux(t *testing.T) {
	t.Parallel()
	j := newJudge(t)
	for _, name := range []string{"claude-turn", "claude-states", "codex-turn", "codex-states", "opencode-turn"} {
		output := recording(t, name)
		for quarter := 1; quarter < 4; quarter++ {
			j.check(120, 40, output[:bytes.LastIndex(output[:len(output)*quarter/4], []byte("\x1b["))])
		}
		j.check(120, 40, output)
	}
}

func TestProgramsMatchTmux(t *testing.T) {
	t.Parallel()
	type step struct{ keys, shows string }
	programs := map[string]struct {
		args  string
		steps []step
	}{
		"vim": {"-u NONE -i NONE -n -N --cmd 'syntax on' -c 'set number cursorline' sample.c", []step{
			{"", "line_1 "}, {"150G", "line_150"}, {":split\r3\x05\x19ddOnew 漢字 text\x1b", "new 漢字"}, {":vsplit\rG", "line_200"},
		}},
		"less": {"-R sample.c", []step{{"", "line_1 "}, {"G", "line_200"}, {"kkkkk?line_50\r", "line_51"}}},
		"top":  {"", []step{{"", "PID"}, {"?", "elp"}}},
	}
	for name, program := range programs {
		t.Run(name, func(t *testing.T) {
			nodetest.Tool(t, name)
			j := newJudge(t)
			var sample []byte
			for i := range 200 {
				sample = fmt.Appendf(sample, "int line_%d = %d;\t/* %s */\n", i+1, i, strings.Repeat("é漢 ", i%23))
			}
			j.write("sample.c", sample)
			j.write("log", nil)
			j.start(80, 24, "read go; exec "+name+" "+program.args)
			j.tmux("pipe-pane", "cat >>"+filepath.Join(j.dir, "log"), ";", "send-keys", "Enter")
			for _, step := range program.steps {
				j.tmux("send-keys", "-l", step.keys)
				nodetest.Eventually(t, func() error {
					output, err := os.ReadFile(filepath.Join(j.dir, "log"))
					if err != nil {
						return err
					}
					term := feed(New(80, 24, Options{}), output)
					if !strings.Contains(term.Text(), step.shows) {
						return fmt.Errorf("no %q in\n%s", step.shows, term.Text())
					}
					return j.compare(term)
				})
			}
		})
	}
}

// agreed are the fragments on which tmux and xterm agree, provided that no wrap
// is pending.
var agreed = strings.Split("a|hello |0123456789|  |e\u0301|\r|\n|\r\n|\t|\x1b7\x1b[#;#Hx\x1b8|\x1bD|\x1bE|\x1bM|\x1bH|\x1b[#;#H|\x1b[#;1#H|"+
	"\x1b[#A|\x1b[#B|\x1b[#C|\x1b[#D|\x1b[#E|\x1b[#F|\x1b[#G|\x1b[#d|\x1b[#Z|\x1b[J|\x1b[1J|\x1b[K|\x1b[1K|\x1b[2K|\x1b[#X|\x1b[#P|"+
	"\x1b[1#G\x1b[2@|\x1b[r\x1b[#H\x1b[L|\x1b[2;7r\x1b[4H\x1b[#M|\x1b[3;6r\x1b[4H\x1b[#L|\x1b[#S|\x1b[#T|\rz\x1b[#b|\x1b[#;5r|\x1b[#;1#r|\x1b[r|\x1b[g|"+
	"\x1b[m|\x1b[#m|\x1b[2#m|\x1b[3#;4#m|\x1b[9#;10#m|\x1b[38;5;1#m|\x1b[48;2;#;#;#m|\x1b[4:3;58:2::#:#:#m|\x1b[53m|"+
	"\r\x1b[4hin\x1b[4l|\x1b[?25l|\x1b[?25h", "|")

func TestGeneratedOutputMatchesTmux(t *testing.T) {
	t.Parallel()
	j := newJudge(t)
	for seed := range uint64(25 * scale) {
		random, term := rand.New(rand.NewPCG(seed, 3)), New(24, 8, Options{})
		var output []byte
		for range 10 + random.IntN(150) {
			next := generate(random, agreed, 1)
			if feed(term, next).cur.wrapNext {
				next = append(next, 'w')
				feed(term, "w")
			}
			output = append(output, next...)
		}
		j.check(24, 8, append(output, "\r\x1b[2Kx漢字😀かな漢字😀かな漢字😀かな"...))
	}
}

func TestScrollbackAndReflowMatchTmux(t *testing.T) {
	t.Parallel()
	j := newJudge(t)
	var output []byte
	for i := range 40 {
		output = fmt.Appendf(output, "\x1b[3%dm%d %s\r\n", i%8, i, strings.Repeat("word漢", i%9))
	}
	for _, region := range []string{"1;5", "3;6"} {
		output = fmt.Appendf(output, "\x1b[%sr\x1b[9B\x1b[5H\nin region %[1]s\r\n\n\n\n\n\n\n\x1b[r\x1b[8H", region)
		output = append(output, strings.Repeat("a line that is long enough to wrap once or twice\r\n", 4)+"$ "...)
	}
	term := feed(New(40, 8, Options{}), output)
	j.show(40, 8, output)
	for _, size := range [][2]int{{40, 8}, {40, 5}, {40, 12}, {17, 12}, {60, 12}} {
		term.Resize(size[0], size[1])
		j.tmux("resize-window", "-x", strconv.Itoa(size[0]), "-y", strconv.Itoa(size[1]))
		// tmux misplaces its cursor when it reflows wide characters.
		requireSame(t, "screen", strings.Split(term.Text(), "\n"), strings.Split(strings.TrimRight(j.tmux("capture-pane", "-p"), "\n"), "\n"))
		if c := term.Cursor(); c.X != 2 || term.Cell(0, c.Y).Text != "$" {
			t.Fatalf("at %v the cursor left the prompt for %+v", size, c)
		}
		history := strings.Fields(j.tmux("capture-pane", "-pJ", "-S", "-", "-E", "-1"))
		requireSame(t, "scrollback", strings.Fields(strings.Join(term.Scrollback(MaxScrollback), "\n")), history)
	}
}
