package keeper

import (
	"hesper/pty/attach"
	"hesper/pty/vt"
)

// works reports whether a person is at this viewer, rather than glancing at it.
func (v *visit) works() bool { return !v.ReadOnly && v.Mode != attach.Tile }

// takeScheme tells the agent v's colours, unless another viewer has a better claim.
func (s *session) takeScheme(v *visit) {
	if v.ReadOnly || s.ended {
		return
	}
	for other := range s.visits {
		if other.works() && !v.works() {
			return
		}
	}
	if v.Light {
		s.screen.SetColors(vt.RGB(0x23, 0x26, 0x2e), vt.RGB(0xff, 0xff, 0xff))
	} else {
		s.screen.SetColors(vt.DefaultForeground, vt.DefaultBackground)
	}
}

// passSchemeOn lets the viewers that stay have the colours of one that has left.
func (s *session) passSchemeOn(left *visit) {
	for v := range s.visits {
		if left.works() {
			s.takeScheme(v)
		}
	}
}
