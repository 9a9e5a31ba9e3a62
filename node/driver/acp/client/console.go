package client

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/term"

	"hesper/node/api"
	"hesper/node/driver/acp"
)

type style string

const (
	plain  style = "0"
	bold   style = "1"
	faint  style = "2"
	red    style = "31"
	yellow style = "33"
	cyan   style = "36"
)

var errLeft = errors.New("the person left")

// console is the conversation, with a line to type on below it.
type console struct {
	*keys
	editor  *term.Terminal
	restore *term.State
	cols    atomic.Int32
	close   func()
}

func openConsole(interrupt func()) (*console, error) {
	c := &console{keys: &keys{from: os.Stdin, interrupt: interrupt}}
	var err error
	if c.restore, err = term.MakeRaw(0); err != nil {
		return nil, fmt.Errorf("hesper-acp needs a terminal: %w", err)
	}
	c.editor = term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{c.keys, os.Stdout}, acp.Prompt)
	c.editor.SetBracketedPasteMode(true)
	c.close = sync.OnceFunc(func() {
		c.editor.SetBracketedPasteMode(false)
		_ = term.Restore(0, c.restore)
	})
	c.resize()
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	go func() {
		for range resized {
			c.resize()
		}
	}()
	return c, nil
}

func (c *console) resize() {
	if cols, rows, err := term.GetSize(0); err == nil {
		c.cols.Store(int32(cols))
		_ = c.editor.SetSize(cols, rows)
	}
}

func (c *console) width() int { return int(c.cols.Load()) }

// print adds lines above the one being typed. The text stays text.
func (c *console) print(s style, text string) {
	fmt.Fprintf(c.editor, "\x1b[%sm%s\x1b[m\n", s, api.Plain(text))
}

// readPrompts calls submit for each line, until Ctrl-D.
func (c *console) readPrompts(submit func(string)) error {
	for {
		line, err := c.editor.ReadLine()
		if errors.Is(err, io.EOF) {
			return errLeft
		} else if err != nil {
			return err
		}
		// The turn shows the prompt, so the rows it was typed on go.
		fmt.Printf("\x1b[%dA\x1b[J", 1+(len([]rune(line))+2)/max(1, c.width()))
		if line = c.expand(line); strings.TrimSpace(line) != "" {
			submit(line)
		}
	}
}
