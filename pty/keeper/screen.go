package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"hesper/pty/attach"
	"hesper/pty/vt"
)

const snapshotVersion = 1

// Screen is the caller's own copy of an agent's terminal.
type Screen struct {
	*vt.Terminal
	Seq     uint64    // the journal's last number at that moment
	Output  uint64    // bytes of output until then
	LastKey time.Time // when a person last typed; zero if never
	Raw     bool      // line editing by the kernel, which cuts long lines, is off
	Final   bool      // the agent has ended
}

// snapshot carries a screen as a redraw, which every version can read.
type snapshot struct {
	Version int       `json:"version"`
	Cols    int       `json:"cols"`
	Rows    int       `json:"rows"`
	Redraw  []byte    `json:"redraw"`
	Seq     uint64    `json:"seq"`
	Output  uint64    `json:"output"`
	LastKey time.Time `json:"lastKey,omitzero"`
	Raw     bool      `json:"raw,omitempty"`
}

func (s *snapshot) screen() *Screen {
	t := vt.New(s.Cols, s.Rows, vt.Options{})
	_, _ = t.Write(s.Redraw)
	return &Screen{Terminal: t, Seq: s.Seq, Output: s.Output, LastKey: s.LastKey, Raw: s.Raw}
}

// Screen returns the live screen with up to scrollback lines above it.
func (c *Client) Screen(ctx context.Context, scrollback int) (*Screen, error) {
	a, err := c.call(ctx, request{Op: opScreen, Scrollback: scrollback})
	if err != nil {
		return nil, err
	}
	if a.Screen == nil {
		return nil, errors.New("the keeper sent no screen")
	}
	return a.Screen.screen(), nil
}

// ReadScreen returns the live screen of the run in dir, or its final one. A
// keeper that vanished left none, so that screen is blank.
func ReadScreen(ctx context.Context, dir string, scrollback int) (*Screen, error) {
	screen, err := (&Client{dir: dir}).Screen(ctx, scrollback)
	if errors.Is(err, ErrGone) {
		return readFinal(dir)
	}
	return screen, err
}

func readFinal(dir string) (*Screen, error) {
	s := snapshot{Cols: DefaultCols, Rows: DefaultRows}
	data, err := os.ReadFile(filepath.Join(dir, finalFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	_ = json.Unmarshal(data, &s) // a file cut short reads as blank too
	if s.Version > snapshotVersion {
		return nil, fmt.Errorf("the screen's format %d needs a newer Hesper", s.Version)
	}
	screen := s.screen()
	screen.Final = true
	return screen, nil
}

// ServeFinal answers a viewer's Hello for a keeper that is gone: with its
// final screen, and an End.
func ServeFinal(w io.Writer, dir string, o attach.Options) error {
	screen, err := readFinal(dir)
	if err != nil {
		return err
	}
	var data []byte
	cols, rows := screen.Size()
	if follows(o, cols, rows) {
		data = screen.AppendRedraw(nil, o.Scrollback)
	} else {
		data = screen.AppendUpdate(nil, newView(o))
	}
	out := attach.AppendJSON(nil, attach.FrameWelcome, attach.Welcome{ReadOnly: true})
	out = attach.AppendRedraw(out, cols, rows, data)
	_, err = w.Write(attach.AppendJSON(out, attach.FrameEnd, attach.End{Reason: attach.Exited}))
	return err
}
