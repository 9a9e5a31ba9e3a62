package vt

import (
	"encoding/binary"
	"math/bits"
)

// attrCodes are the SGR numbers that set each of Attrs, lowest bit first.
var attrCodes = [8]uint8{1, 2, 3, 5, 7, 8, 9, 53}

// applySGR changes the pen c.
func (c *cell) applySGR(s *sequence) {
	for i := 0; i < s.count; i++ {
		code := Color(s.params[i])
		subs := bits.TrailingZeros64(^(s.colons >> i))
		switch {
		case code == 38 || code == 48 || code == 58:
			color, used := extendedColor(s.params[i+1:s.count], subs)
			subs = used
			switch {
			case color == 0:
			case code == 38:
				c.setFg(color)
			case code == 48:
				c.setBg(color)
			default:
				c.setUnderlineColor(color)
			}
		case code == 0:
			c.style = 0
			c.setUnderlineColor(0)
		case code-30 < 8:
			c.setFg(colorBasic | (code - 30))
		case code-40 < 8:
			c.setBg(colorBasic | (code - 40))
		case code-90 < 8:
			c.setFg(colorBasic | (code - 90 + 8))
		case code-100 < 8:
			c.setBg(colorBasic | (code - 100 + 8))
		case code == 4 && subs > 0:
			if style := int(s.params[i+1]); style <= 5 {
				c.setUnderline(style)
			}
		default:
			c.applyAttribute(int(code))
		}
		i += subs
	}
}

// extendedColor reads what follows 38, 48 or 58, of which subs parameters are
// joined by colons. It returns 0 for a bad colour, and how many it used.
func extendedColor(p []uint16, subs int) (Color, int) {
	if subs > 0 {
		p = p[:subs]
	}
	switch {
	case len(p) >= 2 && p[0] == 5:
		if p[1] > 255 {
			return 0, max(2, subs)
		}
		return colorIndexed | Color(p[1]), max(2, subs)
	case len(p) >= 4 && p[0] == 2:
		if subs > 4 { // a colour space comes first
			p = p[1:]
		}
		if p[1]|p[2]|p[3] > 255 {
			return 0, max(4, subs)
		}
		return RGB(uint8(p[1]), uint8(p[2]), uint8(p[3])), max(4, subs)
	}
	return 0, len(p)
}

func (c *cell) applyAttribute(code int) {
	var on, off Attrs
	switch code {
	case 1:
		on = Bold
	case 2:
		on = Faint
	case 3:
		on = Italic
	case 4:
		c.setUnderline(1)
	case 5, 6:
		on = Blink
	case 7:
		on = Inverse
	case 8:
		on = Invisible
	case 9:
		on = Strike
	case 21:
		c.setUnderline(2)
	case 22:
		off = Bold | Faint
	case 23:
		off = Italic
	case 24:
		c.setUnderline(0)
	case 25:
		off = Blink
	case 27:
		off = Inverse
	case 28:
		off = Invisible
	case 29:
		off = Strike
	case 39:
		c.setFg(0)
	case 49:
		c.setBg(0)
	case 53:
		on = Overline
	case 55:
		off = Overline
	case 59:
		c.setUnderlineColor(0)
	}
	c.style = c.style&^(uint64(off)<<attrsShift) | uint64(on)<<attrsShift
}

// appendSGR appends the sequence that turns the pen from into to, links aside.
func appendSGR(dst []byte, from, to cell) []byte {
	if from.style == to.style && from.underlineColor() == to.underlineColor() {
		return dst
	}
	dst = append(dst, esc, '[')
	if from.attrs()&^to.attrs() != 0 || to.style == 0 {
		dst, from = append(dst, '0', ';'), cell{}
	}
	for added := uint8(to.attrs() &^ from.attrs()); added != 0; added &= added - 1 {
		dst = appendParam(dst, attrCodes[bits.TrailingZeros8(added)])
	}
	switch style := to.underline(); style {
	case from.underline():
	case 0:
		dst = appendParam(dst, 24)
	case 1:
		dst = appendParam(dst, 4)
	default:
		dst = append(dst, '4', ':', '0'+byte(style), ';')
	}
	if from.fg() != to.fg() {
		dst = appendColor(dst, 30, to.fg())
	}
	if from.bg() != to.bg() {
		dst = appendColor(dst, 40, to.bg())
	}
	if from.underlineColor() != to.underlineColor() {
		dst = appendUnderlineColor(dst, to.underlineColor())
	}
	dst[len(dst)-1] = 'm'
	return dst
}

// appendColor appends c's parameters, where base is 30, 40 or 50.
func appendColor(dst []byte, base uint8, c Color) []byte {
	n := uint8(c)
	switch c & colorKind {
	case colorRGB:
		dst = append(dst, '0'+base/10, '8', ';', '2', ';')
		return appendParam(appendParam(appendParam(dst, uint8(c>>16)), uint8(c>>8)), n)
	case colorIndexed:
		return appendParam(append(dst, '0'+base/10, '8', ';', '5', ';'), n)
	case colorBasic:
		return appendParam(dst, base+n%8+n/8*60)
	}
	return appendParam(dst, base+9)
}

// appendUnderlineColor uses colons: a terminal that does not know 58 would take
// its components for attributes if semicolons parted them.
func appendUnderlineColor(dst []byte, c Color) []byte {
	start := len(dst)
	if c&colorKind == colorRGB {
		dst = appendParam(appendParam(appendParam(append(dst, "58;2;;"...), uint8(c>>16)), uint8(c>>8)), uint8(c))
	} else {
		dst = appendColor(dst, 50, c)
	}
	for i := start; i < len(dst)-1; i++ {
		if dst[i] == ';' {
			dst[i] = ':'
		}
	}
	return dst
}

// appendParam appends n and a semicolon. It drops leading zeros without a
// branch, as colour components are hard to predict.
func appendParam(dst []byte, n uint8) []byte {
	v := uint32(n)
	digits, zeros := v/100|v/10%10<<8|v%10<<16, (v-100)>>31+(v-10)>>31
	dst = binary.LittleEndian.AppendUint32(dst, (digits|0x3b303030)>>(8*zeros)) // "000;"
	return dst[:len(dst)-int(zeros)]
}
