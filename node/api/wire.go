package api

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sync"
)

// MaxMessage is the size limit of one message, to a peer or a local client.
const MaxMessage = 4 << 20

const (
	itemMethod   = "$/item"
	cancelMethod = "$/cancel"
)

var errMessageTooLarge = Errorf(TooLarge, "a message is over the limit of %d MiB", MaxMessage>>20)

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
}

func newWire(conn io.ReadWriter) *wire {
	lines := bufio.NewScanner(conn)
	lines.Buffer(nil, MaxMessage)
	return &wire{lines: lines, out: conn}
}

func (w *wire) read() (m message, err error) {
	if !w.lines.Scan() {
		switch err := w.lines.Err(); {
		case err == nil:
			return m, io.EOF
		case errors.Is(err, bufio.ErrTooLong):
			return m, errMessageTooLarge
		default:
			return m, err
		}
	}
	if err := json.Unmarshal(w.lines.Bytes(), &m); err != nil {
		return m, Errorf(Usage, "not a JSON-RPC message: %w", err)
	}
	return m, nil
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
		line = slices.Concat(line[:len(line)-1], []byte(`,"result":`), result, []byte("}"))
	}
	if len(line) >= MaxMessage {
		return errMessageTooLarge
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err = w.out.Write(append(line, '\n'))
	return err
}

func (w *wire) notify(method string, n notice) error {
	params, err := Marshal(n)
	if err != nil {
		return err
	}
	return w.write(message{Method: method, Params: params})
}
