package cli

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"

	"hesper/node/api"
	"hesper/pty/vt"
)

func replayConversation(s *session) error {
	if !s.Bool("terminal") && !s.IsSet("cast") && !s.IsSet("at") && !s.IsSet("speed") {
		return s.showConversation(false)
	}
	if speed := s.Float64("speed"); !(speed >= 0.01 && speed <= 1000) {
		return misuse(s.Context, "--speed is from 0.01 to 1000")
	}
	var cast strings.Builder
	if err := api.HistoryReplay.Follow(s.ctx, s, s.conversation(), func(c api.Cast) error { cast.WriteString(c.Lines); return nil }); err != nil {
		return err
	}
	// What another machine sent is written anew, so it cannot carry an escape.
	r, err := parseCast(cast.String())
	if err != nil {
		return err
	}
	switch file := s.String("cast"); {
	case file == "-":
		_, err = os.Stdout.Write(r.asciicast())
		return err
	case file != "":
		if err := os.WriteFile(file, r.asciicast(), 0o600); err != nil {
			return err
		}
		return s.print(map[string]string{"file": file}, func() { s.out.line("Wrote %s.", file) })
	case s.out.width > 0 && term.IsTerminal(int(os.Stdin.Fd())) && !s.Bool("json"):
		return r.play(s.Duration("at"), s.Float64("speed"))
	case s.IsSet("at"):
		r.seek(s.Duration("at"))
	default:
		r.seek(r.length())
	}
	return s.print(api.Screen{Text: r.screen.Text()}, func() { s.out.line("%s", r.screen.Text()) })
}

type castHeader struct {
	Version   int   `json:"version"`
	Width     int   `json:"width"`
	Height    int   `json:"height"`
	Timestamp int64 `json:"timestamp"`
}

type castEvent struct {
	at         time.Duration
	code, data string
}

// recording is an asciicast, and the screen at one moment of it. Its output
// only ever reaches a terminal as that screen.
type recording struct {
	header castHeader
	events []castEvent

	screen *vt.Terminal
	view   vt.View
	now    time.Duration
	next   int
}

func parseCast(text string) (*recording, error) {
	r := &recording{}
	header, rest, _ := strings.Cut(text, "\n")
	err := json.Unmarshal([]byte(header), &r.header)
	for line := range strings.Lines(rest) {
		var seconds float64
		var e castEvent
		if err == nil {
			err = json.Unmarshal([]byte(line), &[]any{&seconds, &e.code, &e.data})
		}
		e.at = max(r.length(), time.Duration(math.Min(seconds, 1e9)*float64(time.Second)))
		r.events = append(r.events, e)
	}
	if err != nil {
		return nil, fmt.Errorf("the recording is not asciicast: %w", err)
	}
	return r, nil
}

func (r *recording) asciicast() []byte {
	out, _ := json.Marshal(r.header) // numbers and strings always encode
	for _, e := range r.events {
		line, _ := api.Marshal([]any{e.at.Round(100 * time.Microsecond).Seconds(), e.code, e.data})
		out = append(append(out, '\n'), line...)
	}
	return append(out, '\n')
}

func (r *recording) length() time.Duration {
	if len(r.events) == 0 {
		return 0
	}
	return r.events[len(r.events)-1].at
}

// seek goes back by playing from the start, which takes a moment even for the longest.
func (r *recording) seek(to time.Duration) {
	to = min(max(to, 0), r.length())
	if r.screen == nil || to < r.now {
		r.screen, r.view, r.next = vt.New(r.header.Width, r.header.Height, vt.Options{ScrollbackBytes: -1}), vt.View{}, 0
	}
	for r.now = to; r.next < len(r.events) && r.events[r.next].at <= to; r.next++ {
		var cols, rows int
		if e := r.events[r.next]; e.code == "o" {
			_, _ = r.screen.Write([]byte(e.data)) // never fails
		} else if _, err := fmt.Sscanf(e.data, "%dx%d", &cols, &rows); e.code == "r" && err == nil {
			r.screen.Resize(cols, rows)
		}
	}
}

// ownKeys undoes the input modes that the recorded program had asked for.
const ownKeys = "\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1004l\x1b[?2004l\x1b[?2031l\x1b[?1l\x1b[=0u\x1b[>4m"

func (r *recording) draw(state string) error {
	cols, rows, err := term.GetSize(int(os.Stdout.Fd()))
	if err != nil {
		return err
	}
	if r.view.Cols != cols || r.view.Rows != max(1, rows-1) {
		r.view = vt.View{Cols: cols, Rows: max(1, rows-1)}
	}
	status := fmt.Sprintf(" %s / %s  %s  space: pause  left, right: 5 s  0-9: jump  +, -: speed  q: quit ", r.now.Truncate(time.Second), r.length().Truncate(time.Second), state)
	_, err = os.Stdout.Write(fmt.Appendf(r.screen.AppendUpdate(nil, &r.view), "%s\x1b7\x1b[%d;1H\x1b[0;7m%.*s\x1b[m\x1b[K\x1b8", ownKeys, rows, cols-1, status))
	return err
}

func (r *recording) play(from time.Duration, speed float64) error {
	before, err := term.MakeRaw(int(os.Stdin.Fd()))
	if err != nil {
		return err
	}
	fmt.Print(vt.Enter + "\x1b[?1049h")
	defer func() {
		fmt.Print(ownKeys + "\x1b[?1049l" + vt.Leave)
		_ = term.Restore(int(os.Stdin.Fd()), before)
	}()
	signals, keys := make(chan os.Signal, 1), make(chan string)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	go readReplayKeys(keys) // ends with the process

	r.seek(from)
	for paused := false; ; {
		state, began := fmt.Sprintf("%gx", speed), time.Now()
		var frame <-chan time.Time
		switch {
		case r.next == len(r.events):
			state = "ended"
		case paused:
			state = "paused"
		default:
			frame = time.After(min(max(time.Duration(float64(r.events[r.next].at-r.now)/speed), time.Second/60), time.Second/2))
		}
		if err := r.draw(state); err != nil {
			return err
		}
		select {
		case <-frame:
			r.seek(r.now + time.Duration(float64(time.Since(began))*speed))
		case sig := <-signals:
			if sig != syscall.SIGWINCH {
				return nil
			}
		case key := <-keys:
			switch key {
			case "", "q", "\x03", "\x1b":
				return nil
			case " ":
				paused = !paused
			case "\x1b[C", "l":
				r.seek(r.now + 5*time.Second)
			case "\x1b[D", "h":
				r.seek(r.now - 5*time.Second)
			case "+", "=":
				speed = min(speed*2, 1024)
			case "-":
				speed = max(speed/2, 1.0/16)
			case "0", "1", "2", "3", "4", "5", "6", "7", "8", "9":
				r.seek(r.length() * time.Duration(key[0]-'0') / 10)
			}
		}
	}
}

// readReplayKeys sends single bytes and the sequences of arrows, and closes keys when input ends.
func readReplayKeys(keys chan<- string) {
	defer close(keys)
	for buffer := make([]byte, 256); ; {
		n, err := os.Stdin.Read(buffer)
		if err != nil {
			return
		}
		for typed := string(buffer[:n]); typed != ""; {
			size := 1
			if strings.HasPrefix(typed, "\x1b[") {
				size = min(3, len(typed))
			}
			keys <- typed[:size]
			typed = typed[size:]
		}
	}
}
