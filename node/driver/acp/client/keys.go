package client

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"hesper/node/api"
)

const (
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	// pause is the quiet before a digit that makes it an answer, not typing.
	pause = 500 * time.Millisecond
	// maxInline is the longest paste that the line editor is given as it is.
	maxInline = 300
)

// keys is the keyboard as the line editor reads it. It takes out interruptions
// and answers, and stands a short name in for a paste that would not fit a line.
type keys struct {
	from      io.Reader
	interrupt func()
	raw, out  []byte
	pastes    []string // names and their texts, in turn

	mu      sync.Mutex // guards the rest
	stirred time.Time  // the last key, or the opening of a request
	options int
	chosen  int
	picked  func()
}

// offer lets the digits up to n answer a request, and calls picked when one has.
func (k *keys) offer(n int, picked func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.options, k.chosen, k.picked, k.stirred = n, -1, picked, time.Now()
}

// withdraw ends an offer, and returns the option that was picked from 0, or -1.
func (k *keys) withdraw() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.options = 0
	return k.chosen
}

func (k *keys) answers(key []byte) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	calm := time.Since(k.stirred) > pause
	digit := len(key) == 1 && key[0] > '0' && int(key[0]-'0') <= min(k.options, 9)
	if !digit {
		k.stirred = time.Now()
	} else if calm {
		k.chosen, k.options = int(key[0]-'1'), 0
		k.picked()
	}
	return digit
}

func (k *keys) Read(p []byte) (int, error) {
	var buf [4096]byte
	for len(k.out) == 0 {
		n, err := k.from.Read(buf[:])
		if err != nil {
			return 0, err
		}
		switch read := buf[:n]; {
		case len(k.raw) > 0:
			k.take(read)
		case string(read) == "\x1b" || string(read) == "\x03":
			k.interrupt()
		case !k.answers(read):
			k.take(read)
		}
	}
	n := copy(p, k.out)
	k.out = k.out[n:]
	return n, nil
}

// take passes input on, holding back a paste until it is whole.
func (k *keys) take(read []byte) {
	k.raw = append(k.raw, read...)
	for {
		typed, rest, pasting := bytes.Cut(k.raw, []byte(pasteStart))
		if !pasting { // the marker itself may be split across reads
			for held := len(pasteStart) - 1; held > 1; held-- {
				if bytes.HasSuffix(typed, []byte(pasteStart[:held])) {
					typed = typed[:len(typed)-held]
					break
				}
			}
		}
		k.out, k.raw = append(k.out, bytes.ReplaceAll(typed, []byte{3}, nil)...), k.raw[len(typed):]
		text, after, whole := bytes.Cut(rest, []byte(pasteEnd))
		if !whole {
			return
		}
		k.out, k.raw = append(k.out, k.standIn(string(text))...), after
	}
}

func (k *keys) standIn(text string) string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	if len(text) <= maxInline && !strings.ContainsAny(text, "\n\t") {
		return api.Plain(text)
	}
	name := fmt.Sprintf("[paste %d: %d lines]", len(k.pastes)/2+1, strings.Count(text, "\n")+1)
	k.pastes = append(k.pastes, name, text)
	return name
}

// expand puts the pastes back into a line that has been submitted.
func (k *keys) expand(line string) string {
	line, k.pastes = strings.NewReplacer(k.pastes...).Replace(line), nil
	return line
}
