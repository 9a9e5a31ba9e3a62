package term

import (
	"hesper/node/api"
	"hesper/pty/attach"
)

// Input implements attach.Viewer.
func (v *viewer) Input(p []byte) error {
	v.mu.Lock()
	readOnly, over := v.options.ReadOnly, v.over
	if over && !readOnly {
		v.scanner.Scan(p, func(attach.Key, int) { v.wake() })
	}
	v.mu.Unlock()
	if readOnly || over {
		return nil
	}
	return v.keys.add(p)
}

// wake resumes a sleeping agent. The key that did it is not typed: nobody has
// seen the screen that it would land on. mu is held.
func (v *viewer) wake() {
	if a, _ := v.service.Roster.Get(v.agent); v.waking || a.State != api.Asleep {
		return
	}
	v.waking = true
	go func() {
		_, err := api.AgentsResume.Call(v.ctx, v.service.Router, api.To(v.agent))
		v.mu.Lock()
		if v.waking = false; err != nil {
			v.trouble = api.Line(err.Error(), 200)
		}
		v.mu.Unlock()
		v.changed.Raise()
	}()
}

// Resize implements attach.Viewer.
func (v *viewer) Resize(cols, rows int) error {
	if err := attach.CheckSize(cols, rows); err != nil {
		return api.Errorf(api.Usage, "%w", err)
	}
	if stream := v.change(func(o *attach.Options) { o.Cols, o.Rows = cols, rows }); stream != nil {
		_ = stream.Resize(cols, rows) // failing that, the next Hello carries it
	}
	return nil
}

// SetOptions implements attach.Viewer.
func (v *viewer) SetOptions(o attach.Options) error {
	if err := o.Check(); err != nil {
		return api.Errorf(api.Usage, "%w", err)
	}
	stream := v.change(func(now *attach.Options) {
		o.ReadOnly = now.ReadOnly
		*now = o
	})
	if stream != nil {
		_ = stream.SetOptions(o) // as in Resize
	}
	return nil
}

// change edits the options, has a final screen drawn again, and returns the stream, if any.
func (v *viewer) change(edit func(*attach.Options)) *attach.Stream {
	defer v.changed.Raise()
	v.mu.Lock()
	defer v.mu.Unlock()
	if edit(&v.options); v.over {
		v.from = process{}
	}
	return v.stream
}

// Close implements attach.Viewer.
func (v *viewer) Close() error {
	v.close()
	return nil
}
