package main

import (
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"hesper/node/nodetest"
)

// The screen that generated output is made for.
const workloadCols, workloadRows = 200, 60

// generated calls add, with a seeded source, until there are size bytes.
func generated(size int, add func(out []byte, random *rand.Rand) []byte) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	var out []byte
	for len(out) < size {
		out = add(out, random)
	}
	return out
}

func appendLetters(out []byte, random *rand.Rand, n int) []byte {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789     .,/"
	for range n {
		out = append(out, letters[random.IntN(len(letters))])
	}
	return out
}

// asciiOutput is a scrolling log with lines of 20 to 180 columns.
func asciiOutput(size int) []byte {
	return generated(size, func(out []byte, random *rand.Rand) []byte {
		return append(appendLetters(out, random, 20+random.IntN(161)), "\r\n"...)
	})
}

// colourOutput repaints the screen with a new true colour in every cell.
func colourOutput(size int) []byte {
	return generated(size, func(out []byte, random *rand.Rand) []byte {
		out = append(out, "\x1b[H"...)
		for range workloadCols * workloadRows {
			out = fmt.Appendf(out, "\x1b[38;2;%d;%d;%dm%c", random.IntN(256), random.IntN(256), random.IntN(256), 'a'+random.IntN(26))
		}
		return out
	})
}

// tuiOutput repaints rows of styled words between borders, frame by frame.
func tuiOutput(size int) []byte {
	return generated(size, func(out []byte, random *rand.Rand) []byte {
		out = fmt.Appendf(out, "\x1b[?2026h\x1b[?25l\x1b[H╭%s╮", strings.Repeat("─", workloadCols-2))
		for range 20 {
			out = fmt.Appendf(out, "\x1b[%d;1H│ ", 2+random.IntN(workloadRows-1))
			for range 8 {
				out = fmt.Appendf(out, "\x1b[%d;38;5;%dm", random.IntN(4), random.IntN(256))
				out = appendLetters(out, random, 3+random.IntN(18))
			}
			out = fmt.Appendf(out, "\x1b[m\x1b[K\x1b[%dG│", workloadCols)
		}
		return append(out, "\x1b[?25h\x1b[?2026l"...)
	})
}

// cjkOutput scrolls Han, kana and Hangul, with some emoji and combining marks.
func cjkOutput(size int) []byte {
	extras := []string{"。", "、", " ", "😀", "✅", "👩‍💻", "e\u0301"}
	return generated(size, func(out []byte, random *rand.Rand) []byte {
		for range 20 + random.IntN(70) {
			switch n := random.IntN(10); {
			case n < 5:
				out = append(out, string(0x4e00+random.Int32N(0x5000))...)
			case n < 7:
				out = append(out, string(0x3041+random.Int32N(0x56))...)
			case n < 8:
				out = append(out, string(0x30a1+random.Int32N(0x56))...)
			case n < 9:
				out = append(out, string(0xac00+random.Int32N(11172))...)
			default:
				out = append(out, extras[random.IntN(len(extras))]...)
			}
		}
		return append(out, "\r\n"...)
	})
}

// recordedOutput is the recorded turns of the real agent CLIs, one after another.
func recordedOutput(t nodetest.T) []byte {
	paths, err := filepath.Glob(filepath.Join(nodetest.Checkout(t), "pty", "vt", "testdata", "*.raw.gz"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("no recordings in pty/vt/testdata: %v", err)
	}
	var out []byte
	for _, path := range paths {
		recording, err := gunzip(path)
		if err != nil {
			t.Fatalf("read a recording: %v", err)
		}
		out = append(out, recording...)
	}
	return out
}

func gunzip(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	r, err := gzip.NewReader(f)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
