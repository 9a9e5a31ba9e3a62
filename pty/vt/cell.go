package vt

// Color is a cell colour. The zero value is the terminal's default.
type Color uint32

// The kinds of colour. Basic is apart from indexed because some terminals
// brighten only SGR 30-37 when bold.
const (
	colorBasic   Color = 1 << 24
	colorIndexed Color = 2 << 24
	colorRGB     Color = 3 << 24
	colorKind    Color = 3 << 24

	colorBits = 26
	colorMask = 1<<colorBits - 1
)

// RGB returns a true colour.
func RGB(r, g, b uint8) Color { return colorRGB | Color(r)<<16 | Color(g)<<8 | Color(b) }

// Index returns a palette colour's number.
func (c Color) Index() (n uint8, ok bool) {
	return uint8(c), c&colorKind == colorBasic || c&colorKind == colorIndexed
}

// RGB returns the colour's components. Palette colours are xterm's, and the
// default colour is black.
func (c Color) RGB() (r, g, b uint8) {
	n, indexed := c.Index()
	switch {
	case !indexed:
		return uint8(c >> 16), uint8(c >> 8), uint8(c)
	case n < 16:
		return [16]Color{
			0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd, 0x00cdcd, 0xe5e5e5,
			0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00, 0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff,
		}[n].RGB()
	case n < 232:
		levels := [6]uint8{0, 95, 135, 175, 215, 255}
		n -= 16
		return levels[n/36], levels[n/6%6], levels[n%6]
	}
	grey := 8 + 10*(n-232)
	return grey, grey, grey
}

// Attrs is a set of text attributes.
type Attrs uint8

// The text attributes.
const (
	Bold Attrs = 1 << iota
	Faint
	Italic
	Blink
	Inverse
	Invisible
	Strike
	Overline
)

// Cell is one place on the screen.
type Cell struct {
	// Text is a character with its combining marks: " " for a blank, and
	// "" for the right half of a wide character.
	Text string
	// Width is 1 or 2, and 0 for the right half of a wide character.
	Width                                  int
	Foreground, Background, UnderlineColor Color
	Attrs                                  Attrs
	// Underline is 0 none, 1 single, 2 double, 3 curly, 4 dotted or 5 dashed.
	Underline int
	// Link is the OSC 8 target.
	Link string
}

// cell is a Cell in 16 bytes with no pointers. The zero value is a blank. A
// pen is a cell whose content is zero.
type cell struct {
	// style is foreground (26 bits), background (26), Attrs (8), underline (3).
	style uint64
	// glyph is content (24 bits), underline colour (26), link number (14).
	glyph uint64
}

const (
	bgShift        = colorBits
	attrsShift     = 2 * colorBits
	underlineShift = attrsShift + 8
	bgMask         = colorMask << bgShift

	runeMask    = 1<<21 - 1 // a rune, or a cluster's number
	clusterFlag = 1 << 21
	wideHead    = 1 << 22
	wideTail    = 2 << 22
	widePad     = 3 << 22 // the last column, left free by a wide character that wrapped
	shapeMask   = 3 << 22
	contentMask = 1<<24 - 1

	underlineColorShift = 24
	linkShift           = underlineColorShift + colorBits
	maxLinks            = 1<<(64-linkShift) - 1
)

func (c cell) fg() Color             { return Color(c.style & colorMask) }
func (c cell) bg() Color             { return Color(c.style >> bgShift & colorMask) }
func (c cell) attrs() Attrs          { return Attrs(c.style >> attrsShift) }
func (c cell) underline() int        { return int(c.style >> underlineShift) }
func (c cell) underlineColor() Color { return Color(c.glyph >> underlineColorShift & colorMask) }
func (c cell) link() int             { return int(c.glyph >> linkShift) }
func (c cell) shape() uint64         { return c.glyph & shapeMask }
func (c cell) pen() cell             { return cell{c.style, c.glyph &^ contentMask} }

// with returns the pen c holding content.
func (c cell) with(content uint64) cell { return cell{c.style, c.glyph | content} }

// blank returns what erasing with the pen c leaves: only its background.
func (c cell) blank() cell { return cell{style: c.style & bgMask} }

func (c cell) width() int {
	switch c.shape() {
	case wideHead:
		return 2
	case wideTail:
		return 0
	}
	return 1
}

func (c *cell) setFg(v Color) { c.style = c.style&^colorMask | uint64(v) }
func (c *cell) setBg(v Color) { c.style = c.style&^bgMask | uint64(v)<<bgShift }
func (c *cell) setUnderline(v int) {
	c.style = c.style&^(7<<underlineShift) | uint64(v)<<underlineShift
}
func (c *cell) setLink(n int) { c.glyph = c.glyph&(1<<linkShift-1) | uint64(n)<<linkShift }

func (c *cell) setUnderlineColor(v Color) {
	c.glyph = c.glyph&^(colorMask<<underlineColorShift) | uint64(v)<<underlineColorShift
}
