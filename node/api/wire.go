package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/tidwall/gjson"
)

const (
	// MaxMessage is the size limit of a request, and of any message between machines.
	MaxMessage = 4 << 20
	// maxLocalAnswer fits the agents of a full pool, and a reply of the largest hook.
	maxLocalAnswer = 8 * MaxMessage
)

const (
	itemMethod   = "$/item"
	cancelMethod = "$/cancel"
	resultField  = `,"result":`
)

func tooLarge(limit int) error {
	return Errorf(TooLarge, "a message is over the limit of %d MiB", limit>>20)
}

type message struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Key     string          `json:"key,omitempty"`
	Agent   AgentID         `json:"agent,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *wireError      `json:"error,omitempty"`
}

type wireError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    *Error `json:"data"`
}

// notice is the parameters of both notifications.
type notice struct {
	ID   json.RawMessage `json:"id"`
	Item json.RawMessage `json:"item,omitempty"`
}

func failure(id json.RawMessage, err error) message {
	e := AsError(err)
	return message{ID: id, Error: &wireError{Code: e.Code.ExitCode(), Message: e.Message, Data: e}}
}

// wire frames messages on a byte stream. Any goroutine may write; one reads.
type wire struct {
	lines *bufio.Scanner
	mu    sync.Mutex // keeps writes whole
	out   io.Writer

	maxRead, maxWrite int
	// fromDaemon says that the other end is this machine's own daemon.
	fromDaemon bool
}

func newWire(conn io.ReadWriter, maxRead, maxWrite int) *wire {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, maxRead)
	return &wire{lines: lines, out: conn, maxRead: maxRead, maxWrite: maxWrite}
}

func (w *wire) read() (m message, err error) {
	if !w.lines.Scan() {
		switch err := w.lines.Err(); {
		case err == nil:
			return m, io.EOF
		case errors.Is(err, bufio.ErrTooLong):
			return m, tooLarge(w.maxRead)
		default:
			return m, err
		}
	}
	if w.fromDaemon {
		if m, ok := plainResult(w.lines.Bytes()); ok {
			return m, nil
		}
	}
	if err := json.Unmarshal(w.lines.Bytes(), &m); err != nil {
		return m, Errorf(Usage, "not a JSON-RPC message: %w", err)
	}
	return m, nil
}

// plainResult takes a result apart as write put it together, in a tenth of the
// time that encoding/json takes. It sets no limit on nesting, so it is not for peers.
func plainResult(line []byte) (m message, ok bool) {
	rest, answers := bytes.CutPrefix(line, []byte(`{"jsonrpc":"2.0","id":`))
	id := rest[:len(rest)-len(bytes.TrimLeft(rest, "0123456789"))]
	rest, succeeded := bytes.CutPrefix(rest[len(id):], []byte(resultField))
	result, whole := bytes.CutSuffix(rest, []byte("}"))
	if !answers || !succeeded || !whole || !json.Valid(id) || !gjson.ValidBytes(result) {
		return m, false
	}
	return message{Version: "2.0", ID: bytes.Clone(id), Result: bytes.Clone(bytes.TrimSpace(result))}, true
}

// write sends m in one Write, so a WebSocket carries one message a frame.
func (w *wire) write(m message) error {
	result := m.Result
	m.Version, m.Result = "2.0", nil
	line, err := Marshal(m)
	if err != nil {
		return err
	}
	if result != nil { // it is one line of JSON already, which Marshal would scan again
		line = slices.Concat(line[:len(line)-1], []byte(resultField), result, []byte("}\n"))
	} else {
		line = append(line, '\n')
	}
	if len(line) > w.maxWrite {
		return tooLarge(w.maxWrite)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err = w.out.Write(line)
	return err
}

func (w *wire) notify(method string, n notice) error {
	params, err := Marshal(n)
	if err != nil {
		return err
	}
	return w.write(message{Method: method, Params: params})
}
